"""What fitguard does inside the script's process must leave the script what plain Python gives it."""

import json
import os

import pytest

from fitguard.sizes import MIB
from harness import TINY_MODEL, epoch_samples

LEFT_TO_THE_EXIT = """
import statistics, tempfile

class Cycle:
    def __del__(self):
        print("finalized", self.name)

def leave_open(name):
    cycle = Cycle()
    cycle.name, cycle.me = name, cycle
    cycle.scratch = tempfile.NamedTemporaryFile(dir=".", suffix=".scratch")
    return cycle

plain_log = open("plain.log", "w")
plain_log.write("written")
early = leave_open("early")
"""

BESIDE_THREADS = """
import threading, time
from concurrent.futures import ThreadPoolExecutor

together, finished, resized = threading.Barrier(4), threading.Event(), np.zeros(8)
# TensorFlow lets other threads run while it is asked for a tensor's shape.
tensors = [keras.ops.ones(1000) for _ in range(100)]

def build_tuples_and_resize():
    while not finished.is_set():
        assert len(tuple(time.sleep(0.0002) for _ in range(3))) == 3
        resized.resize(24 - len(resized))

def train(_):
    own = keras.Sequential([keras.Input((8,)), keras.layers.Dense(1)])
    own.compile("sgd", "mse")
    meet = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: together.wait(60))
    return len(own.fit(x, y, epochs=12, verbose=0, callbacks=[leak(2), meet]).epoch)

with ThreadPoolExecutor(5) as threads:
    builder = threads.submit(build_tuples_and_resize)
    try:
        print(list(threads.map(train, range(4))), statistics.WHOSE)
    finally:
        finished.set()
    builder.result()
"""


def test_threads_finalizers_and_modules_named_like_ours_are_left_alone(project):
    for name in ("statistics", "msgspec", "psutil"):
        project.write("WHOSE = 'own'", name=f"code/{name}.py")
    project.write(LEFT_TO_THE_EXIT, TINY_MODEL, BESIDE_THREADS, name="code/train.py")
    result = project.run("code/train.py")
    assert result.stdout == "[12, 12, 12, 12] own\nfinalized early\n", result.stderr
    assert (result.code, result.report["epochs"], result.report["faults"]) == (23, 48, []), result.stderr
    assert result.report["findings"][0]["kind"] == "kept-arrays"
    assert (project.folder / "plain.log").read_text() == "written"
    assert not list(project.folder.glob("*.scratch"))


def test_a_module_that_we_import_first_is_still_the_projects_and_a_plain_child_loads_nothing(project):
    project.write("WHOSE = 'own'", name="hashlib.py")
    script = """
    import hashlib, subprocess, sys
    print(hashlib.WHOSE, flush=True)
    subprocess.run([sys.executable, "-c", "import sys; print({'fitguard', 'msgspec', 'wrapt'} & set(sys.modules))"])
    """
    project.write(script)
    assert project.run("train.py").stdout == "own\nset()\n"


MANY_OBJECTS = """
import gc, json, multiprocessing, os, weakref
import fitguard, psutil
from fitguard.boot.current import recorder

class Cycle:
    def __init__(self, size):
        self.me, self.data = self, b"x" * size + bytes(1)

def label(index):
    return records[index][0]

recorder.collector.freeze()  # As the import of TensorFlow would.
model = Cycle(1)
records = [[index % 7] for index in range(1_500_000)]
kept, visited = [], []
with multiprocessing.get_context("fork").Pool(2) as pool:
    for epoch in fitguard.epochs(range(12)):
        kept.append(b"x" * 2**22 + bytes(1))
        garbage = Cycle(2**23)
        pool.map(label, range(8), chunksize=1)
        visited.append(len(gc.get_objects()) if epoch > 1 else 0)
    copied = max(psutil.Process(worker.pid).memory_full_info().uss for worker in multiprocessing.active_children())
model = weakref.ref(model)
gc.collect()
print(json.dumps({"visited": max(visited), "copied": copied, "freed": model() is None}))
"""


@pytest.mark.slow
def test_many_objects_are_not_visited_here_or_in_a_fork_and_the_scripts_own_collection_sees_all(project):
    project.write(MANY_OBJECTS)
    result = project.run("train.py")
    figures = json.loads(result.stdout)
    assert figures["visited"] < 100_000 and figures["freed"]
    assert figures["copied"] < 40 * MIB
    assert result.report["findings"][0]["bytes_per_epoch"] == pytest.approx(4 * MIB, rel=0.1)


ENDING_EARLY = """
import ctypes, sys, time
import fitguard

def until_traced(epoch):
    ctypes.CDLL(None).malloc(2**23)
    assert epoch < 50
    return is_traced()

def is_traced():
    if "memray" not in sys.modules:
        return False
    memray = sys.modules["memray"]
    try:
        with memray.Tracker(destination=memray.FileDestination("own.bin", overwrite=True)):
            return False
    except RuntimeError:
        return True

def stop_once_traced(epoch, logs):
    model.stop_training = until_traced(epoch)

if sys.argv[1] == "fit":
    model.fit(x, y, epochs=99, verbose=0, callbacks=[keras.callbacks.LambdaCallback(on_epoch_end=stop_once_traced)])
else:
    for epoch in fitguard.epochs(range(99)):
        if until_traced(epoch):
            break
    while is_traced():
        time.sleep(0.1)
print(is_traced())
"""


@pytest.mark.parametrize(("loop", "setup"), [("fit", TINY_MODEL), ("loop", "")], ids=["fit", "loop"])
@pytest.mark.slow
def test_memray_ends_when_training_ends_early(project, loop, setup):
    project.write(setup, ENDING_EARLY)
    result = project.run("train.py", loop)
    assert (result.code, result.stdout, result.report["faults"]) == (23, "False\n", []), result.stderr


@pytest.mark.slow
def test_every_metric_is_recorded_and_a_line_is_named_in_a_folder_that_is_not_utf8(project):
    script = """
    import fitguard
    kept = []
    for _ in range(8):
        kept.append(b"x" * 2**21 + bytes(1))
        fitguard.epoch(**{f"class{index}": index for index in range(700)}, low=float("-inf"))
    """
    path = project.write(script, name=os.fsdecode(b"caf\xe9/train.py"))
    result = project.run(path)
    assert (result.report["faults"], result.report["findings"][0]["locations"][0]["line"]) == ([], 5)
    assert "kept.append" in str(result.report["source"])
    first = epoch_samples(result.output)[0]["metrics"] | result.records("metrics")[0]["metrics"]
    assert (len(first), first["low"]) == (701, "-inf")
