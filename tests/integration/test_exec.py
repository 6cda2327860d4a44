"""`fitguard exec`. The scripts mark their own epochs, so none waits for TensorFlow."""

import os
import signal
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from harness import FITGUARD, journal_records, wait_for

TRAINING = """\
import sys, fitguard
kept = []
for epoch in range(int(sys.argv[2]) if sys.argv[2:] else 10):
    kept.append(bytes([epoch]) * int(sys.argv[1]))
    fitguard.epoch()
"""
LEAK = str(2**21)


@pytest.fixture
def execute(project, server, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    project.write(TRAINING)

    def run(*command, options=(), **more):
        output = project.folder / f"out{len(list(project.folder.glob('out*')))}"
        flags = ["--tracking-uri", server, "--output", output, *options]
        return project.fitguard("exec", *flags, "--", *command, output=output, **more)

    return run


@pytest.mark.parametrize(
    "command",
    [
        ["python", "-u", "train.py", LEAK],
        ["sh", "-c", f"PYTHONPATH=src python train.py {LEAK}; true"],
        ["SEED=1", "python", "-I", "train.py", LEAK],
    ],
)
def test_a_leak_under_any_command_gets_its_line(execute, command):
    result = execute(*command)
    assert (result.code, result.report["findings"][0]["locations"][0]) == (23, {"file": "train.py", "line": 4})


@pytest.mark.parametrize("command", [["sh", "launch"], ["./launch"], ["./missing"], ["./train.py"]])
def test_input_output_and_exit_code_are_as_without_fitguard(execute, project, command):
    project.write("read word; echo $word out; echo err >&2; python train.py 1; exit 7", name="launch").chmod(0o755)
    plain = project.call("/usr/bin/env", *command, stdin="typed\n")
    result = execute(*command, stdin="typed\n")
    assert (result.code, result.stdout, result.theirs) == (plain.code, plain.stdout, plain.theirs)


def test_a_command_without_python_is_inconclusive(execute):
    result = execute("true", options=["--require-verdict"])
    assert (result.code, result.report["verdict"]) == (24, "inconclusive")
    assert result.report["reason"].startswith("The command ran no Python")


@pytest.mark.parametrize(
    ("code", "beside", "verdict"),
    [("pass", "true", "inconclusive"), ("import keras", "train", "inconclusive"), ("pass", "train", "clean")],
)
@pytest.mark.slow
def test_a_python_without_fitguard_is_named_unless_it_only_helped(execute, project, code, beside, verdict):
    venv.create(project.folder / "other")
    project.write("", name="keras.py")
    other = project.folder / "other/bin/python"
    result = execute("sh", "-c", f"{other} -c '{code}'; {'python train.py 1' if beside == 'train' else beside}")
    assert (result.code, result.report["verdict"], result.theirs) == (0, verdict, [])
    assert (f"{other}, which cannot import fitguard" in result.stderr) == (verdict == "inconclusive")


def test_a_stop_ends_the_launcher_too(execute):
    result = execute("sh", "-c", f"python train.py {LEAK} 40; echo exported", options=["--on-leak", "stop"])
    assert (result.code, result.report["ending"], result.stdout) == (23, "stopped", "")


def test_a_signal_reaches_the_launcher(project, server):
    script = "trap 'echo handled; exit 5' TERM; echo ready; while true; do sleep 0.1; done"
    command = [FITGUARD, "exec", "--tracking-uri", server, "--", "sh", "-c", script]
    with subprocess.Popen(command, cwd=project.folder, stdout=subprocess.PIPE, text=True) as run:
        assert run.stdout.readline() == "ready\n"
        run.send_signal(signal.SIGTERM)
        assert (run.stdout.read(), run.wait()) == ("handled\n", 5)


@pytest.mark.parametrize(
    ("words", "command"),
    [(["python3", "train.py"], "python3 train.py"), (["run.sh", "a b"], "bash run.sh 'a b'"), (["go"], "sh go")],
)
def test_run_points_to_exec(project, words, command):
    for name in ("run.sh", "go"):
        project.write("#!/bin/sh\r\npython train.py\r\n", name=name)
    result = project.run(*words)
    assert (result.code, result.output.exists()) == (2, False)
    assert f"`fitguard exec -- {command}`" in result.stderr


@pytest.mark.slow
def test_the_run_shows_the_verdict_so_far_and_then_the_report_while_the_job_goes_on(project, server):
    script = """
    import fitguard, mlflow
    kept = []
    mlflow.set_experiment("long")
    with mlflow.start_run(description="ours"):
        for size in (0, 2**21):
            for epoch in range(24):
                kept.append(bytes([epoch]) * size)
                fitguard.epoch()
            input()
    """
    project.write(script)
    client = project.mlflow(server)
    with project.started("--tracking-uri", server, "train.py") as run:
        [theirs] = wait_for(lambda: journal_records(project.folder / "out", "scriptrun"))

        def their_tags():
            return client.get_run(theirs["run_id"]).data.tags

        wait_for(lambda: their_tags().get("fitguard.verdict_so_far") == "clean")
        assert "fitguard.verdict" not in their_tags()
        print(file=run.stdin, flush=True)
        wait_for(lambda: their_tags().get("fitguard.verdict") == "leak")
        ours = client.get_run(their_tags()["fitguard.run_id"])
        assert (ours.info.status, ours.info.experiment_id) == ("RUNNING", "0")
        assert (their_tags()["mlflow.note.content"], ours.data.tags["fitguard.location"]) == ("ours", "train.py:8")
        page = Path(client.download_artifacts(ours.info.run_id, "fitguard/report.html", str(project.folder)))
        assert "The script is still running" in page.read_text()
        print(file=run.stdin, flush=True)
        assert run.wait() == 23
    assert their_tags()["fitguard.exit_code"] == "23"
    assert project.fitguard("sync", "out").code == 0
    assert len(client.search_runs([theirs["experiment_id"]])) == 1
