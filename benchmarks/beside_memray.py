"""Runs the scripts of `peaks` with no limit: under plain Python, fitguard and memray. Prints costs and first lines."""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import memray
from accuracy import DEFAULT_VARIABLES, MARK, SCRIPT, workloads

# Processor time, since the supervisor and the job share the cores.
CLOCK = "\nimport time; open('seconds', 'w').write(str(time.process_time()))\n"


def seconds_under(folder: Path, *tool: str) -> float:
    variables = DEFAULT_VARIABLES | dict(os.environ)
    subprocess.run([sys.executable, *tool, SCRIPT], cwd=folder, env=variables, capture_output=True, check=True)
    return float((folder / "seconds").read_text())


def memrays_line(path: Path) -> int:
    sizes: Counter[int] = Counter()
    for record in memray.FileReader(path).get_high_watermark_allocation_records(merge_threads=True):
        stack = record.stack_trace()
        if not any("importlib" in file for _, file, _ in stack):
            sizes[next((line for _, file, line in stack if file.endswith(SCRIPT)), 0)] += record.size
    return sizes.most_common(1)[0][0]


def fitguards_line(path: Path) -> int:
    part = next(part for part in json.loads(path.read_text())["at_peak"] if part["kind"] != "imports")
    return next((place["line"] for place in part["locations"]), 0)


def main() -> None:
    for workload in workloads(["peaks"]):
        if workload["expect"] == "peak" and any(name in workload["name"] for name in sys.argv[1:] or [""]):
            with tempfile.TemporaryDirectory() as scratch:
                folder = Path(scratch)
                source = workload["path"].read_text()
                (folder / SCRIPT).write_text(source + CLOCK)
                plain = seconds_under(folder)
                ours = seconds_under(folder, "-m", "fitguard", "run", "--output", "out")
                theirs = seconds_under(folder, "-m", "memray", "run", "--aggregate", "-o", "memray.bin")
                lines = fitguards_line(folder / "out/report.json"), memrays_line(folder / "memray.bin")
            marks = ["right" if MARK in source.splitlines()[line - 1] else "wrong" for line in lines]
            costs = f"fitguard {ours / plain:.2f} times, {marks[0]}; memray {theirs / plain:.2f} times, {marks[1]}"
            print(f"{workload['name']:28} plain {plain:.1f} s; {costs}", flush=True)


if __name__ == "__main__":
    main()
