"""Times `fitguard check` on scripts of 10,000 and 100,000 lines, made of the workloads."""

import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path

for size in (10_000, 100_000):
    lines: list[str] = []
    for workload in cycle(sorted(Path(__file__).with_name("workloads").glob("*.py"))):
        lines += workload.read_text().splitlines(keepends=True)
        if len(lines) >= size:
            break
    with tempfile.NamedTemporaryFile("w", suffix=".py") as script:
        print(*lines, sep="", file=script, flush=True)
        started = time.perf_counter()
        done = subprocess.run(
            [sys.executable, "-m", "fitguard", "check", script.name], capture_output=True, check=False
        )
        print(f"{len(lines)} lines: {time.perf_counter() - started:.1f} s, {len(done.stdout.splitlines())} findings")
