"""Training that is not a plain `fit` in the script's own process."""

import pytest

from fitguard.sizes import MIB
from harness import TINY_MODEL, epoch_samples, steps_of

LOOPS = """
import hashlib
import tensorflow as tf
import fitguard

data = tf.data.Dataset.from_tensor_slices((x, y)).batch(16)
optimizer = keras.optimizers.SGD()

def step(xb, yb):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((model(xb) - yb) ** 2)
    optimizer.apply(tape.gradient(loss, model.trainable_weights), model.trainable_weights)

traced, validate = tf.function(step), tf.function(lambda xb: model(xb))
for train in (step, traced, model.train_on_batch):
    for epoch in range(2):
        for batch in data:
            train(*batch)
        for xb, _ in data:
            validate(xb)
        model.predict(data, verbose=0)
for epoch in range(2):
    for index, batch in enumerate(data.repeat()):
        traced(*batch)
        if index == 2:
            break
for batch in data:
    traced(*batch)
fitguard.epoch(score=0.5)
for epoch in fitguard.epochs(range(2)):
    for batch in [*data, *data]:
        traced(*batch)

graph = traced.get_concrete_function(*batch).graph
print([operation.type for operation in graph.get_operations()])
print(hashlib.sha256(b"".join(w.tobytes() for w in model.get_weights())).hexdigest())
"""


def training_samples(result):
    """Without those of the clock."""
    return [sample for sample in result.records("sample") if not sample.get("phase", {}).get("number")]


def test_custom_loops_are_counted_in_passes_and_left_unchanged(project):
    project.write(TINY_MODEL, LOOPS)
    plain, guarded = project.python("train.py"), project.run("train.py")
    assert (guarded.code, guarded.stdout, guarded.report["faults"]) == (0, plain.stdout, [])
    ends = [sample["steps"] for sample in epoch_samples(guarded.output)]
    assert ends == [4, 8, 12, 16, 20, 24, 27, 30, 34, 42, 50]
    assert steps_of(project.mlflow(), guarded.report["mlflow_run_id"], "fitguard/script/score") == [8]


@pytest.mark.slow
def test_a_session_without_epochs_is_judged_by_steps_and_can_be_judged_again(project):
    script = """
    import numpy as np, tensorflow.compat.v1 as tf
    tf.disable_eager_execution()
    train = tf.train.GradientDescentOptimizer(0.1).minimize(tf.Variable(1.0) ** 2)
    kept = []
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for _ in range(400):
            session.run(train)
            kept.append(np.ones(2**13))
    """
    project.write(script)
    result = project.run("train.py")
    leak = result.report["findings"][0]
    assert (result.code, leak["per"], leak["bytes_per_epoch"]) == (23, "step", None)
    assert leak["rate"] == pytest.approx(2**16, rel=0.1)
    points = steps_of(project.mlflow(), result.report["mlflow_run_id"], "memory/live_mib")
    assert points == list(range(len(training_samples(result))))

    assert project.fitguard("report", result.output, "--allow-growth", "1G").code == 0
    assert result.report["verdict"] == "clean"
    assert project.fitguard("report", result.output).code == 23


CHILDREN = f"""
import multiprocessing, sys

def train(mib):
    fit = "model.fit(x, y, epochs=60 if mib else 6, verbose=0, callbacks=[leak(mib)])"
    exec({TINY_MODEL!r} + fit, {{"mib": mib}})

if __name__ == "__main__":
    for method, mib in (("fork", 0), ("spawn", 10)):
        child = multiprocessing.get_context(method).Process(target=train, args=[mib])
        child.start()
        child.join()
    print("exported")
"""


@pytest.mark.slow
def test_training_in_children_is_watched_warned_of_and_stopped(project):
    project.write(CHILDREN)
    result = project.run("--on-leak", "stop", "--memory-limit", "4 GiB", "train.py")
    assert (result.code, result.stdout, result.report["ending"]) == (23, "", "stopped")
    assert len({sample["process"] for sample in training_samples(result)}) == 2
    assert result.report["findings"][0]["bytes_per_epoch"] == pytest.approx(10 * MIB, rel=0.1)
    assert "memory limit 4 GiB" in result.ours[0] and "leak confirmed" in result.ours[1]
    forecast = project.mlflow().get_run(result.report["mlflow_run_id"]).data.metrics["forecast/limit_at_epoch"]
    assert 300 < forecast < 410


@pytest.mark.core
@pytest.mark.slow
def test_only_the_prefetch_buffers_that_tune_themselves_are_weighed(project):
    script = """
    import tensorflow as tf

    untuned = tf.data.Options()
    untuned.autotune.enabled = False
    batches = tf.data.Dataset.from_tensors(tf.zeros(2**18)).repeat()
    waiting = [iter(batches.prefetch(64)), iter(batches.prefetch(64).with_options(untuned))]
    waiting.append(iter(batches.prefetch(tf.data.AUTOTUNE)))
    list(map(next, waiting))
    restored = tf.train.Checkpoint(iterator=iter(batches))
    restored.restore(restored.save("position"))
    model.fit(x, y, epochs=12, verbose=0, callbacks=[leak(1)])
    print(hasattr(tf.raw_ops, "IteratorGetModelProto"))
    """
    project.write(TINY_MODEL, script)
    result = project.run("train.py")
    assert result.report["findings"][0]["bytes_per_epoch"] == pytest.approx(MIB, rel=0.2)
    assert not result.records("fault") and result.stderr.count("analytical model") <= 1
    most = max(sample.get("prefetched", 0) for sample in result.records("sample"))
    assert MIB <= most < 64 * MIB if result.stdout == "True\n" else most == 0


@pytest.mark.slow
def test_buffers_with_a_cap_are_bounded_and_a_leak_beside_them_is_not(project):
    script = """
    import collections, functools, queue
    import tensorflow as tf

    @functools.lru_cache(maxsize=100)
    def load(index):
        return np.ones(2**18)

    def main():
        recent, waiting = collections.deque(maxlen=100), queue.Queue(100)

        def fill(epoch, logs):
            recent.append(np.ones(2**18)), waiting.put(np.ones(2**18)), load(epoch)

        padded = tf.data.Dataset.range(400).map(lambda i: (x[0], y[0], tf.fill([2**16], float(i)) + 1)).cache()
        data = padded.map(lambda *each: each[:2]).repeat().batch(4)
        callbacks = [keras.callbacks.LambdaCallback(on_epoch_end=fill), leak(1)]
        model.fit(data, epochs=20, steps_per_epoch=2, verbose=0, callbacks=callbacks)

    main()
    """
    project.write(TINY_MODEL, script)
    leak, *bounded = project.run("train.py").report["findings"]
    assert (leak["severity"], leak["bytes_per_epoch"]) == ("leak", pytest.approx(MIB, rel=0.2))
    assert [(each["severity"], round(each["bytes_per_epoch"] / MIB)) for each in bounded] == [("bounded", 2)] * 4
