from fitguard.diagnosis.clues import Cause

CAUSE = Cause(
    name="seeded-random-ops",
    explanation=(
        "With a global seed set, each eager random operation gets a seed of its own, and TensorFlow "
        "keeps a kernel for each."
    ),
    fix="Draw from a `tf.random.Generator`, or move the operation into a `tf.function`.",
    match=lambda clues: clues.allocated_in("tensorflow/python/ops/random_ops"),
)
