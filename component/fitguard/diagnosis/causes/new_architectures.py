from fitguard.diagnosis.clues import Cause, Clues, Match
from fitguard.sizes import MIB

# Small models keep 2 to 3 MiB each.
_MOST_BYTES_EACH = 4 * MIB
# A search ends by training its best again. Each of those may hold a second model inside.
_WINNERS = 4


def _match(clues: Clues) -> Match | None:
    """Only for a search that does all it can: it clears the session, and its old models are gone."""
    events = clues.recurring("new architecture")
    count = sum(times for event, times in clues.events.items() if event.kind in ("new architecture", "new model"))
    tidy = clues.counts["models"] <= _WINNERS + count / 2 and not clues.recurring("new model")
    explains = clues.finding.signal == "heap" and clues.finding.rate * clues.span <= _MOST_BYTES_EACH * count
    return Match.of(events) if tidy and explains else None


CAUSE = Cause(
    name="new-architectures",
    explanation=(
        "A search tries layers of new sizes, and TensorFlow keeps the kernels that it prepares for each. This is "
        "their warm-up, and it ends once the sizes repeat."
    ),
    fix="Nothing, unless memory is short. Then run each trial in a child process, or try fewer sizes.",
    match=_match,
    is_warm_up=True,
)
