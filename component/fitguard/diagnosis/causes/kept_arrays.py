from fitguard.diagnosis.clues import Cause

CAUSE = Cause(
    name="kept-arrays",
    explanation="NumPy arrays are kept, and more are added as training goes on.",
    fix=("Keep only what is needed: the last few in a `deque(maxlen=...)`, a running figure, or files on disk."),
    match=lambda clues: clues.holds("arrays"),
)
