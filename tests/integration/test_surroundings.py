"""Signals, pipes, folders, modules and workers around the supervisor. No script here waits for TensorFlow."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pytest

from fitguard.sizes import MIB
from harness import FITGUARD, Project, steps_of

SIX_EPOCHS = """
import fitguard
for _ in range(6):
    fitguard.epoch(loss=1)
open("result.txt", "w").close()
"""

COUNTS_SIGNALS = """
import os, signal
numbers = {signal.SIGTERM, signal.SIGUSR1, signal.SIGINT, signal.SIGUSR2}
signal.pthread_sigmask(signal.SIG_BLOCK, numbers)
worker = os.fork()
if worker:
    print("ready", flush=True)
caught = []
while (number := signal.sigwait(numbers)) != signal.SIGUSR2:
    caught.append(number.name)
    if worker:
        print("caught", flush=True)
if worker:
    os.wait()
print(*sorted(caught), flush=True)
"""

# It leaks, so that it is inspected too.
PUTS_OFF_A_SIGNAL = """
import json, os, signal, time
import fitguard
kept, masks = [], {}
for epoch in range(40):
    kept.append(bytes([epoch]) * 2**21)
    time.sleep(0.02)
    fitguard.epoch()
    for thread in set(os.listdir("/proc/self/task")) - {str(os.getpid())}:
        try:
            with open(f"/proc/self/task/{thread}/status") as status:
                masks[thread] = next(int(line.split()[1], 16) for line in status if line.startswith("SigBlk"))
        except (FileNotFoundError, ProcessLookupError):
            pass
own = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
os.kill(os.getpid(), signal.SIGTERM)
time.sleep(0.2)
print(json.dumps({"own": list(own), "pending": list(signal.sigpending()), "masks": list(masks.values())}))
"""

SHARING_WORKERS = """
import mmap, multiprocessing, time
import fitguard
SIZE = 200 << 20
block, inherited = mmap.mmap(-1, SIZE), bytearray(b"x") * SIZE
block.write(inherited)

def serve(line):
    while order := line.recv():
        if order == "read":
            block[::4096]
        else:
            inherited[::4096] = bytes(SIZE // 4096)
        line.send(True)

def ask(lines, order):
    for line in lines:
        line.send(order)
    for line in lines:
        line.recv()

lines = []
for epoch in range(10):
    if epoch in (0, 2):
        for _ in range(3):
            ours, theirs = multiprocessing.Pipe()
            multiprocessing.get_context("fork").Process(target=serve, args=(theirs,), daemon=True).start()
            lines.append(ours)
    if epoch >= 4:
        ask(lines, "read")
    if epoch == 7:
        ask(lines[:WRITERS], "write")
    time.sleep(0.2)
    fitguard.epoch()
"""


def test_a_signal_reaches_the_workers_only_if_it_was_sent_to_the_group(project):
    project.write(COUNTS_SIGNALS)
    with project.started("train.py", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as run:
        for send, number in ((os.kill, signal.SIGTERM), (os.killpg, signal.SIGINT), (os.kill, signal.SIGUSR1)):
            run.stdout.readline()
            send(run.pid, number)
        run.stdout.readline()
        os.killpg(run.pid, signal.SIGUSR2)
        assert run.communicate()[0].splitlines() == ["SIGINT", "SIGINT SIGTERM SIGUSR1"]


def test_no_thread_of_ours_takes_a_signal_that_the_script_has_blocked(project):
    project.write(PUTS_OFF_A_SIGNAL)
    result = project.run("train.py")
    assert result.code == 23, result.stderr
    seen = json.loads(result.stdout)
    assert seen["own"] == list(signal.pthread_sigmask(signal.SIG_BLOCK, ()))
    assert seen["pending"] == [signal.SIGTERM]
    assert {mask >> (signal.SIGTERM - 1) & 1 for mask in seen["masks"]} == {1}


@pytest.mark.slow
def test_shared_memory_of_a_terminated_script_is_removed(project):
    script = """
    from multiprocessing.shared_memory import SharedMemory
    import os, time
    block = SharedMemory(create=True, size=4096)
    if os.fork():
        print(block.name, flush=True)
    time.sleep(600)
    """
    project.write(script)
    with project.started("train.py") as run:
        block = f"/dev/shm/{run.stdout.readline().strip()}"
        assert os.path.exists(block)
        run.terminate()
        run.communicate()
    assert (run.returncode, os.path.exists(block)) == (143, False)


@pytest.mark.slow
def test_shared_and_inherited_pages_count_once_in_every_figure(project):
    project.write("WRITERS = 1", SHARING_WORKERS)
    result = project.run("--memory-limit", "900MiB", "--on-leak", "warn", "train.py")
    assert result.code == 0, result.stderr
    points = project.mlflow().get_metric_history(result.report["mlflow_run_id"], "memory/anonymous_mib")
    sizes = [point.value for point in sorted(points, key=lambda point: point.step)]
    assert sizes == pytest.approx([450] * 7 + [650] * 3, abs=75)
    assert result.report["peak_bytes"] / MIB == pytest.approx(max(sizes), abs=75)


@pytest.mark.slow
def test_pages_that_workers_copy_count_against_the_limit(project):
    project.write("WRITERS = 4", SHARING_WORKERS, "time.sleep(60)")
    assert project.run("--memory-limit", "900MiB", "train.py").report["ending"] == "out_of_memory"


@pytest.mark.parametrize("closed", ["pipe", "descriptors"])
@pytest.mark.slow
def test_nowhere_to_print_changes_nothing(project, closed):
    project.write(SIX_EPOCHS)
    reading, writing = os.pipe()
    os.close(reading)
    close = (lambda: os.closerange(0, 3)) if closed == "descriptors" else None
    command = [FITGUARD, "run", "--output", "out", "train.py"]
    code = subprocess.call(command, cwd=project.folder, stdout=writing, stderr=writing, preexec_fn=close)
    os.close(writing)
    report = json.loads((project.folder / "out/report.json").read_text())
    assert (code, report["epochs"], (project.folder / "result.txt").exists()) == (0, 6, True)
    assert project.mlflow().get_run(report["mlflow_run_id"]).info.status == "FINISHED"


@pytest.mark.parametrize(
    ("name", "options"), [("top%20k why?not #1", ["--experiment", "mine"]), (os.fsdecode(b"caf\xe9?"), [])]
)
@pytest.mark.slow
def test_any_folder_name_holds_its_own_run(tmp_path, name, options):
    project = Project(tmp_path / name)
    script = project.write(SIX_EPOCHS)
    result = project.run(*options, script)
    assert (result.code, result.report["epochs"], result.report["faults"]) == (0, 6, [])
    assert "cannot" not in result.stderr
    assert project.fitguard("sync", result.output).code == 0
    assert os.listdir(tmp_path) == [name]
    assert len(list(project.folder.glob("mlruns/**/report.html"))) == 1
    client = project.mlflow(f"sqlite:///{shutil.copy(project.folder / 'mlflow.db', tmp_path)}")
    assert steps_of(client, result.report["mlflow_run_id"], "fitguard/script/loss") == list(range(6))


@pytest.mark.slow
def test_a_projects_modules_are_not_taken_for_ours(project):
    for name in ("statistics", "secrets", "random", "rich", "typer", "mlflow/__init__", "json", "signal"):
        project.write("raise SystemExit('a module of the project was imported')", name=f"{name}.py")
    project.write("import sys; print(sys.argv[1])", name="code/train.py")
    command = [sys.executable, "-m", "fitguard", "run", "--output", "out", "code/train.py", "trained"]
    result = project.call(*command, output=project.folder / "out")
    assert (result.code, result.stdout) == (0, "trained\n")
    assert project.fitguard("sync", "out", env={"PYTHONPATH": "."}).code == 0
    assert project.mlflow().get_run(result.report["mlflow_run_id"]).info.status == "FINISHED"


def test_a_server_is_reached_without_the_data_libraries(project, server):
    script = """
    import sys
    from fitguard.cli import main
    try:
        main()
    finally:
        print([name for name in ("numpy", "pandas", "scipy") if name in sys.modules])
    """
    project.write(script, name="launch.py")
    project.write(SIX_EPOCHS)
    command = ["launch.py", "run", "--output", "out", "--tracking-uri", server, "train.py"]
    result = project.python(*command, output=project.folder / "out")
    assert (result.code, result.stdout) == (0, "[]\n")
    assert project.mlflow(server).list_artifacts(result.report["mlflow_run_id"], "fitguard")
