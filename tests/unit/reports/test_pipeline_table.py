"""The table of a pipeline run's steps."""

from fitguard.reports.pipeline_table import StepRow, pipeline_table
from fitguard.settings.cluster import PipelineStep
from fitguard.sizes import MIB


def row(name, started=0, is_second_try=False, **fields):
    step = PipelineStep(pipeline_id="1", pipeline_name="nightly", name=name, key=name, is_second_try=is_second_try)
    return StepRow(step=step, started=started, run_id=f"run{started}", **fields)


def test_a_try_that_never_ended_was_killed_once_another_has_begun():
    table = pipeline_table([row("fit", 1, True), row("fit")])
    assert [line.split("&emsp; | ")[:2] for line in table.splitlines()[2:]] == [
        ["| fit", "killed"],
        ["| fit, second try", "running"],
    ]


def test_a_steps_name_stays_text():
    [line] = pipeline_table([row("a | <b>\n[c](d)")]).splitlines()[2:]
    assert line.replace("\\|", "").count("|") == 8 and "<b>" not in line and "[c](" not in line


def test_a_table_that_is_too_long_keeps_the_failed_and_the_largest():
    done = {"ending": "finished", "verdict": "clean"}
    rows = [row(f"step{n}", n, peak_bytes=n * MIB, exit_code=23 * (n == 1), **done) for n in range(200)]
    table = pipeline_table(rows, 1000)
    assert len(table) <= 1000 and "| step1&" in table and "| step199&" in table
