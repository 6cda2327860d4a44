from fitguard.diagnosis.clues import Cause

CAUSE = Cause(
    name="growing-dataset",
    explanation=(
        "A tf.data data set is rebuilt or extended in a loop, and each version keeps the one before it with its data."
    ),
    fix=("Build the pipeline once. If the data changes, build it from the source each time, and drop the old one."),
    match=lambda clues: clues.holds("datasets") or clues.piles_up("datasets"),
)
