"""The benchmark's scoring, and the traces that it records."""

import json
from pathlib import Path

import msgspec
import pytest

from benchmarks.accuracy import MARK, NOMINAL_LIMIT, SETS, checks, portable_trace, unlabelled, workloads
from fitguard.journal.records import Record
from harness import ROOT

SOURCE = '"""It leaks,\nsee below."""\nkept = []\nkept.append(1)  # culprit: this\n'


@pytest.fixture
def leaking(tmp_path):
    (tmp_path / "script.py").write_text(SOURCE)
    return {"path": tmp_path / "script.py", "expect": "leak", "loop": "fit", "bytes_per_epoch": 100}


def report(verdict="leak", exit_code=23, line=4, **fields):
    finding = {"severity": "leak", "bytes_per_epoch": 100, "cause": "Kept.", "fix": "Use a Deque."} | fields
    finding["locations"] = [{"file": "/work/train.py", "line": line}]
    return {"verdict": verdict, "exit_code": exit_code, "findings": [finding]}


def test_a_script_loses_its_hints_and_keeps_its_line_numbers():
    assert unlabelled(SOURCE) == "\n\nkept = []\nkept.append(1)\n"
    assert unlabelled("import os\n") == "import os\n"


@pytest.mark.parametrize(
    ("loop", "rate", "right"),
    [("fit", 125, True), ("fit", 135, False), ("fit", None, False), ("custom-loop", None, None)],
)
def test_a_missing_rate_is_wrong_unless_the_loop_may_show_no_epochs(leaking, loop, rate, right):
    assert checks(leaking | {"loop": loop}, report(bytes_per_epoch=rate)).get("rate") is right


@pytest.mark.parametrize(
    ("given", "passes"),
    [
        (report(), {"leak", "either"}),
        (report(exit_code=0), set()),
        (report("inconclusive", 0), set()),
        (report("clean", 0, severity="minor"), {"clean", "minor", "either"}),
        (report("clean", 0) | {"findings": []}, {"clean"}),
    ],
)
def test_which_labels_a_report_satisfies(leaking, given, passes):
    labels = ("leak", "clean", "minor", "either")
    assert {label for label in labels if checks(leaking | {"expect": label}, given)["verdict"]} == passes


def test_the_line_and_the_remedy_must_match(leaking):
    workload = leaking | {"remedy": "deque"}
    assert checks(workload, report()) == {"verdict": True, "line": True, "rate": True, "remedy": True}
    wrong = checks(workload, report(line=3, fix="Restart."))
    assert wrong == {"verdict": True, "line": False, "rate": True, "remedy": False}


def test_names_are_unique_and_every_leak_is_marked():
    entries = workloads(SETS)
    assert len({entry["name"] for entry in entries}) == len(entries)
    assert all(MARK in entry["path"].read_text() for entry in entries if entry["expect"] == "leak")


def test_a_trace_can_be_decided_and_says_nothing_of_the_machine():
    journal = (ROOT / "tests/formats/1/run/journal.jsonl").read_text()
    trace = portable_trace(journal, Path("/work"), keeps_limit=False)
    records = [msgspec.json.decode(line, type=Record) for line in trace.splitlines()]
    assert {type(record).__name__ for record in records} >= {"Start", "Sample", "Inspection", "End"}
    assert (records[0].time, records[0].host, records[0].settings.memory_limit) == (0, {}, NOMINAL_LIMIT)
    assert [word for word in ("/work", "Linux", "cgroup", "10-1a2ae115fc4") if word in trace] == []
    start = json.loads(portable_trace(journal, Path("/work"), keeps_limit=True).splitlines()[0])
    assert start["settings"]["memory_limit"] == 2 * 2**30
