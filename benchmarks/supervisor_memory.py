"""Measures the anonymous memory of the supervisor and its helper processes while it logs to a real MLflow server."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from fitguard.probes import process
from fitguard.sizes import MIB

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from harness import running_server

SCRIPT = """
import time, fitguard
for _ in range(100):
    time.sleep(0.1)
    fitguard.epoch(loss=1.0)
"""


def supervisor(folder: Path, server: str) -> tuple[float, float]:
    """The most MiB that the supervisor held, and that its helpers did."""
    (folder / "train.py").write_text(SCRIPT)
    command = [sys.executable, "-m", "fitguard", "run", "--tracking-uri", server, "train.py"]
    own = 0
    helpers = 0
    with psutil.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as run:
        while run.poll() is None:
            own = max(own, process.unreclaimable(run.pid) or 0)
            helpers = max(helpers, helpers_size(run))
            time.sleep(0.05)
        log = run.stderr.read()
    if "MLflow: " not in log:
        raise SystemExit(f"The run did not reach the server:\n{log}")
    return own / MIB, helpers / MIB


def helpers_size(run: psutil.Process) -> int:
    try:
        return sum(process.unreclaimable(child.pid) or 0 for child in run.children() if "-I" in child.cmdline())
    except psutil.Error:
        return 0


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, running_server(Path(folder)) as server:
        own, helpers = supervisor(Path(folder), server)
    print(f"MiB in the supervisor, with a tracking server: {own:.0f} (target 100), and {helpers:.0f} in its helpers")


if __name__ == "__main__":
    main()
