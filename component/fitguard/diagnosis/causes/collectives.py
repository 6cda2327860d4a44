from fitguard.diagnosis.clues import Cause, Clues
from fitguard.sizes import KIB

# A record takes about 1 KiB. Growth far beyond that has another cause.
_MOST_BYTES_EACH = 4 * KIB


def _match(clues: Clues) -> bool:
    explains = clues.finding.rate * clues.span <= _MOST_BYTES_EACH * clues.counts["collectives"]
    return clues.finding.signal == "heap" and clues.piles_up("collectives") and explains


CAUSE = Cause(
    name="collectives",
    explanation=(
        "Under MultiWorkerMirroredStrategy, TensorFlow keeps a record of about 1 KiB for each collective in each call "
        "of a `tf.function`, and never frees it."
    ),
    fix=(
        "Run many steps in each call: `steps_per_execution` in `compile`, or a `tf.range` loop inside the function. "
        "If the forecast lies far beyond the end of training, a `--tolerance` above this rate will do."
    ),
    match=_match,
)
