"""Real memory limits, kills and outages."""

import json
import random
import re
import time

import pytest

from benchmarks.accuracy import workloads
from engine import INSIDE_URI, container, docker, exit_code, logs
from harness import TINY_MODEL, journal_records, steps_of, wait_for

# In pieces, since no poll is sure to beat the kernel to one large allocation on a busy machine.
IN_PIECES = """
import time
def keep(epoch, logs):
    for _ in range(50):
        kept.append(np.ones(2**18))
        time.sleep(0.02)
model.fit(x, y, epochs=12, verbose=0, callbacks=[keras.callbacks.LambdaCallback(on_epoch_end=keep)])
model.save("final.keras")
"""
LEAKING = TINY_MODEL + IN_PIECES


def report_in(project):
    return json.loads((project.folder / "out/report.json").read_text())


@pytest.fixture
def limited(stack):
    return ["--network", stack.network, "--memory", "1300m", "--memory-swap", "1300m"]


def guarded(*options):
    return ["fitguard", "run", "--tracking-uri", INSIDE_URI, "--output", "out", *options, "train.py"]


def test_without_fitguard_the_kernel_kills_the_job(project, limited):
    project.write(LEAKING)
    with container(project.folder, "python3", "train.py", options=limited) as name:
        assert exit_code(name) == 137
        assert docker("inspect", "--format", "{{.State.OOMKilled}}", name).stdout == "true\n"


@pytest.mark.parametrize(("policy", "code", "ending"), [("fail", 23, "out_of_memory"), ("restart", 0, "finished")])
def test_with_fitguard_it_ends_with_a_report_or_a_model(project, stack, limited, policy, code, ending):
    project.write(LEAKING)
    with container(project.folder, *guarded("--on-leak", policy), options=limited) as name:
        assert exit_code(name) == code, logs(name)
        assert docker("inspect", "--format", "{{.State.OOMKilled}}", name).stdout == "false\n"
    report = report_in(project)
    assert (report["verdict"], report["ending"]) == ("leak", ending)
    assert (project.folder / "final.keras").exists() == (policy == "restart")
    assert steps_of(project.mlflow(stack.uri), report["mlflow_run_id"], "fitguard/script/loss") == list(
        range(report["epochs"])
    )


def test_a_healthy_run_at_nine_tenths_of_its_limit_finishes_despite_file_cache(project, limited):
    script = """
    from fitguard.probes.cgroup import memory_cgroup
    model.fit(x, y, verbose=0)
    cgroup = memory_cgroup()
    ballast = np.ones((int(0.9 * cgroup.memory_limit()) - cgroup.unreclaimable()) // 8)
    with open("cached", "wb") as file:
        for _ in range(300):
            file.write(bytes(2**20))
    model.fit(x, y, epochs=8, verbose=0)
    """
    project.write(TINY_MODEL, script)
    with container(project.folder, *guarded(), options=limited) as name:
        assert exit_code(name) == 0, logs(name)
    assert (report_in(project)["verdict"], report_in(project)["epochs"]) == ("clean", 9)


KILLED = """
import os
model = keras.Sequential([keras.Input((8,)), *(keras.layers.Dense(width) for width in (2**11, 2**11, 1))])
model.compile("adam", "mse")
note = keras.callbacks.LambdaCallback(on_epoch_begin=lambda epoch, _: print(epoch, file=open("begun", "a"), flush=True))
hold = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: setattr(model, "stop_training", os.path.exists("enough")))
model.fit(x, y, epochs=10_000, verbose=0, shuffle=False, callbacks=[note, hold])
"""


@pytest.mark.soak
def test_twenty_kills_and_an_outage_lose_at_most_an_epoch_each_and_no_metric(project, stack, limited):
    project.write(TINY_MODEL, KILLED)
    begun, moments = project.write("", name="begun"), random.Random(0)
    begun.chmod(0o666)

    def saves():
        return len(journal_records(project.folder / "saved", "saved"))

    def draft_exists():
        return any(project.folder.glob("saved/*.draft"))

    with container(project.folder, *guarded("--checkpoint-dir", "saved"), options=limited) as name:
        for kill in range(20):
            before = saves()
            wait_for(lambda before=before: saves() > before)
            if kill in (8, 11):
                cut = "disconnect" if kill == 8 else "connect"
                server = stack.compose("ps", "-q", "mlflow").stdout.strip()
                docker("network", cut, *(["--alias", "mlflow"] * (kill == 11)), stack.network, server)
            time.sleep(moments.uniform(0, 0.5))
            if kill % 2:
                wait_for(draft_exists, pause=0.001)
            docker("kill", name)
            docker("wait", name)
            docker("start", name)
        before = saves()
        wait_for(lambda: saves() > before)
        project.write("", name="enough")
        assert exit_code(name) == 0, logs(name)
    report, epochs = report_in(project), list(map(int, begun.read_text().split()))
    assert sorted(set(epochs)) == list(range(report["epochs"]))
    assert len(epochs) - report["epochs"] <= 20
    assert epochs == sorted(epochs)
    assert steps_of(project.mlflow(stack.uri), report["mlflow_run_id"], "fitguard/script/loss") == list(
        range(report["epochs"])
    )


@pytest.mark.parametrize(
    "name",
    [
        "ticket_topic_terms",
        *(pytest.param(name, marks=pytest.mark.soak) for name in ("spike_float64", "spike_predict")),
    ],
)
def test_a_user_with_no_capabilities_gets_the_line_that_reached_the_limit(project, stack, name):
    [workload] = [one for one in workloads(["peaks"]) if one["name"] == name]
    lines = project.write(workload["path"].read_text()).read_text().splitlines()
    limit = workload["options"][1].replace("MiB", "m")
    options = ["--network", stack.network, "--memory", limit, "--memory-swap", limit, "--cap-drop", "ALL"]
    with container(project.folder, *guarded(), options=options) as running:
        assert exit_code(running) == 137, logs(running)
    part = next(part for part in report_in(project)["at_peak"] if part["kind"] != "imports")
    assert "# culprit" in lines[part["locations"][0]["line"] - 1] and re.search(workload["remedy"], part["fix"])
