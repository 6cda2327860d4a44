"""The parts of a peak, their causes, and what a report says of them."""

import pytest

from fitguard.analysis.peak_causes import peak_cause
from fitguard.journal.records import COPIES, Peak, Rise, StacksUnread, Stop
from fitguard.reports.sections import Topic, lines_of
from fitguard.reports.sentences import headline
from fitguard.sizes import MIB
from traces import report_of, rise, samples, stack

TORCH = "torch/nn/modules/module.py:_call_impl"


def peak(**levels):
    sizes = {name.removeprefix("pid"): mib * MIB for name, mib in levels.items()}
    return Peak(size=sum(sizes.values()), time=9, levels=sizes)


def parts(records, **options):
    return [(part.name, part.bytes // MIB) for part in report_of(records, **options).at_peak]


@pytest.mark.parametrize(
    ("cause", "text", "calls", "fields"),
    [
        ("whole-data-call", "model(x)", "keras/src/layers/layer.py:__call__", {}),
        ("whole-data-call", "model(x)", TORCH, {"without_gradients": True}),
        ("gradients-in-evaluation", "model(x)", TORCH, {}),
        ("large-batch", "model(x)", TORCH, {"has_backward": True}),
        ("large-batch", "model.fit(x)", "keras/src/backend/tensorflow/trainer.py:fit", {}),
        ("silent-float64", "x = raw / 255.0", "", {}),
        ("silent-float64", "x = np.load(path) / 255.0", "", {}),
        ("allocation", 'x = raw.astype("float32") / 255', "", {}),
        ("allocation", 'x = np.ones(n, "uint8")', "", {}),
        ("padded-strings", "texts = np.array(lines)", "", {}),
        ("made-dense", "dense(x)", "scipy/sparse/_compressed.py:toarray", {}),
        ("multiplying-join", "a.merge(b)", "pandas/core/frame.py:merge pandas/core/reshape/merge.py:get_result", {}),
        ("doubling-copy", "x = np.concatenate(parts)", "", {}),
        ("whole-file", "text = file.read()", "", {}),
        ("gathered-logits", "trainer.evaluate()", "transformers/trainer_pt_utils.py:nested_concat", {}),
        ("gathered-logits", "evaluate()", "transformers/trainer_pt_utils.py:add transformers/trainer.py:evaluate", {}),
    ],
)
def test_the_cause_follows_from_the_calls_or_else_the_statement(cause, text, calls, fields):
    assert peak_cause(stack(1, text, calls, **fields)).name == cause


def test_what_was_freed_before_the_peak_is_no_part_of_it():
    rises = [rise(0, 100 * MIB, 1), rise(100 * MIB, 400 * MIB, 2), rise(100 * MIB, 600 * MIB, 3, time=1)]
    assert parts([*rises, peak(pid1=600)]) == [("train.py:3", 500), ("train.py:1", 100)]


def test_every_process_counts_and_so_do_the_copies_of_forks():
    copied = Rise(time=0, process=COPIES, low=0, high=300 * MIB, stack=stack(9))
    records = [rise(0, 100 * MIB, 1), rise(0, 200 * MIB, 5, process="2"), copied]
    report = report_of([*records, peak(pid1=100, pid2=200, **{COPIES: 300})])
    assert [(part.kind, part.process) for part in report.at_peak] == [
        ("forked-copies", COPIES),
        ("allocation", "2"),
        ("allocation", "1"),
    ]


def test_a_job_that_ran_out_of_memory_is_headed_by_that_and_its_line():
    stop = Stop(process="", reason="memory", unwinds=False)
    records = [*samples([0] * 8), rise(0, 900 * MIB, 4, "x = raw / 255.0"), peak(pid1=900), stop]
    report = report_of(records, "out_of_memory", 137, memory_limit=1000 * MIB)
    assert headline(report).startswith("Out of memory") and "train.py:4" in headline(report)
    lines = lines_of(report, *Topic)
    assert not any("Clean" in line for line in lines)
    assert sum("Ask for" in line for line in lines) == 1


def test_where_no_stack_can_be_read_the_report_has_the_cure_and_the_phase():
    unread = Rise(time=0.5, process="1", low=0, high=500 * MIB)
    report = report_of([*samples([0] * 8), StacksUnread(obstacle="not permitted"), unread, peak(pid1=500)])
    assert [part.name for part in report.at_peak] == ["the set-up and the first steps"]
    assert sum("SYS_PTRACE" in line for line in lines_of(report, *Topic)) == 1
