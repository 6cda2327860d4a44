import gc
import sys

import pytest

from fitguard import journal
from fitguard.journal.records import Fault, Sample
from fitguard.settings.assignment import Assignment
from fitguard.settings.settings import Settings
from recorders import new_recorder


@pytest.fixture
def recorder(tmp_path):
    path = tmp_path / "journal.jsonl"
    path.touch()
    assignment = Assignment(
        journal=str(path),
        settings=Settings(),
        supervisor=0,
        identity=0,
        checkpoint_dir=None,
        resumes=False,
        role=None,
    )
    return new_recorder(assignment)


def written(recorder, kind):
    return [record for record in journal.Reader(recorder.assignment.journal).read() if isinstance(record, kind)]


def test_a_recorder_samples_marked_epochs_and_a_fork_counts_from_the_start(recorder):
    recorder.loop().mark_epoch({"loss": 0.5})
    recorder.loop().mark_epoch({})
    recorder.begin_process()
    recorder.loop().mark_epoch({})
    samples = written(recorder, Sample)
    assert [(sample.epochs, sample.metrics) for sample in samples] == [(1, {"loss": 0.5}), (2, {}), (1, {})]


def test_each_recorder_reports_a_failed_activity_once(recorder):
    other = new_recorder(recorder.assignment)
    for reporter in (recorder.reporter, recorder.reporter, other.reporter):
        with reporter.guard("reading"):
            raise ValueError("no")
    assert [fault.message for fault in written(recorder, Fault)] == ["reading failed: ValueError: no"] * 2


def test_a_cleanup_that_finds_no_garbage_counts_the_blocks_once(recorder, monkeypatch):
    readings = []
    count = sys.getallocatedblocks
    monkeypatch.setattr(sys, "getallocatedblocks", lambda: readings.append(1) or count())
    gc.collect()
    assert recorder.cleaner.clean().steps.startswith("full")
    assert len(readings) == 1
