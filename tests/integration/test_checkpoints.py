"""Memory limits, checkpoints and restarts."""

import json
import shutil

import pytest

from fitguard.sizes import MIB
from harness import ROOT, TINY_MODEL, steps_of

pytestmark = pytest.mark.slow

TWO_FITS = """
import hashlib, sys
import keras, numpy as np

keras.utils.set_random_seed(0)
x, y = np.random.rand(64, 8).astype("float32"), np.random.rand(64, 1).astype("float32")

class Net(keras.Model):
    def __init__(self):
        super().__init__()
        self.body, self.drop, self.head = keras.layers.Dense(8), keras.layers.Dropout(0.3), keras.layers.Dense(1)

    def call(self, inputs, training=False):
        return self.head(self.drop(self.body(inputs), training=training))

kept = []
leak = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: kept.append(np.ones(int(sys.argv[1]) * 2**17)))
model = Net()
options = {"shuffle": False, "verbose": 0, "validation_split": 0.25}
model.compile(keras.optimizers.Adam(keras.optimizers.schedules.ExponentialDecay(0.01, 4, 0.9)), "mse")
print(model.fit(x, y, epochs=3, callbacks=[leak], **options).history)
model.compile(keras.optimizers.Adam(0.3), "mse")
own = [
    keras.callbacks.ReduceLROnPlateau(patience=2),
    keras.callbacks.EarlyStopping(patience=99, restore_best_weights=True),
    keras.callbacks.CSVLogger("log.csv"),
]
history = model.fit(x, y, epochs=13, callbacks=[leak, *own], **options)
print(history.history, history.epoch, own[1].best_epoch, len(open("log.csv").readlines()))
print(hashlib.sha256(b"".join(w.tobytes() for w in model.get_weights())).hexdigest())
"""

CRASHING = """
import os
def crash(epoch, logs):
    if str(epoch) == os.environ.get("CRASH_AT"):
        os._exit(9)
if os.environ.get("WIDER"):
    model = keras.Sequential([keras.Input((8,)), keras.layers.Dense(2)])
    model.compile("sgd", "mse")
model.fit(x, y, epochs=16, verbose=0, callbacks=[keras.callbacks.LambdaCallback(on_epoch_begin=crash), leak(2)])
"""

LOOP = """
import hashlib, sys
import tensorflow as tf
import fitguard

optimizer = keras.optimizers.Adam()
checkpoints = fitguard.Checkpoints(model=model, optimizer=optimizer)
for epoch in fitguard.epochs(range(checkpoints.restore(), 9)):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((model(x) - y) ** 2)
    optimizer.apply(tape.gradient(loss, model.trainable_weights), model.trainable_weights)
    kept.append(np.ones(int(sys.argv[1]) * 2**17))
    checkpoints.save(epoch + 1)
print(hashlib.sha256(b"".join(w.tobytes() for w in model.get_weights())).hexdigest())
"""

MANY_FITS = """
import os, signal, time
from fitguard.boot.current import recorder

def interrupt(epoch, logs):
    if (str(fit), epoch) == (os.environ.get("SIGNAL_IN"), 1):
        os.kill(os.getppid(), signal.SIGTERM)
        while not (model.stop_training and os.path.exists(recorder.assignment.interrupt_flag)):
            time.sleep(0.01)

signal.signal(signal.SIGTERM, lambda *_: setattr(model, "stop_training", True))
hooks = [
    keras.callbacks.LambdaCallback(on_epoch_begin=interrupt),
    keras.callbacks.LearningRateScheduler(lambda _, rate: rate * 0.9),
]
for fit in range(9):
    print(model.fit(x, y, epochs=3, shuffle=False, verbose=0, callbacks=hooks).history["loss"])
    if fit == 1:
        print(model.evaluate(x, y, verbose=0))
print(model.get_weights())
"""

RESTART = ("--on-leak", "restart", "--memory-limit", "1GiB")


def test_a_restarted_run_ends_with_the_weights_of_an_unbroken_one(project):
    project.write(TWO_FITS)
    unbroken, result = project.python("train.py", 0), project.run(*RESTART, "train.py", 90)
    assert result.stdout.splitlines()[-3:] == unbroken.stdout.splitlines(), result.stderr
    report = result.report
    assert (result.code, report["verdict"], report["ending"], report["epochs"]) == (0, "leak", "finished", 16)
    assert (report["faults"], [each["kind"] for each in report["findings"]][:1]) == ([], ["kept-arrays"])
    assert sum(each["severity"] == "leak" for each in report["findings"]) == 1
    assert report["restarts"] == len(result.records("stop")) >= 2
    assert "resuming fit 2 after epoch" in result.stderr and "the state of LambdaCallback" in result.stderr
    client = project.mlflow()
    assert len(client.search_runs(["0"])) == 1
    assert steps_of(client, report["mlflow_run_id"], "fitguard/script/loss") == list(range(16))
    assert len(steps_of(client, report["mlflow_run_id"], "summary/restarts")) == report["restarts"]


def test_a_custom_loop_restarts_through_the_helper(project):
    project.write(TINY_MODEL, LOOP)
    unbroken, result = project.python("train.py", 0), project.run(*RESTART, "train.py", 100)
    assert (result.code, result.stdout, result.report["verdict"]) == (0, unbroken.stdout, "leak"), result.stderr
    assert result.report["restarts"] >= 1
    assert steps_of(project.mlflow(), result.report["mlflow_run_id"], "memory/live_mib") == list(range(9))
    assert len(list(result.output.glob("checkpoints/fitguard-loop/*.index"))) == 3


def test_a_script_that_resumes_by_itself_is_simply_started_again(project):
    script = """
    backup = keras.callbacks.BackupAndRestore("backup")
    model.fit(x, y, epochs=9, verbose=0, callbacks=[backup, leak(100)])
    print(int(model.optimizer.iterations))
    """
    project.write(TINY_MODEL, script)
    result = project.run(*RESTART, "train.py")
    assert (result.code, result.stdout) == (0, "18\n"), result.stderr
    assert result.report["epochs"] in (8, 9)  # The limit can be reached between an epoch's backup and its sample.
    assert "the script resumes by itself" in result.stderr


def test_a_leak_is_saved_before_it_meets_the_limit_and_gets_the_limit_that_would_do(project):
    project.write(TINY_MODEL, "model.fit(x, y, epochs=20, verbose=0, callbacks=[leak(100)])")
    options = ["--memory-limit", "1GiB", "--checkpoint-dir", "saved", "--checkpoint-every", "50", "--on-leak", "warn"]
    result = project.run(*options, "train.py")
    report = result.report
    assert (result.code, report["verdict"], report["ending"]) == (23, "leak", "out_of_memory")
    newest = max(path.name for path in project.folder.glob("saved/*.ckpt"))
    assert newest == f"fitguard-fit0001-epoch{report['epochs']:06}.ckpt"
    assert 2300 * MIB < report["profile"]["recommended_limit_bytes"] < 3500 * MIB
    assert "The leak used up the limit of 1 GiB.\nfitguard: Try a limit of" in result.stderr


def test_plain_need_is_stopped_short_of_the_limit_and_a_restart_gives_up(project):
    project.write("import time\nkept = [b'x' * 2**20 + bytes([time.sleep(0.002) or 0]) for _ in range(2000)]")
    result = project.run("--memory-limit", "300MiB", "--on-leak", "restart", "train.py")
    assert (result.code, result.report["ending"], result.report["restarts"]) == (137, "out_of_memory", 0)
    assert "giving up" in result.stderr and "Out of memory: train.py:2" in result.stderr
    assert project.mlflow().get_run(result.report["mlflow_run_id"]).info.status == "FAILED"


def test_a_retry_resumes_past_a_damaged_checkpoint_and_never_turns_a_leak_into_a_pass(project):
    project.write(TINY_MODEL, CRASHING)
    theirs = project.write("not ours", name="saved/notes.ckpt")
    saved = theirs.parent

    def retry(*arguments, **variables):
        command = ["run", "--output", "out", "--checkpoint-dir", "saved", "train.py", *arguments]
        return project.fitguard(*command, env=variables, output=project.folder / "out")

    def checkpoints():
        return {path.name: path.read_bytes() for path in saved.glob("fitguard-*.ckpt")}

    first = retry(CRASH_AT="14")
    run_id, before = first.report["mlflow_run_id"], checkpoints()
    assert (first.code, len(before)) == (9, 3)

    for refused in (retry("--other"), retry(WIDER="1")):
        assert (refused.code, checkpoints()) == (2, before)
        assert "belongs to another" in refused.stderr

    newest = saved / "fitguard-fit0001-epoch000014.ckpt"
    content = bytearray(newest.read_bytes())
    content[content.index(b"model/0") + 30] ^= 0xFF
    newest.write_bytes(content)
    second = retry()
    assert "is damaged: trying the one before" in second.stderr and "after epoch 13" in second.stderr
    assert (second.code, second.report["epochs"], second.report["mlflow_run_id"]) == (23, 16, run_id)

    third = retry()
    assert (third.code, third.report["verdict"]) == (23, "leak")
    assert "verdict is repeated" in third.stderr and "watching" not in third.stderr
    assert steps_of(project.mlflow(), run_id, "fitguard/script/loss") == list(range(16))
    assert theirs.read_text() == "not ours"


def test_many_fits_keep_few_weights_and_one_that_a_signal_ended_is_resumed(project):
    project.write(TINY_MODEL, MANY_FITS)
    unbroken = project.python("train.py")
    first = project.run("--checkpoint-dir", "saved", "train.py", env={"SIGNAL_IN": "7"})
    assert (first.code, first.report["ending"]) == (143, "interrupted"), first.stderr
    assert sorted(path.name for path in project.folder.glob("saved/*.ckpt")) == [
        "fitguard-fit0002-end.ckpt",
        "fitguard-fit0005-end.ckpt",
        "fitguard-fit0006-end.ckpt",
        "fitguard-fit0007-end.ckpt",
        "fitguard-fit0008-epoch000001.ckpt",
    ]
    second = project.run("--checkpoint-dir", "saved", "train.py")
    assert (second.code, second.stdout, second.report["faults"]) == (0, unbroken.stdout, []), second.stderr
    assert "resuming fit 8 after epoch 1" in second.stderr
    assert len(list(project.folder.glob("saved/fitguard-fit*"))) == 3


@pytest.mark.parametrize(("release", "kind"), [("1", "fit"), ("1", "loop"), ("82c31cf", "fit")])
def test_stored_checkpoints_still_resume(project, release, kind):
    stored = ROOT / "tests/formats/1" / kind
    shutil.copy(stored / "train.py", project.folder)
    shutil.copytree(ROOT / "tests/formats" / release / kind / "saved", project.folder / "saved")
    result = project.run("--checkpoint-dir", "saved", "train.py")
    assert "resuming" in result.stderr
    assert json.loads(result.stdout) == pytest.approx(json.loads((stored / "weights.json").read_text()), rel=1e-4)
