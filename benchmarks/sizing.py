"""Runs each job in Docker under the limit that fitguard recommends, and then finds the least limit that works."""

import argparse
import json
import os
import subprocess
import tempfile
import uuid
from pathlib import Path

from fitguard.sizes import GIB, MIB

JOBS = Path(__file__).parent / "sized"
IMAGE = os.environ.get("FITGUARD_IMAGE", "fitguard:local")
PRECISION = 0.03
QUIET = ("MLFLOW_DISABLE_TELEMETRY=true", "DO_NOT_TRACK=true", "NO_GCE_CHECK=true")


def run(job: str, limit: int, folder: Path, seconds: float) -> dict | None:
    """The report of a run that finished in time. Near its need, a job reads its code from disk again and again."""
    name = f"fitguard-sizing-{uuid.uuid4().hex}"
    command = ["docker", "run", "--rm", "--name", name, "--network", "none", "--user", f"{os.getuid()}:{os.getgid()}"]
    command += [f"--memory={limit}", f"--memory-swap={limit}", *(f"--env={variable}" for variable in QUIET)]
    command += ["--volume", f"{JOBS.resolve()}:/jobs:ro", "--volume", f"{folder}:/runs", "--workdir", "/runs", IMAGE]
    command += ["fitguard", "run", "--output", name, "--run-name", name, f"/jobs/{job}.py"]
    try:
        code = subprocess.run(command, capture_output=True, timeout=seconds, check=False).returncode
    except subprocess.TimeoutExpired:
        subprocess.run(["docker", "rm", "--force", name], capture_output=True, check=False)
        return None
    return None if code else json.loads((folder / name / "report.json").read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=sorted(path.stem for path in JOBS.glob("*.py")))
    print("| Job | Peak | Recommended | Finishes there | Fails at | Works at | Above the least, at most |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        for job in parser.parse_args().jobs:
            roomy = run(job, 8 * GIB, Path(scratch), 600)
            seconds = 30 + 3 * roomy["seconds"]
            recommended = roomy["recommended_memory_bytes"]
            finishes = run(job, recommended, Path(scratch), seconds) is not None
            fails = recommended // 2
            works = recommended
            while works - fails > PRECISION * works:
                middle = (fails + works) // 2
                if run(job, middle, Path(scratch), seconds):
                    works = middle
                else:
                    fails = middle
            sizes = [f"{size // MIB} MiB" for size in (roomy["peak_bytes"], recommended, fails, works)]
            cells = [job, *sizes[:2], "yes" if finishes else "NO", *sizes[2:], f"{recommended / fails - 1:.0%}"]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
