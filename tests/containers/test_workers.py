"""Two workers under MultiWorkerMirroredStrategy, each in a container."""

import json
import secrets
import shutil
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec

from engine import INSIDE_URI, container, docker, exit_code, logs
from harness import ROOT, journal_records, wait_for

LOOP = (ROOT / "examples/multi_worker.py").read_text()
FIT = """
import sys
import numpy as np, tensorflow as tf, tf_keras as keras

strategy = tf.distribute.MultiWorkerMirroredStrategy()
with strategy.scope():
    model = keras.Sequential([keras.Input((8,)), keras.layers.Dense(1)])
    model.compile("sgd", "mse")
kept, size = [], int(sys.argv[1 + strategy.cluster_resolver.task_id]) * 2**17
keep = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: kept.append(np.ones(size)))
data = tf.data.Dataset.from_tensor_slices((np.ones((64, 8), "float32"), np.ones(64, "float32"))).batch(16)
model.fit(data, epochs=12, verbose=0, callbacks=[keep])
"""


@contextmanager
def workers(project, stack, *arguments):
    hosts = [f"worker-{secrets.token_hex(4)}" for _ in range(2)]
    with ExitStack() as running:
        names = []
        for index, host in enumerate(hosts):
            task = {"type": "worker", "index": index}
            config = json.dumps({"cluster": {"worker": [f"{each}:2222" for each in hosts]}, "task": task})
            options = ["--network", stack.network, "--network-alias", host, "--env", f"TF_CONFIG={config}"]
            command = ["fitguard", "run", "--tracking-uri", INSIDE_URI, "--output", f"out{index}", *arguments]
            names.append(running.enter_context(container(project.folder, *command, options=options)))
        yield names


def report_of(project, index):
    return json.loads((project.folder / f"out{index}/report.json").read_text())


def runs_of(project, stack):
    """The parent, and the children in order."""
    client = project.mlflow(stack.uri)
    ids = [journal_records(project.folder / f"out{index}", "tracked")[-1]["run_id"] for index in range(2)]
    children = [client.get_run(each) for each in ids]
    [parent] = {each.data.tags["mlflow.parentRunId"] for each in children}
    return client.get_run(parent), *children


def outcome(run):
    return run.info.status, run.data.tags["fitguard.verdict"], run.data.tags["fitguard.worst_worker"]


def with_tf_keras(project):
    """The image has none. It is pure Python, so the script's folder can hold it."""
    shutil.copytree(find_spec("tf_keras").submodule_search_locations[0], project.folder / "tf_keras")
    project.write(FIT)


def test_a_leak_in_one_workers_fit_fails_that_worker_and_the_parent(project, stack):
    with_tf_keras(project)
    with workers(project, stack, "train.py", "0", "4") as names:
        assert [exit_code(name) for name in names] == [0, 23], logs(names[0])
    assert [report_of(project, index)["verdict"] for index in range(2)] == ["clean", "leak"]
    parent, *_ = runs_of(project, stack)
    assert outcome(parent) == ("FAILED", "leak", "worker-1")
    assert "train.py:10" in parent.data.tags["mlflow.note.content"].splitlines()[0]


def test_the_memory_guard_leaves_no_worker_in_a_collective(project, stack):
    with_tf_keras(project)
    with workers(project, stack, "--memory-limit", "1GiB", "train.py", "0", "100") as names:
        first, second = map(exit_code, names)
        assert (first != 0, second) == (True, 23), logs(names[0])
    assert report_of(project, 1)["ending"] == "out_of_memory"
    assert outcome(runs_of(project, stack)[0]) == ("FAILED", "leak", "worker-1")


def test_stopping_the_leader_of_a_custom_loop_leaves_no_worker_in_a_collective(project, stack):
    project.write(LOOP)
    with workers(project, stack, "--on-leak", "stop", "train.py", "--epochs", "500", "--leaking-worker", "0") as names:
        first, second = map(exit_code, names)
        assert (first, second != 0) == (23, True), logs(names[1])
        assert "worker-0: Leak" in logs(names[1])
    assert [report_of(project, index)["ending"] for index in range(2)] == ["stopped", "crashed"]
    assert outcome(runs_of(project, stack)[0]) == ("FAILED", "leak", "worker-0")


def test_a_worker_that_is_killed_is_reported_by_the_other(project, stack):
    project.write(LOOP)
    with workers(project, stack, "train.py", "--epochs", "100000") as (first, second):
        wait_for(lambda: "epoch 6:" in logs(second) and journal_records(project.folder / "out1", "tracked"))
        client = project.mlflow(stack.uri)
        run_id = journal_records(project.folder / "out1", "tracked")[-1]["run_id"]
        parent = wait_for(lambda: client.get_run(run_id).data.tags.get("mlflow.parentRunId"))
        wait_for(lambda: "fitguard.workers.worker-1" in client.get_run(parent).data.tags)
        docker("kill", second)
        assert exit_code(first) != 0
        assert "worker-1 died" in logs(first)
    parent, _, dead = runs_of(project, stack)
    assert outcome(parent) == ("FAILED", "inconclusive", "worker-1")
    assert (dead.info.status, dead.data.tags["fitguard.ending"]) == ("KILLED", "died")
