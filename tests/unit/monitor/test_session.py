import gc
import sys

import pytest

from fitguard.frameworks.backend import AllFrameworks
from fitguard.monitor.session import Session
from fitguard.schema import journal
from fitguard.schema.records import Fault, Sample
from fitguard.schema.settings import Assignment, Settings


@pytest.fixture
def session(tmp_path):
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
    return Session(AllFrameworks(), assignment)


def written(session, kind):
    return [record for record in journal.Reader(session.assignment.journal).read() if isinstance(record, kind)]


def test_a_session_samples_marked_epochs_and_a_fork_counts_from_the_start(session):
    session.current_loop().mark_epoch({"loss": 0.5})
    session.current_loop().mark_epoch({})
    session.begin_process()
    session.current_loop().mark_epoch({})
    samples = written(session, Sample)
    assert [(sample.epochs, sample.metrics) for sample in samples] == [(1, {"loss": 0.5}), (2, {}), (1, {})]


def test_each_session_reports_a_failed_activity_once(session):
    other = Session(AllFrameworks(), session.assignment)
    for reporter in (session.reporter, session.reporter, other.reporter):
        with reporter.guard("reading"):
            raise ValueError("no")
    assert [fault.message for fault in written(session, Fault)] == ["reading failed: ValueError: no"] * 2


def test_a_cleanup_that_finds_no_garbage_counts_the_blocks_once(session, monkeypatch):
    readings = []
    count = sys.getallocatedblocks
    monkeypatch.setattr(sys, "getallocatedblocks", lambda: readings.append(1) or count())
    gc.collect()
    session.cleaner.clean()
    assert session.cleaner.take_result().steps.startswith("full")
    assert len(readings) == 1
