"""The verdict on the workloads' recorded traces. `python benchmarks/accuracy.py --record` renews them."""

import msgspec
import pytest

from benchmarks.accuracy import SETS, checks, workloads
from fitguard.analysis.live import judge
from fitguard.analysis.run import Run
from fitguard.journal.records import Sample
from traces import recorded, recorded_report

RECORDED = workloads(SETS)
HEALTHY = [workload for workload in RECORDED if workload["expect"] in ("clean", "minor")]


def name_of(workload):
    return workload["name"]


@pytest.mark.parametrize("workload", RECORDED, ids=name_of)
def test_verdict_line_rate_and_fix(workload):
    results = checks(workload, msgspec.to_builtins(recorded_report(workload)))
    assert [check for check, right in results.items() if not right] == []


@pytest.mark.parametrize("workload", HEALTHY, ids=name_of)
def test_no_prefix_of_a_healthy_run_would_be_stopped(workload):
    start, *records = recorded(workload)
    run = Run(start)
    for record in records:
        run.add(record)
        if isinstance(record, Sample):
            assert not judge(run).confirmed, record
