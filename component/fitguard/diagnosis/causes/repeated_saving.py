from fitguard.diagnosis.clues import Cause

CAUSE = Cause(
    name="repeated-saving",
    explanation="Keras keeps a little native memory each time that it saves or loads a model.",
    fix="Save less often (`save_best_only=True`), or use `tf.train.Checkpoint`.",
    match=lambda clues: clues.allocated_in("keras/src/callbacks/model_checkpoint", "keras/src/saving"),
)
