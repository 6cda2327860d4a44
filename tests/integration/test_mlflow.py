import json
import subprocess

import pytest
from mlflow.entities import ViewType

from harness import FITGUARD, TINY_MODEL, TWO_LISTS, steps_of


@pytest.mark.slow
def test_a_script_with_its_own_mlflow_keeps_working_and_is_linked(project, empty_store):
    script = """
    import shutil, sys
    import mlflow
    with mlflow.start_run(run_name="mine") as first:
        mlflow.log_metric("score", 1)
    mlflow.set_experiment("another")
    mlflow.tensorflow.autolog(log_models=False, log_datasets=False, checkpoint=False)
    model.fit(x, y, epochs=5, verbose=0)
    second = mlflow.last_active_run()
    mlflow.set_tracking_uri("sqlite:///" + shutil.copy(sys.argv[1], "own.db"))
    mlflow.set_experiment("private")
    with mlflow.start_run() as third:
        pass
    print(first.info.run_id, second.info.run_id, third.info.run_id)
    """
    project.write(TINY_MODEL, script)
    result = project.run("train.py", empty_store)
    assert (result.code, result.report["verdict"], result.report["epochs"]) == (0, "clean", 5)
    ours, theirs = result.report["mlflow_run_id"], result.stdout.split()
    assert result.report["script_mlflow_run_ids"] == theirs
    client = project.mlflow()
    assert client.get_run(ours).info.run_name == "train.py"
    for run in map(client.get_run, theirs[:2]):
        assert (run.data.tags["fitguard.run_id"], run.data.tags["fitguard.verdict"]) == (ours, "clean")
        assert "mlflow.parentRunId" not in run.data.tags and "fitguard/memory_mib" not in run.data.metrics
    assert "loss" in client.get_run(theirs[1]).data.metrics
    other = project.mlflow(f"sqlite:///{project.folder}/own.db")
    assert steps_of(other, theirs[2], "fitguard/memory_mib") == list(range(5))
    assert other.get_run(theirs[2]).data.tags["fitguard.report"] == f"runs:/{theirs[2]}/fitguard/report.html"
    assert "fitguard/report.html" in [entry.path for entry in other.list_artifacts(theirs[2], "fitguard")]


def test_a_search_finds_the_scripts_best_run_and_no_run_is_deleted(project):
    script = """
    import fitguard, mlflow
    for accuracy in (0.5, 0.6):
        with mlflow.start_run(run_name=str(accuracy)) as run:
            assert "mlflow.parentRunId" not in run.data.tags
            fitguard.epoch(accuracy=0.99)
            mlflow.log_metric("accuracy", accuracy)
    """
    project.write(script)
    assert project.run("train.py").code == 0
    client = project.mlflow()
    found = client.search_runs(["0"], order_by=["metrics.accuracy DESC"], run_view_type=ViewType.ALL)
    assert [run.info.run_name for run in found] == ["0.6", "0.5", "train.py"]
    assert {run.info.lifecycle_stage for run in found} == {"active"}


def test_a_given_run_stays_the_scripts(project):
    client = project.mlflow()
    tags = {"mlflow.note.content": "Approved.", "mlflow.source.name": "dags/churn.py"}
    given = client.create_run("0", tags=tags, run_name="candidate").info.run_id
    project.write("import mlflow\nmlflow.log_param('rate', 0.1)\n", TWO_LISTS)
    result = project.run("train.py", env={"MLFLOW_RUN_ID": given})
    run = client.get_run(given)
    assert (run.info.run_name, run.info.status, run.data.params) == ("candidate", "FINISHED", {"rate": "0.1"})
    assert tags.items() <= run.data.tags.items() and run.data.tags["fitguard.verdict"] == "leak"
    assert run.data.tags["fitguard.run_id"] == result.report["mlflow_run_id"] != given


@pytest.mark.slow
def test_runs_that_start_together_share_a_new_store(project):
    (project.folder / "mlflow.db").unlink()
    project.write("import sys\nif sys.argv[1] == '0':\n    import mlflow; mlflow.log_metric('score', 1)")
    command = [FITGUARD, "run", "--experiment", "sweep", "train.py"]
    runs = [subprocess.Popen([*command, str(index)], cwd=project.folder) for index in range(3)]
    assert [run.wait() for run in runs] == [0, 0, 0]
    ids = {json.loads(path.read_text())["mlflow_run_id"] for path in project.folder.glob("fitguard-runs/*/report.json")}
    client = project.mlflow()
    assert len(ids) == 3
    assert {
        run.info.run_id for run in client.search_runs([client.get_experiment_by_name("sweep").experiment_id])
    } == ids
