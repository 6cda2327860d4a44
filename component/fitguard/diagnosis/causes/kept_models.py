from fitguard.diagnosis.clues import Cause

CAUSE = Cause(
    name="kept-models",
    explanation="Models are kept after their training, each with its weights, optimizer and graphs.",
    fix="Save each model to a file and keep the path, then call `keras.backend.clear_session()`.",
    match=lambda clues: clues.holds("models"),
)
