from fitguard.diagnosis.clues import Cause, Match

CAUSE = Cause(
    name="rebuilt-models",
    explanation="A new model is built for each round, and Keras and TensorFlow keep the graphs of the old ones.",
    fix="Call `keras.backend.clear_session()` after each model.",
    match=lambda clues: Match.of(clues.recurring("new model")),
)
