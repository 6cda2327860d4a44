from fitguard.diagnosis.clues import Cause

CAUSE = Cause(
    name="kept-histories",
    explanation="Each History that `fit` returns refers to its model, so keeping one keeps the model and its graphs.",
    fix="Keep `history.history`, which is a plain dict, instead of the History object.",
    match=lambda clues: clues.holds("histories"),
)
