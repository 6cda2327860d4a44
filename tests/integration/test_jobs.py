"""Members of a distributed job on loopback. tests/containers has two workers that share collectives."""

import json
import os
import signal
from contextlib import ExitStack

import pytest

from harness import free_port, journal_records, wait_for


def config(cluster, role, index=0):
    return {"TF_CONFIG": json.dumps({"cluster": cluster, "task": {"type": role, "index": index}})}


def family(client, project, output):
    """A member's run, and its parent."""
    child = client.get_run(json.loads((project.folder / output / "report.json").read_text())["mlflow_run_id"])
    return child, client.get_run(child.data.tags["mlflow.parentRunId"])


@pytest.mark.core
@pytest.mark.slow
def test_workers_find_their_own_parent_whoever_starts_first_and_not_that_of_the_last_job(project, server):
    project.write("import sys; sys.exit(int(input()))")
    cluster, client, parents = {"worker": [f"127.0.0.1:{free_port()}" for _ in range(2)]}, project.mlflow(server), []
    for job, codes in enumerate([(0, 3), (0, 0)]):
        with ExitStack() as stack:
            runs = {}
            for index in (job, 1 - job):
                variables, output = os.environ | config(cluster, "worker", index), f"out{job}{index}"
                command = ["--tracking-uri", server, "--experiment", "jobs", "--run-name", "pair", "train.py"]
                runs[index] = stack.enter_context(project.started(*command, output=output, env=variables))
                wait_for(lambda output=output: journal_records(project.folder / output, "tracked"))
            for index, run in runs.items():
                print(codes[index], file=run.stdin, flush=True)
            assert tuple(runs[index].wait() for index in range(2)) == codes
        (first, parent), (second, same) = (family(client, project, f"out{job}{index}") for index in range(2))
        assert [each.info.run_name for each in (parent, first, second)] == ["pair", "worker-0", "worker-1"]
        assert parent.info.run_id == same.info.run_id
        parents.append(parent)
    assert [each.info.status for each in parents] == ["FAILED", "FINISHED"]
    assert parents[0].data.tags["fitguard.worst_worker"] == "worker-1"
    assert len(client.search_runs([parent.info.experiment_id])) == 6


@pytest.mark.parametrize("option", [["--on-leak", "restart"], ["--checkpoint-dir", "saved"]])
def test_resuming_is_refused_before_anything_is_written(project, option):
    project.write("print('trained')")
    result = project.run(*option, "train.py", env=config({"worker": ["127.0.0.1:1", "127.0.0.1:2"]}, "worker"))
    assert (result.code, result.stdout, result.output.exists()) == (2, "", False)
    assert "BackupAndRestore" in result.stderr


@pytest.mark.slow
def test_a_malformed_config_only_warns(project):
    project.write("print('trained')")
    result = project.run("train.py", env={"TF_CONFIG": "{'cluster': 1}"})
    assert (result.code, result.stdout, result.report["worker"]) == (0, "trained\n", None)
    assert "TF_CONFIG cannot be read" in result.stderr


SERVED = """
import os, threading, time
import numpy as np, tensorflow as tf

resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
kept = []

def leak():
    while True:
        kept.append(np.ones(2**17))
        time.sleep(0.5)

if resolver.task_type != "chief":
    if resolver.task_type == "ps":
        threading.Thread(target=leak, daemon=True).start()
    tf.distribute.Server(resolver.cluster_spec(), job_name=resolver.task_type, task_index=0, protocol="grpc").join()

import tf_keras as keras
with tf.distribute.ParameterServerStrategy(resolver).scope():
    model = keras.Sequential([keras.Input((8,)), keras.layers.Dense(1)])
    model.compile("sgd", "mse")
data = tf.data.Dataset.from_tensors((np.ones((4, 8), "float32"), np.ones((4, 1), "float32"))).repeat()
model.fit(data, epochs=8, steps_per_epoch=5, verbose=0)
"""


@pytest.mark.slow
def test_servers_are_sampled_by_time_and_a_leak_on_one_shows_in_the_parent(project, server):
    project.write(SERVED)
    cluster = {role: [f"127.0.0.1:{free_port()}"] for role in ("chief", "worker", "ps")}
    command = ["--tracking-uri", server, "train.py"]
    with ExitStack() as stack:
        servers = [
            stack.enter_context(project.started(*command, output=role, env=os.environ | config(cluster, role)))
            for role in ("ps", "worker")
        ]
        chief = project.run(*command, env=config(cluster, "chief"))
        assert (chief.code, chief.report["verdict"], chief.report["faults"]) == (0, "clean", []), chief.stderr
        seen = wait_for(lambda: journal_records(project.folder / "ps", "forecast"))[0]["steps"]
        wait_for(lambda: journal_records(project.folder / "ps", "sample")[-1]["steps"] >= seen)
        for each in servers:
            each.send_signal(signal.SIGTERM)
            each.communicate()
    ps, worker = (json.loads((project.folder / role / "report.json").read_text()) for role in ("ps", "worker"))
    assert (ps["findings"][0]["per"], ps["findings"][0]["locations"][0]["line"]) == ("second", 10)
    assert worker["verdict"] != "leak" and journal_records(project.folder / "worker", "sample")
    _, parent = family(project.mlflow(server), project, "ps")
    assert (parent.data.tags["fitguard.verdict"], parent.data.tags["fitguard.worst_worker"]) == ("leak", "ps-0")


COLLECTIVES = """
import sys
import fitguard, tensorflow as tf

strategy = tf.distribute.MultiWorkerMirroredStrategy()

@tf.function
def steps(count):
    total = 0.0
    for _ in tf.range(count):
        total += strategy.reduce("SUM", strategy.run(tf.identity, [total]), axis=None)
    return total

count = tf.constant(int(sys.argv[1]))
for epoch in fitguard.epochs(range(12)):
    for _ in range(200 // int(count)):
        steps(count)
"""


@pytest.mark.slow
@pytest.mark.parametrize(("steps_in_a_call", "code", "kinds"), [(1, 23, ["collectives"]), (100, 0, [])])
def test_tensorflows_records_of_collectives_are_named_and_the_advice_helps(project, steps_in_a_call, code, kinds):
    project.write(COLLECTIVES)
    cluster = {"worker": [f"127.0.0.1:{free_port()}" for _ in range(2)]}
    command = ["--tolerance", "64KiB", "--allow-growth", "512KiB", "train.py", steps_in_a_call]
    with project.started(*command, env=os.environ | config(cluster, "worker", 1)) as other:
        result = project.run(*command, env=config(cluster, "worker"))
        other.communicate()
    leaks = [each["kind"] for each in result.report["findings"] if each["severity"] == "leak"]
    assert (result.code, leaks) == (code, kinds), result.stderr
