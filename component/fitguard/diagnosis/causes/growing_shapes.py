from fitguard.diagnosis.clues import Cause, Match

CAUSE = Cause(
    name="growing-shapes",
    explanation="Batches keep arriving in new shapes, and TensorFlow's kernels keep state for each shape.",
    fix="Keep the batch size fixed, and pad inputs to a few lengths.",
    match=lambda clues: Match.of(clues.recurring("new shape")),
)
