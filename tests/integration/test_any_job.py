"""Jobs with no framework and no marks, which the clock ticks for."""

import pytest

KEEPING = """\
import sys, time
import numpy as np
kept = []
def never_reads(items):
    return len(items)
for index in range(100):
    kept.append(np.full(2**18, index / 3))
    time.sleep(0.05)
print({"saved": np.stack, "handed on": never_reads}[sys.argv[1]](kept) is None)
"""
RANKS = """\
import multiprocessing, time, fitguard
def train(barrier):
    for _ in range(8):
        barrier.wait()
        fitguard.epoch()
barrier = multiprocessing.Barrier(2)
ranks = [multiprocessing.Process(target=train, args=(barrier,)) for _ in range(2)]
[rank.start() for rank in ranks], [rank.join() for rank in ranks]
"""
LOADED = """\
import sys, threading, time, fitguard
for _ in fitguard.epochs(range(8)):
    time.sleep(0.1)
print(threading.active_count(), *sys.modules)
"""


@pytest.mark.parametrize(("use", "code", "verdict"), [("saved", 0, "clean"), ("handed on", 23, "leak")])
def test_a_data_step_passes_if_it_uses_what_it_gathers(project, use, code, verdict):
    project.write(KEEPING, name="step")
    result = project.run("step", use)
    assert (result.code, result.report["verdict"], result.stdout) == (code, verdict, "False\n"), result.stderr
    finding = result.report["findings"][0]
    assert (finding["holder_path"], finding["locations"][0]["line"]) == ("kept", 7)


def test_the_epochs_of_processes_side_by_side_are_not_added_up(project):
    project.write(RANKS)
    report = project.run("train.py").report
    metrics = project.mlflow().get_run(report["mlflow_run_id"]).data.metrics
    assert report["epochs"] == 8 and sum(name.endswith("memory/live_mib") for name in metrics) == 2


def test_the_jobs_process_only_records_and_imports_no_framework(project):
    project.write(LOADED)
    threads, *modules = project.run("train.py").stdout.split()
    judges = tuple(f"fitguard.{name}" for name in ("analysis", "reports", "tracking", "lint", "supervisor"))
    assert [name for name in modules if name.startswith((*judges, "tensorflow", "keras", "mlflow"))] == []
    assert threads == "1" and "fitguard.recorder.ticker" in modules


FORKED_READER = """\
import multiprocessing, fitguard
import numpy as np
kept = []
for epoch in fitguard.epochs(range(12)):
    kept.append(np.full(2**20, epoch / 3))
def total(index):
    return kept[index].sum()
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(sum(pool.map(total, range(12))))
"""


def test_data_that_only_forked_workers_read_is_not_called_unread(project):
    project.write(FORKED_READER)
    result = project.run("train.py")
    assert (result.code, result.report["verdict"]) == (0, "clean"), result.stderr
    assert "from the source, not measured" in result.report["findings"][0]["reason"]
