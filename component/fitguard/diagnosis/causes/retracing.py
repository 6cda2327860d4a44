from fitguard.diagnosis.clues import Cause, Match

CAUSE = Cause(
    name="retracing",
    explanation="A `tf.function` is traced again and again, and TensorFlow keeps every graph.",
    fix=("Pass changing numbers as tensors (`tf.constant(value)`), and give changing shapes an `input_signature`."),
    match=lambda clues: Match.of(clues.recurring("trace")),
)
