"""Runs the installed command as a user would."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import textwrap
import time
import urllib.request
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parent.parent
# What releases have stored: the first of format 1, and a later one that added fields to it.
RELEASES = [ROOT / "tests/formats" / name for name in ("1", "82c31cf")]
FITGUARD = str(Path(sys.executable).parent / "fitguard")

TINY_MODEL = """
import keras
import numpy as np

keras.utils.set_random_seed(0)
x, y = np.random.rand(64, 8).astype("float32"), np.random.rand(64, 1).astype("float32")
model = keras.Sequential([keras.Input((8,)), keras.layers.Dense(1)])
model.compile("sgd", "mse")
kept = []


def leak(mib):
    return keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: kept.append(np.ones(mib * 2**17)))
"""
# One is read at the end, and the other never.
TWO_LISTS = """\
import fitguard
results, waste = [], []
for epoch in range(12):
    waste.append(bytes([epoch]) * 2**20)
    results.append(bytes([epoch]) * 2**21)
    fitguard.epoch()
print(len(b"".join(results)))
"""


@dataclass
class Result:
    code: int
    stdout: str
    stderr: str
    output: Path

    @property
    def report(self):
        assert (self.output / "report.json").exists(), self.stderr
        return json.loads((self.output / "report.json").read_text())

    def records(self, kind):
        return journal_records(self.output, kind)

    @property
    def ours(self):
        return [line for line in self.stderr.splitlines() if line.startswith("fitguard: ")]

    @property
    def theirs(self):
        return [line for line in self.stderr.splitlines() if not line.startswith("fitguard: ")]


class Project:
    """A user's folder."""

    def __init__(self, folder):
        self.folder = folder
        self._runs = 0

    def write(self, *parts, name="train.py"):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(map(textwrap.dedent, parts)))
        return path

    def call(self, *command, env=None, output=None, stdin=""):
        done = subprocess.run(
            list(map(str, command)),
            cwd=self.folder,
            env=os.environ | (env or {}),
            input=stdin,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=300,
        )
        return Result(done.returncode, done.stdout, done.stderr, output)

    def python(self, *arguments, **options):
        return self.call(sys.executable, *arguments, **options)

    def fitguard(self, *arguments, **options):
        return self.call(FITGUARD, *arguments, **options)

    def run(self, *arguments, **options):
        self._runs += 1
        output = self.folder / f"out{self._runs}"
        return self.fitguard("run", "--output", output, *arguments, output=output, **options)

    @contextmanager
    def started(self, *arguments, output="out", **options):
        """A run in the background, with its pipes open."""
        command = [FITGUARD, "run", "--output", output, *map(str, arguments)]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen(command, cwd=self.folder, text=True, start_new_session=True, **pipes, **options) as run:
            try:
                yield run
            finally:
                run.kill()

    def mlflow(self, uri=None):
        import mlflow

        uri = uri or f"sqlite:///{self.folder}/mlflow.db"
        mlflow.set_tracking_uri(uri)
        return mlflow.MlflowClient(uri)


def with_changes(script, findings):
    lines = script.split("\n")
    diff = "\n".join(line for finding in findings for line in finding["change"])
    hunks = re.findall(r"@@ (?:line (\d+)|imports)((?:\n[-+ ].*)+)", diff)
    for number, body in sorted(hunks, key=lambda hunk: -int(hunk[0] or 0)):
        start = int(number or 1) - 1
        old, new = ([line[1:] for line in body.split("\n")[1:] if line[0] in kinds] for kinds in (" -", " +"))
        assert lines[start : start + len(old)] == old
        lines[start : start + len(old)] = new
    return "\n".join(lines)


def journal_records(folder, kind):
    path = Path(folder, "journal.jsonl")
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [json.loads(line) for line in lines if line.startswith(f'{{"type":"{kind}"') and line.endswith("}")]


def epoch_samples(folder):
    """Without the samples between steps, which any wait of a few seconds adds."""
    return [sample for sample in journal_records(folder, "sample") if sample.get("ends_epoch", True)]


def steps_of(client, run_id, key):
    return sorted(point.step for point in client.get_metric_history(run_id, key))


def wait_for(condition, seconds=120, pause=0.1):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)
    return value


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def answers(uri):
    try:
        return urllib.request.urlopen(f"{uri}/health", timeout=5).status == 200
    except OSError:
        return False


@contextmanager
def running_server(folder, python=sys.executable, options=()):
    port = free_port()
    command = [python, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    command += ["--backend-store-uri", f"sqlite:///{folder}/server.db", *options]
    variables = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "PATH": f"{Path(python).parent}:{os.environ['PATH']}"}
    with open(folder / "server.log", "a") as log:
        process = subprocess.Popen(
            command, cwd=folder, env=os.environ | variables, stdout=log, stderr=log, start_new_session=True
        )
    try:
        wait_for(lambda: answers(f"http://127.0.0.1:{port}"))
        yield f"http://127.0.0.1:{port}"
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
