"""What a job leaves running goes on after a normal end, and a Python that still trains is waited for."""

import os
import signal
import sys

import psutil
import pytest

from harness import wait_for

EPOCHS = """
import os, sys, time, fitguard
kept = []
for epoch in range(int(sys.argv[1])):
    time.sleep(0.05)
    kept.append(b"x" * int(sys.argv[2]) + bytes(1))
    fitguard.epoch()
open("model.txt", "w").write("trained")
"""
# It waits for a file, so that it surely outlives the job.
COPY = "while [ ! -e go ]; do sleep 0.1; done; echo whole > backup"


@pytest.fixture
def launch(project, server):
    project.write(EPOCHS)

    def run(line, *options):
        output = project.folder / "out"
        flags = ["--tracking-uri", server, "--output", output, *options]
        return project.fitguard("exec", *flags, "--", "bash", "-c", line, output=output, env={"PY": sys.executable})

    return run


@pytest.mark.parametrize(
    ("line", "code"),
    [
        (f"$PY train.py 6 1; setsid sh -c '{COPY}' &> /dev/null &", 0),
        (f"$PY train.py 6 1; sh -c '{COPY}' &> /dev/null & exit 3", 3),
        (f"$PY train.py 6 1 > >(exec &> /dev/null; cat; {COPY})", 0),
    ],
    ids=["detached", "after a crash", "the far end of a pipe"],
)
def test_a_copy_in_the_background_finishes_and_is_named(project, launch, line, code):
    result = launch(line)
    project.write("", name="go")
    assert (result.code, result.report["verdict"]) == (code, "clean"), result.stderr
    assert result.report["left_running"] and "The job left these running" in result.stderr
    wait_for((project.folder / "backup").exists)


@pytest.mark.parametrize(("size", "code"), [(1, 0), (2**21, 23)])
def test_a_python_that_outlives_its_launcher_is_waited_for_and_judged(project, launch, size, code):
    result = launch(f"nohup $PY train.py 30 {size} &> train.log &")
    assert (result.code, result.report["epochs"], result.report["left_running"]) == (code, 30, [])
    assert (project.folder / "model.txt").exists()


def test_an_idle_server_does_not_hold_the_step_open(project, launch):
    result = launch("$PY -c 'import time; time.sleep(600)' &> /dev/null & echo $!; $PY train.py 6 1")
    server = int(result.stdout)
    try:
        assert (result.code, len(result.report["left_running"]), psutil.pid_exists(server)) == (0, 1, True)
    finally:
        os.kill(server, signal.SIGKILL)


@pytest.mark.parametrize("option", [["--memory-limit", "200MiB"], ["--on-leak", "stop"]])
def test_the_limit_and_a_stop_still_end_the_whole_tree(project, launch, option):
    result = launch("sleep 600 &> /dev/null & echo $!; $PY train.py 500 8000000 &> /dev/null &", *option)
    assert (result.code, (project.folder / "model.txt").exists()) == (23, False), result.stderr
    sleeper = int(result.stdout)
    wait_for(lambda: not psutil.pid_exists(sleeper) or psutil.Process(sleeper).status() == psutil.STATUS_ZOMBIE)
