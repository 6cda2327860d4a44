from fitguard.diagnosis.clues import Cause

CAUSE = Cause(
    name="kept-tensors",
    explanation="Tensors are kept, and more are added as training goes on.",
    fix=(
        "Keep a running figure (`float(tensor)`, or a `keras.metrics.Mean`) or only the last few, in a "
        "`deque(maxlen=...)`."
    ),
    match=lambda clues: clues.holds("tensors"),
)
