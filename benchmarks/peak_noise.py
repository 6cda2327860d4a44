"""Repeats unchanged scripts, and counts the pairs of runs that would pass for a regression, or hide one of 25%.

The job `brief` counts how many peaks of 200 ms are seen.
"""

import argparse
import itertools
import statistics
import sys
import tempfile
from pathlib import Path

from fitguard.analysis.comparison import compare
from fitguard.analysis.footprint import footprint_of
from fitguard.journal.past import Baseline
from fitguard.reports.stored import load_run
from fitguard.settings.settings import Settings
from fitguard.sizes import MIB

ROOT = Path(__file__).parent.parent
sys.path.insert(0, str(ROOT / "tests"))

from harness import Project, running_server  # noqa: E402

JOBS = ROOT / "benchmarks" / "sized"
# Holds so many bytes more, and then runs the script.
WITH_BALLAST = "import runpy, sys; ballast = b'1' * int(sys.argv[1]); runpy.run_path(sys.argv.pop(2))"
BRIEF_PEAK = "import sys, time; time.sleep(float(sys.argv[1])); held = b'1' * 2**27; time.sleep(0.2); del held"


def regressions(pairs) -> str:
    found = [compare(Baseline(name="", footprint=old), new, Settings().max_regression).regressed for old, new in pairs]
    return f"{sum(found)} of {len(found)} pairs regress"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=["brief", "small", "resnet50"])
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--larger-repeats", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, running_server(Path(scratch)) as server:
        project = Project(Path(scratch))
        project.write(WITH_BALLAST, name="larger.py")

        def measure(repeats, *command):
            results = [project.run("--tracking-uri", server, *command) for _ in range(repeats)]
            assert all(result.code == 0 for result in results)
            return [footprint_of(load_run(result.output)) for result in results]

        if "brief" in arguments.jobs:
            arguments.jobs.remove("brief")
            project.write(BRIEF_PEAK, name="brief.py")
            # In the first seconds the supervisor is at its busiest, with importing MLflow.
            peaks = [measure(1, "brief.py", 0.13 * number)[0].peak_bytes for number in range(arguments.repeats)]
            print(f"brief: {sum(peak >= 2**27 for peak in peaks)} of {len(peaks)} peaks are seen", flush=True)
        for job in arguments.jobs:
            same = measure(arguments.repeats, JOBS / f"{job}.py")
            peaks = [footprint.peak_bytes for footprint in same]
            larger = measure(
                arguments.larger_repeats, "larger.py", round(statistics.median(peaks) / 4), JOBS / f"{job}.py"
            )
            print(f"{job}: peaks of {', '.join(str(peak // MIB) for peak in sorted(peaks))} MiB")
            print(f"  unchanged: {regressions(itertools.permutations(same, 2))}")
            print(f"  25% more: {regressions(itertools.product(same, larger))}", flush=True)


if __name__ == "__main__":
    main()
