"""Runs labelled training scripts under fitguard, and scores the verdicts, the lines named, the rates and the fixes.

Each script runs as train.py in an empty folder, without its docstring and its `# culprit` marks. Its manifest expects
`leak` (exit 23), `clean` (exit 0), `minor` (clean, with a minor finding) `either` (leak or clean, with a finding)
or `peak` (out of memory, exit 137).
It may give `options` for fitguard, `env` for the run, and `remedy`: a pattern for the worst finding's cause and fix.
`verdict_only` is for a leak that ends the job before its line can be traced.
"""

import argparse
import ast
import gzip
import json
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

HERE = Path(__file__).resolve().parent
TRACES = HERE.parent / "tests" / "unit" / "analysis" / "recorded"
SETS = ("workloads", "realistic", "reported", "kept", "shapes")
# These need the environment of `make test-torch`.
OTHER_SETS = ("peaks", "unedited")
SCRIPT = "train.py"
MARK = "# culprit"
NEEDS_TENSORFLOW = re.compile(r"(import|from) tensorflow|mlflow\.tensorflow|\.export\(|TensorBoard\(")
RATE_ERROR = 0.3
TIMEOUT_SECONDS = 600
LEAK = ("leak", 23)
CLEAN = ("clean", 0)
OUT_OF_MEMORY = 137
# The labels were measured with oneDNN on, which TensorFlow chooses only on some processors.
DEFAULT_VARIABLES = {
    "TF_ENABLE_ONEDNN_OPTS": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "true",
    "NO_GCE_CHECK": "true",
}
# The kinds of record that a verdict, its diagnosis and the exit code depend on.
TRACED_RECORDS = {"start", "attempt", "sample", "inspection", "thresholds", "peak", "fault", "stop", "exhausted", "end"}
TRACED_RECORDS |= {"use", "workload"}
# Stands in a trace for the machine's own memory, unless the workload sets a limit.
NOMINAL_LIMIT = 8 * 2**30


def workloads(sets: Iterable[str | Path] = ("workloads",)) -> list[dict]:
    """The manifests' entries, each with its `name` and `path`. A set is a folder here, or an absolute one."""
    entries = []
    for folder in sets:
        for entry in json.loads((HERE / folder / "manifest.json").read_text()):
            path = HERE / folder / entry["script"]
            entries.append(entry | {"name": path.stem + "".join(entry["args"]), "path": path})
    return entries


def unlabelled(source: str) -> str:
    """The script without its hints, on the same lines."""
    tree = ast.parse(source)
    docstring_end = tree.body[0].end_lineno if ast.get_docstring(tree) else 0
    code = [line.partition(MARK)[0].rstrip() for line in source.splitlines()[docstring_end:]]
    return "\n" * docstring_end + "\n".join(code) + "\n"


def checks(workload: dict, report: dict) -> dict[str, bool]:
    """Whether the report is right, for each of `verdict`, `line`, `rate` and `remedy` that applies."""
    results = {"verdict": _verdict_is_right(workload["expect"], report)}
    parts = [part for part in report.get("at_peak", []) if part["kind"] != "imports"]
    worst = next(iter(parts if workload["expect"] == "peak" else report["findings"]), None)
    if "remedy" in workload:
        advice = f"{worst['cause']} {worst['fix']}" if worst else ""
        results["remedy"] = bool(re.search(workload["remedy"], advice, re.IGNORECASE))
    if workload["expect"] not in ("leak", "peak") or workload.get("verdict_only"):
        return results
    if not (results["verdict"] and worst):
        return results | {"line": False}
    results["line"] = _names_a_culprit(workload, worst)
    stated = workload.get("bytes_per_epoch")
    measured = worst.get("bytes_per_epoch")
    # Only a custom loop may show no epochs. Its growth is then given per step.
    epochs_unseen = measured is None and workload["loop"] == "custom-loop"
    if stated and not epochs_unseen:
        results["rate"] = abs((measured or 0) / stated - 1) <= RATE_ERROR
    return results


def mistakes(workload: dict, report: dict) -> list[str]:
    """The names of the checks that the report fails."""
    return [name for name, right in checks(workload, report).items() if not right]


def _verdict_is_right(expected: str, report: dict) -> bool:
    outcome = (report["verdict"], report["exit_code"])
    severities = [finding["severity"] for finding in report["findings"]]
    return {
        "leak": outcome == LEAK,
        "peak": report["exit_code"] == OUT_OF_MEMORY,
        "clean": outcome == CLEAN,
        "minor": outcome == CLEAN and "minor" in severities,
        "either": outcome in (LEAK, CLEAN) and bool(severities),
    }[expected]


def _names_a_culprit(workload: dict, finding: dict) -> bool:
    lines = workload["path"].read_text().splitlines()
    places = [place for place in finding["locations"][:2] if Path(place["file"]).name == SCRIPT]
    return any(MARK in lines[place["line"] - 1] for place in places)


def run(workload: dict, folder: Path, fitguard: list[str], record: bool) -> dict[str, bool]:
    """Runs one workload and prints its line. Adds the check `run`: logged to MLflow, and ended without a fault."""
    directory = folder / workload["name"]
    directory.mkdir(parents=True)
    (directory / SCRIPT).write_text(unlabelled(workload["path"].read_text()))
    options = ["--output", "out", "--tracking-uri", f"sqlite:///{folder}/mlflow.db", *workload.get("options", [])]
    try:
        with open(directory / "log", "w") as log:
            process = subprocess.run(
                [*fitguard, "run", *options, SCRIPT, *workload["args"]],
                cwd=directory,
                env=DEFAULT_VARIABLES | dict(os.environ) | workload.get("env", {}),
                stdout=log,
                stderr=log,
                timeout=TIMEOUT_SECONDS,
            )
        report = json.loads((directory / "out" / "report.json").read_text())
    except (OSError, subprocess.TimeoutExpired) as error:
        print(f"{workload['name']:42} NO REPORT: {error}", flush=True)
        return {"verdict": False, "run": False} | ({"line": False} if workload["expect"] == "leak" else {})
    if record:
        save_trace(workload, directory)
    results = checks(workload, report | {"exit_code": process.returncode})
    # A leak may fill a limit that the workload sets.
    may_end_early = "--memory-limit" in options and workload["expect"] in ("leak", "peak")
    ended_well = report["ending"] == "finished" or may_end_early
    results["run"] = ended_well and bool(report["mlflow_run_id"]) and not report["faults"]
    worst = report["findings"][0] if report["findings"] else {}
    described = " ".join(str(worst.get(field, "")) for field in ("severity", "kind", "bytes_per_epoch"))
    wrong = " ".join(f"WRONG-{name.upper()}" for name, right in results.items() if not right)
    print(f"{workload['name']:42} {workload['expect']:7}{report['verdict']:13} {described:46} {wrong}", flush=True)
    return results


def save_trace(workload: dict, directory: Path) -> None:
    journal = (directory / "out" / "journal.jsonl").read_text()
    keeps_limit = "--memory-limit" in workload.get("options", [])
    trace = portable_trace(journal, directory, keeps_limit)
    (TRACES / f"{workload['name']}.jsonl.gz").write_bytes(gzip.compress(trace.encode(), mtime=0))


def portable_trace(journal: str, directory: Path, keeps_limit: bool) -> str:
    """The records that deciding needs, without the machine's paths, clock, process ids, size and description."""
    libraries = [entry for entry in sys.path if entry.endswith("-packages")]
    prefixes = dict.fromkeys(libraries, "site-packages/")
    prefixes |= {sysconfig.get_path("stdlib"): "python/", str(directory): "", str(HERE.parent / "component"): ""}
    for prefix in sorted(prefixes, key=len, reverse=True):
        journal = journal.replace(f"{prefix}/", prefixes[prefix])
    records = [json.loads(line) for line in journal.splitlines()]
    records = [record for record in records if record["type"] in TRACED_RECORDS]
    started = records[0]["time"]
    records[0] = {name: records[0][name] for name in ("type", "format", "time", "command", "settings")} | {"host": {}}
    processes: dict[str, str] = {}
    for record in records:
        record.get("facts", {}).pop("packages", None)
        record.pop("cgroup_used", None)
        record.pop("cgroup_limit", None)
        if "time" in record:
            record["time"] = round(record["time"] - started, 3)
        if record.get("process"):
            record["process"] = processes.setdefault(record["process"], str(len(processes) + 1))
        if "settings" in record and not keeps_limit:
            record["settings"]["memory_limit"] = NOMINAL_LIMIT
    return "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records)


def summary(scored: list[tuple[dict, dict[str, bool]]]) -> str:
    def share(check: str, expected: str | None = None) -> str:
        group = [results for workload, results in scored if expected in (None, workload["expect"])]
        answers = [results[check] for results in group if check in results]
        return f"{sum(answers)}/{len(answers)}"

    return (
        f"leaks caught {share('verdict', 'leak')}, healthy passed {share('verdict', 'clean')}, "
        f"minor noted {share('verdict', 'minor')}, either noted {share('verdict', 'either')}, "
        f"peaks stopped {share('verdict', 'peak')}, "
        f"line named {share('line')}, rate within {RATE_ERROR:.0%} {share('rate')}, working fix {share('remedy')}, "
        f"ran without fault {share('run')}"
    )


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("only", nargs="*", help="parts of the names of the workloads to run")
    parser.add_argument(
        "--set",
        action="append",
        help=f"repeatable: {', '.join(SETS + OTHER_SETS)} or a folder; by default the first five",
    )
    parser.add_argument("--leaks", action="store_true", help="run only the workloads that leak")
    parser.add_argument("--keras-only", action="store_true", help="leave out the workloads that need TensorFlow")
    parser.add_argument("--fitguard", help="the command to score; by default this Python's")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--min-located", type=float, default=0, help="the share of leaks whose line must be named")
    parser.add_argument("--keep", type=Path, help="a new folder that keeps the runs' outputs")
    parser.add_argument("--record", action="store_true", help="save each run's trace for the unit tests")
    return parser


def main() -> int:
    parser = make_parser()
    options = parser.parse_args()
    sets = [name if name in SETS + OTHER_SETS else Path(name).resolve() for name in options.set or SETS]
    chosen = [entry for entry in workloads(sets) if any(part in entry["name"] for part in options.only or [""])]
    chosen = [entry for entry in chosen if entry["expect"] == "leak" or not options.leaks]
    chosen = [
        entry for entry in chosen if not (options.keras_only and NEEDS_TENSORFLOW.search(entry["path"].read_text()))
    ]
    if not chosen:
        parser.error("no workload matches.")
    fitguard = [options.fitguard] if options.fitguard else [sys.executable, "-m", "fitguard"]
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(options.jobs) as pool:
        folder = (options.keep or Path(scratch)).resolve()
        outcomes = list(pool.map(partial(run, folder=folder, fitguard=fitguard, record=options.record), chosen))
    by_set: dict[str, list] = {}
    for workload, results in zip(chosen, outcomes, strict=True):
        by_set.setdefault(workload["path"].parent.name, []).append((workload, results))
    for name, scored in by_set.items():
        print(f"{name}: {summary(scored)}")
    lines = [results["line"] for results in outcomes if "line" in results]
    passed = all(results["verdict"] and results["run"] for results in outcomes)
    return 0 if passed and sum(lines) >= options.min_located * len(lines) else 1


if __name__ == "__main__":
    sys.exit(main())
