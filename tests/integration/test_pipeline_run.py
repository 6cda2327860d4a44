"""Whole pipelines under KFP's SubprocessRunner: their table in MLflow, a second try, and a trial ahead."""

from pathlib import Path

import pytest
from kfp import dsl, local

from fitguard.kubeflow import add_training, guard

LIGHT = {"base_image": "python:3.11", "install_kfp_package": False}
SAVING = """
import os, pathlib, time
data = b"x" * 300 * 2**20; time.sleep(1)
pathlib.Path(os.environ["FITGUARD_MODEL"], "size").write_text(str(len(data) >> 20))
"""


@dsl.component(**LIGHT)
def hold(mib: int, model: dsl.Output[dsl.Model], crashes: bool = False) -> int:
    import time

    held = [b"x" * mib * 2**20, time.sleep(1.5)]  # the peak
    assert not crashes
    with open(model.path, "w") as file:
        return file.write(str(len(held[0]) >> 20))


@dsl.component(**LIGHT)
def read(model: dsl.Input[dsl.Model]) -> str:
    from pathlib import Path

    path = Path(model.path)
    return (path / "size" if path.is_dir() else path).read_text()


@pytest.fixture(autouse=True)
def runner(project, server, monkeypatch, request):
    monkeypatch.chdir(project.folder)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server)
    monkeypatch.setenv("FITGUARD_EXPERIMENT", request.node.name)
    local.init(local.SubprocessRunner(use_venv=False), pipeline_root=str(project.folder / "root"))


@pytest.fixture
def table(project, server, request):
    def rows():
        client = project.mlflow(server)
        runs = client.search_runs([client.get_experiment_by_name(request.node.name).experiment_id])
        [parent] = [run for run in runs if "mlflow.parentRunId" not in run.data.tags]
        assert {run.data.tags.get("mlflow.parentRunId") for run in runs} == {None, parent.info.run_id}
        lines = [line for line in parent.data.tags["mlflow.note.content"].splitlines() if line.startswith("| ")]
        return [line.replace("\\", "").strip("| ").split("&emsp; | ") for line in lines[1:]]

    return rows


def test_parallel_steps_and_loops_give_one_parent_with_a_row_for_each(table):
    @dsl.pipeline
    def pipeline():
        with dsl.ParallelFor([100, 200]) as mib:
            guard(hold)(mib=mib)

    pipeline()
    line = 1 + next(n for n, text in enumerate(Path(__file__).read_text().splitlines()) if text.endswith("# the peak"))
    assert [(row[1], row[5]) for row in table()] == [("clean", f"test_pipeline_run.py:{line}")] * 2


@pytest.mark.parametrize(
    ("step", "tries"),
    [
        ("component", 2),
        pytest.param("script", 2, marks=pytest.mark.slow),
        pytest.param("fitting", 1, marks=pytest.mark.slow),
    ],
)
def test_later_steps_get_the_model_of_the_last_try(table, step, tries):
    @dsl.pipeline
    def pipeline() -> str:
        if step == "script":
            training = add_training(source=SAVING, memory_limit="280MiB", retry_memory="2Gi")
        else:
            guarded = guard(hold, memory_limit="280MiB" if tries == 2 else "1GiB")
            training = add_training(guarded, mib=300, retry_memory="2Gi")
        return read(model=training.outputs["model"]).after(training.gate).output

    assert pipeline().output == "300"
    assert [row[1] for row in table()] == ["out of memory", "clean"][-tries:]


@pytest.mark.slow
def test_a_crash_is_not_tried_again(table):
    @dsl.pipeline
    def pipeline():
        add_training(hold, mib=1, crashes=True, retry_memory="2Gi")

    with pytest.raises(RuntimeError, match="FAILURE"):
        pipeline()
    assert [row[1] for row in table()] == ["crashed"]


@pytest.mark.slow
@pytest.mark.parametrize("size", [1, 2**23])
def test_a_leak_in_the_trial_stops_the_pipeline_and_a_clean_one_hands_nothing_on(table, size):
    loop = (
        f"import fitguard\nkept = []\nfor _ in fitguard.epochs(range(20)):\n    kept.append(b'x' * {size} + bytes(1))"
    )

    @dsl.pipeline
    def pipeline() -> str:
        training = add_training(source=loop + SAVING, trial="1m")
        return read(model=training.outputs["model"]).after(training.gate).output

    if size == 1:
        assert pipeline().output == "300"
    else:
        with pytest.raises(RuntimeError, match="FAILURE"):
            pipeline()
    assert [row[1] for row in table()] == (["clean", "clean"] if size == 1 else ["leak"])
    assert table()[0][0].endswith(", trial")
