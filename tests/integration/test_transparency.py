"""One script under plain Python and under fitguard: it must not be able to tell."""

import os
import pty
import subprocess
import sys

import pytest

from harness import FITGUARD, TINY_MODEL

PROCESS_PROBE = """
import atexit, multiprocessing, os, sitecustomize, sys
from absl import app, flags

flags.DEFINE_string("output", None, "An option that fitguard has too.")

def child(name):
    print(name, __name__, flush=True)

def fail():
    raise KeyError("on purpose")

def main(rest):
    print(sys.argv, rest, flags.FLAGS.output, __name__, __file__, sys.path, sorted(globals()))
    print(sys.stdin.read(), "tensorflow" in sys.modules, sitecustomize.WHOSE, flush=True)
    for method in ("fork", "spawn"):
        process = multiprocessing.get_context(method).Process(target=child, args=[method])
        process.start()
        process.join()
    atexit.register(print, "at exit")
    os.chdir("/")
    fail()

if __name__ == "__main__":
    app.run(main)
"""

TRAINING_PROBE = """
import os
os.environ["TF_NUM_INTEROP_THREADS"] = "1"
os.environ["KERAS_HOME"] = os.path.abspath("keras-home")
import copy, hashlib, pickle, threading
import keras, numpy as np, tensorflow as tf

cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
print(len(tf.config.list_logical_devices("CPU")), os.path.exists("keras-home"))
keras.utils.set_random_seed(0)
x, y = np.random.rand(64, 8).astype("float32"), np.random.rand(64, 1).astype("float32")

class Subclassed(tf.keras.Model):
    def __init__(self, **options):
        super().__init__(**options)
        self.drop, self.head = keras.layers.Dropout(0.3), keras.layers.Dense(1)

    def call(self, inputs, training=False):
        return self.head(self.drop(inputs, training=training))

    def fit(self, *arguments, **options):
        return super().fit(*arguments, **options)

class Abort(keras.callbacks.Callback):
    def on_epoch_begin(self, epoch, logs=None):
        if epoch == 1:
            raise LookupError("pruned")

model = Subclassed()
model.compile("adam", "mse")
mine = [keras.callbacks.TerminateOnNaN()]
wrapped = keras.callbacks.CallbackList(mine, add_history=True, model=model)
for history in (
    model.fit(x, y, 16, 2, 0, wrapped),
    model.fit(x, y, 16, 2, 0, mine, validation_split=0.25),
    model.fit(x, y, epochs=2, verbose=0, callbacks=tuple(copy.deepcopy([keras.callbacks.TerminateOnNaN()]))),
    model.fit(x, y, epochs=2, verbose=0, callbacks=mine[0]),
    model.fit(x=tf.data.Dataset.from_tensor_slices((x, y)).shuffle(64).batch(16), epochs=2, verbose=0),
):
    print(history.history, history.params)
print(len(mine), len(wrapped.callbacks), b"fitguard" in pickle.dumps(history), threading.active_count())
print(hashlib.sha256(b"".join(w.tobytes() for w in model.get_weights())).hexdigest(), np.random.rand())
model.fit(x, y, epochs=3, verbose=0, callbacks=[Abort()])
"""


def traceback_of(result):
    lines = result.theirs
    return lines[lines.index("Traceback (most recent call last):") :]


@pytest.mark.parametrize("entry", [["code/probe.py"], ["-m", "probe"]])
def test_the_process_looks_the_same(project, entry):
    project.write(PROCESS_PROBE, name="code/probe.py")
    project.write(PROCESS_PROBE, name="probe.py")
    project.write("WHOSE = 'the installation has its own'", name="site/sitecustomize.py")
    command = [*entry, "--output", "a b", "--", "-m", "$(x)"]
    options = {"stdin": "piped\n", "env": {"PYTHONPATH": str(project.folder / "site")}}
    plain, guarded = project.python(*command, **options), project.run(*command, **options)
    assert "at exit" in plain.stdout
    assert (guarded.code, guarded.stdout, guarded.theirs) == (plain.code, plain.stdout, plain.theirs)


def test_training_gives_the_same_weights_history_and_traceback(project):
    project.write(TRAINING_PROBE)
    plain, guarded = project.python("train.py"), project.run("train.py")
    assert traceback_of(plain)[-1] == "LookupError: pruned"
    assert (guarded.code, guarded.stdout, traceback_of(guarded)) == (plain.code, plain.stdout, traceback_of(plain))
    assert (guarded.report["epochs"], guarded.report["faults"]) == (11, [])


@pytest.mark.parametrize(
    ("source", "code", "ending"),
    [
        ("import os; os._exit(5)", 5, "crashed"),
        ("import sys; sys.exit(0)", 0, "finished"),
        ("def broken(:", 1, "crashed"),
        ("import ctypes; ctypes.string_at(0)", 139, "crashed"),
    ],
)
def test_any_ending_keeps_its_exit_code_and_gets_its_report_and_run(project, source, code, ending):
    project.write(source)
    result = project.run("train.py")
    assert (result.code, result.report["exit_code"], result.report["ending"]) == (code, code, ending)
    assert result.theirs == project.python("train.py").theirs
    assert project.mlflow().get_run(result.report["mlflow_run_id"]).info.status == ("FAILED" if code else "FINISHED")


def under_terminal(folder, command, keys):
    """Everything that the terminal shows when `keys` are typed at the first prompt."""
    ours, theirs = pty.openpty()
    shown = b""
    with subprocess.Popen(
        ["setsid", "--ctty", "--wait", *command], cwd=folder, stdin=theirs, stdout=theirs, stderr=theirs
    ):
        os.close(theirs)
        while b"name? " not in shown:
            shown += os.read(ours, 4096)
        os.write(ours, keys)
        with pytest.raises(OSError):  # That is how a terminal tells that its last user has left.
            while True:
                shown += os.read(ours, 4096)
    os.close(ours)
    return shown.decode()


def test_input_works_on_a_terminal_and_only_there_is_colour(project):
    project.write("import sys; print('hello', input('name? '), sys.stdout.isatty())")
    plain = under_terminal(project.folder, [sys.executable, "train.py"], b"ann\n")
    guarded = under_terminal(project.folder, ["env", "TERM=xterm", FITGUARD, "run", "train.py"], b"ann\n")
    assert "hello ann True" in plain
    assert [line for line in guarded.splitlines() if "fitguard: " not in line] == plain.splitlines()
    assert "\x1b[" in guarded


@pytest.mark.slow
def test_a_fault_in_fitguard_spares_the_training_and_is_inconclusive(project):
    sabotage = """
    import fitguard.probes.cgroup
    model.fit(x, y, epochs=6, verbose=0)
    fitguard.probes.cgroup.Cgroup.memory_used = lambda self: 1 / 0
    print(len(model.fit(x, y, epochs=3, verbose=0).history["loss"]))
    """
    project.write(TINY_MODEL, sabotage)
    result = project.run("--require-verdict", "train.py")
    assert (result.code, result.stdout, result.report["verdict"]) == (24, "3\n", "inconclusive")
    assert result.stderr.count("ZeroDivisionError") == 1
    assert "ZeroDivisionError" in result.report["faults"][0]
