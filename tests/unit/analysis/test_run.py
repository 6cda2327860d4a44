"""How a journal folds into a run, and the end and the exit code that follow."""

import pytest

from fitguard.analysis.run import Run, exit_code, presumed_end
from fitguard.journal import records
from fitguard.journal.records import Attempt, End, Input, Peak, Sample, Saved, Stop
from fitguard.settings.settings import Settings
from fitguard.sizes import GIB
from traces import run_of, start

FINISHED = End(time=9, ending="finished", status=0)


def attempt(restart=False, script=1, **settings):
    return Attempt(time=0, settings=Settings(**settings), restart=restart, script=script)


def sample(process, epochs=1, **fields):
    return Sample(**{"process": process, "time": epochs, "epochs": epochs, **fields})


def checksums(run):
    return {file: read.checksum for file, read in run.inputs.files.items()}


def stop(reason, **fields):
    return Stop(process="", reason=reason, unwinds=False, **fields)


@pytest.mark.parametrize(
    ("ending", "status", "verdict", "settings", "expected"),
    [
        ("finished", 0, "clean", {}, 0),
        ("finished", 0, "clean", {"require_verdict": True}, 0),
        ("finished", 0, "inconclusive", {}, 0),
        ("finished", 0, "inconclusive", {"require_verdict": True}, 24),
        ("finished", 0, "leak", {"on_leak": "fail"}, 23),
        ("finished", 0, "leak", {"on_leak": "stop"}, 23),
        ("finished", 0, "leak", {"on_leak": "warn"}, 0),
        ("finished", 0, "leak", {"on_leak": "restart"}, 0),
        ("stopped", 1, "inconclusive", {"on_leak": "warn"}, 23),
        ("out_of_memory", 1, "leak", {"on_leak": "warn"}, 23),
        ("out_of_memory", 1, "clean", {}, 137),
        ("crashed", 7, "leak", {}, 7),
        ("interrupted", 130, "leak", {}, 130),
        ("interrupted", 0, "leak", {}, 23),
        ("interrupted", 0, "inconclusive", {"require_verdict": True}, 143),
    ],
)
def test_exit_code(ending, status, verdict, settings, expected):
    assert exit_code(End(time=0, ending=ending, status=status), verdict, Settings(**settings)) == expected


def test_an_interrupted_script_that_exits_0_gives_the_signal():
    assert exit_code(End(time=0, ending="interrupted", status=0, signal=2), "clean", Settings()) == 130


@pytest.mark.parametrize(
    ("peaks", "limit", "ending"),
    [
        ([3 * GIB + 1], 4 * GIB, "out_of_memory"),
        ([3 * GIB], 4 * GIB, "interrupted"),
        ([], 4 * GIB, "interrupted"),
        ([3 * GIB], None, "interrupted"),
    ],
)
def test_a_run_that_was_killed_above_three_quarters_of_its_limit_ran_out_of_memory(peaks, limit, ending):
    run = run_of([Peak(size=size) for size in peaks], memory_limit=limit)
    assert presumed_end(run) == End(time=run.start.time, ending=ending, status=137)


def test_a_killed_run_ended_at_its_latest_sample():
    assert presumed_end(run_of([sample("a", 7), sample("b", 3)])).time == 7


def test_a_new_run_has_seen_nothing():
    run = Run(start())
    assert [run.mlflow_run_id, run.peak, run.attempt, run.exhausted, run.inputs.script, run.stop, run.end] == [None] * 7
    assert [run.framework, run.workload, run.profiles, run.out_of_memory, run.inputs.files] == [{}] * 5
    assert [run.inspections, run.remarks, run.faults, run.script_runs] == [[]] * 4
    assert (run.restarts, run.epochs, run.progressed) == (0, 0, False)


def test_each_process_has_a_series_and_only_the_end_of_an_epoch_counts():
    run = run_of([sample("a", 1), sample("a", 2), sample("b", 0, ends_epoch=False)])
    assert [(series.process, series.epochs_sampled) for series in run.series.values()] == [("a", 2), ("b", 0)]
    assert (run.epochs, run.main_series.process) == (2, "a")


def test_an_attempt_clears_how_the_last_one_ended_and_brings_its_settings():
    exhausted = records.Exhausted(resource="gpu:0")
    run = run_of([attempt(restart=True), Saved(mark="1"), stop("leak"), exhausted, FINISHED])
    assert (run.stop, run.exhausted, run.end, run.progressed) == (stop("leak"), exhausted, FINISHED, True)
    run.extend([attempt(), attempt(restart=True, memory_limit=GIB)])
    assert (run.stop, run.exhausted, run.end, run.progressed) == (None, None, None, False)
    assert (run.restarts, run.settings.memory_limit) == (2, GIB)


@pytest.mark.parametrize(("marks", "progressed"), [("1", False), ("2", True), ("21", True)])
def test_only_a_new_checkpoint_is_progress(marks, progressed):
    run = run_of([attempt(), Saved(mark="1"), attempt(), *(Saved(mark=mark) for mark in marks)])
    assert run.progressed is progressed


def test_a_checkpoint_depends_on_what_its_attempt_had_read_by_then():
    run = run_of([attempt(), Input(file="lost", checksum=1), attempt(script=5), Input(file="data", checksum=2)])
    assert (run.inputs.script, checksums(run)) == (None, {})
    run.extend([Saved(mark="1"), Input(file="data", checksum=3), Saved(mark="2"), Input(file="late", checksum=4)])
    assert (run.inputs.script, checksums(run)) == (5, {"data": 2})
    run.extend([Input(file="data", checksum=None)])
    assert checksums(run) == {"data": None}


def test_a_journal_without_attempts_still_folds():
    run = run_of([Input(file="data", checksum=2), Saved(mark="1")])
    assert (run.inputs.script, checksums(run), run.progressed) == (None, {"data": 2}, True)


def test_the_first_stop_stands_and_a_shortage_marks_the_processes_of_its_attempt():
    run = run_of([sample("old"), attempt(), sample("a"), stop("leak")])
    assert run.out_of_memory == {}
    run.extend([stop("memory", resource="gpu:0")])
    assert (run.stop, run.out_of_memory) == (stop("leak"), {"a": "gpu:0"})
    run.extend([attempt(), sample("b"), stop("memory")])
    assert run.out_of_memory == {"a": "gpu:0", "b": "memory"}


def test_the_peak_is_the_highest():
    assert run_of([Peak(size=5), Peak(size=9), Peak(size=7)]).peak == 9


def test_facts_and_run_ids_are_kept():
    run = run_of(
        [
            records.Workload(facts={"dtype": "float32", "xla": False}),
            records.Workload(facts={"xla": True}),
            records.Framework(process="a", facts={"backend": "cpu"}),
            records.Tracked(run_id="ours"),
            records.Tracked(run_id=None),
            records.ScriptRun(process="a", run_id="theirs"),
        ]
    )
    assert (run.workload, run.framework) == ({"dtype": "float32", "xla": True}, {"backend": "cpu"})
    assert (run.mlflow_run_id, run.script_runs[0].run_id) == ("ours", "theirs")


def test_inspections_faults_and_the_latest_profile_are_kept():
    inspection = records.Inspection(process="a", epochs=(1, 2), steps=(1, 2))
    fault = records.Fault(process="a", message="failed")
    profiles = [records.Profile(process="a", name="step", calls=calls) for calls in (1, 2)]
    review = records.Review(remarks=[])
    run = run_of([inspection, fault, *profiles, review])
    assert (run.inspections, run.faults) == ([inspection], [fault])
    assert run.remarks is review.remarks
    assert run.profiles == {("a", "step"): profiles[1]}
