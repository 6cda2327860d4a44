"""The product under Keras on another backend."""

import json

import pytest

from harness import TINY_MODEL

WITH_DROPOUT = """
import hashlib, os, sys
import keras
import numpy as np

keras.utils.set_random_seed(0)
x, y = np.random.rand(64, 8).astype("float32"), np.random.rand(64, 1).astype("float32")
layers = [keras.layers.Dense(16), keras.layers.BatchNormalization(), keras.layers.Dropout(0.3), keras.layers.Dense(1)]
model = keras.Sequential([keras.Input((8,)), *layers])
model.compile("adam", "mse")
kept = []


def finish():
    print(hashlib.sha256(b"".join(weight.tobytes() for weight in model.get_weights())).hexdigest())
    print([name for name in ("tensorflow", "jax", "torch") if name in sys.modules])
"""
FIT = """
keep = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: kept.append(np.ones(int(sys.argv[1]) * 2**17)))
history = model.fit(x, y, epochs=12, shuffle=False, validation_split=0.25, verbose=0, callbacks=[keep])
print(history.history)
finish()
"""


def test_a_fit_gives_the_same_weights_also_through_restarts(project, backend):
    project.write(WITH_DROPOUT, FIT)
    plain = project.python("train.py", 0)
    guarded = project.run("train.py", 0)
    report = guarded.report
    assert (guarded.code, guarded.stdout, guarded.theirs) == (0, plain.stdout, plain.stderr.splitlines())
    assert (report["verdict"], report["epochs"], report["faults"]) == ("clean", 12, [])
    environment = report["environment"]
    assert (environment["keras_backend"], environment["backend"], environment["devices"]) == (backend, "cpu", ["cpu"])
    assert environment[backend] and "cuda" in environment["build"] and environment["problems"] == []
    assert report["footprint"]["facts"]["parameters"] == "225"

    limit = report["peak_bytes"] + 500 * 2**20
    restarted = project.run("--on-leak", "restart", "--memory-limit", limit, "train.py", 60)
    assert (restarted.code, restarted.stdout, restarted.report["faults"]) == (0, plain.stdout, [])
    assert restarted.report["restarts"] >= 1 and restarted.report["findings"][0]["kind"] == "kept-arrays"


def test_a_kept_tensor_is_named_with_its_line_when_keras_json_chooses_the_backend(project, backend, monkeypatch):
    script = """
    import fitguard
    tensors = []

    class Keep(keras.callbacks.Callback):
        @fitguard.profile
        def on_epoch_end(self, epoch, logs):
            tensors.append(keras.ops.ones(2**19) + epoch)  # here

    model.fit(x, y, epochs=10, verbose=0, callbacks=[Keep()])
    """
    lines = project.write(TINY_MODEL, script).read_text().splitlines()
    project.write(json.dumps({"backend": backend}), name="keras.json")
    monkeypatch.delenv("KERAS_BACKEND")
    monkeypatch.setenv("KERAS_HOME", str(project.folder))
    result = project.run("train.py")
    leak = result.report["findings"][0]
    assert (result.code, leak["kind"]) == (23, {"jax": "kept-device-arrays", "torch": "kept-tensors"}[backend])
    assert lines[leak["locations"][0]["line"] - 1].endswith("# here")
    assert leak["bytes_per_epoch"] == pytest.approx(2**21, rel=0.1)
    assert [function["calls"] for function in result.report["profile"]["functions"]] == [10]
    environment = json.loads(project.fitguard("env", "--json").stdout)
    assert (environment["keras_backend"], environment["blind_probes"], environment["problems"]) == (backend, [], [])


def test_a_loop_of_batches_resumes_from_its_checkpoints(project, backend):
    script = """
    import fitguard

    checkpoints = fitguard.Checkpoints(model=model, optimizer=model.optimizer)
    for epoch in fitguard.epochs(range(checkpoints.restore(), 8)):
        assert epoch != int(os.environ.get("CRASH_AT", -1))
        model.train_on_batch(x, y)
        checkpoints.save(epoch + 1)
    finish()
    """
    project.write(WITH_DROPOUT, script)
    assert project.run("--checkpoint-dir", "saved", "train.py", env={"CRASH_AT": "5"}).code == 1
    resumed = project.run("--checkpoint-dir", "saved", "train.py")
    assert (resumed.code, resumed.report["epochs"], resumed.report["faults"]) == (0, 8, [])
    assert resumed.stdout == project.python("train.py").stdout and "resuming the loop at step 5" in resumed.stderr
    assert len(list(project.folder.glob("saved/fitguard-loop/*"))) == 3


@pytest.mark.parametrize(
    "work", ["for _ in range(300): model.train_on_batch(x, y)", "model.evaluate(x.repeat(60, 0), y.repeat(60, 0), 8)"]
)
def test_steps_outside_a_fit_carry_a_verdict(project, backend, work):
    project.write(TINY_MODEL, work)
    assert project.run("train.py").report["verdict"] == "clean"


def test_stress_and_optimize_need_no_tensorflow(project, backend):
    script = """
    import fitguard
    assert fitguard.optimize(mixed_precision="bfloat16") == {"mixed_precision": "mixed_bfloat16"}

    def step():
        kept.append(keras.ops.ones(2**16) + float(model.train_on_batch(x, y)))
    """
    project.write(TINY_MODEL, script)
    result = project.fitguard("stress", "train.py:step")
    assert result.code == 23 and "held by train.kept" in result.stderr


def test_no_device_is_started_for_a_script_that_starts_none(project, backend):
    started = {"jax": "jax._src.xla_bridge.backends_are_initialized()", "torch": "torch.cuda.is_initialized()"}
    project.write(f"import {backend}, fitguard\nfor _ in range(5): fitguard.epoch()\nprint({started[backend]})")
    result = project.run("train.py")
    assert (result.stdout, result.report["verdict"], result.report["environment"]["problems"]) == (
        "False\n",
        "clean",
        [],
    )


def test_the_frameworks_error_for_a_lack_of_memory_is_running_out(project, backend):
    project.write("import keras\nprint(keras.ops.ones([2**24, 2**24]))")
    result = project.run("train.py")
    assert (result.code, result.report["exhausted"]) == (137, "memory"), result.stderr
