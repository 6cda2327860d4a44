"""The example pipelines under DockerRunner. That runner can lose an exit code, so MLflow is asked too."""

import pytest

from engine import INSIDE_URI
from harness import ROOT, steps_of


@pytest.fixture
def run_pipeline(project, stack):
    def run(name, *parameters):
        command = ["-m", "pipelines", "run", name, "--network", stack.network, *parameters]
        return project.python(*command, env={"PYTHONPATH": str(ROOT)})

    return run


def runs_of(client, experiment):
    return client.search_runs([client.get_experiment_by_name(experiment).experiment_id])


@pytest.mark.parametrize(("leak", "verdict", "versions"), [("no", "clean", 1), ("yes", "leak", 0)])
def test_only_a_healthy_model_is_registered(project, stack, run_pipeline, leak, verdict, versions):
    result = run_pipeline("register", f"tracking_uri={INSIDE_URI}", f"model_name={verdict}", f"leak={leak}")
    client = project.mlflow(stack.uri)
    [run] = runs_of(client, verdict)
    assert run.data.tags["fitguard.verdict"] == verdict
    assert run.data.tags["kfp.task_name"] and "{{" not in str(run.data.tags)
    assert steps_of(client, run.info.run_id, "memory/live_mib") == list(range(12))
    assert "fitguard/report.html" in [each.path for each in client.list_artifacts(run.info.run_id, "fitguard")]
    assert (result.code == 0) == (verdict == "clean"), result.stdout + result.stderr
    assert len(client.search_model_versions(f"name='{verdict}'")) == versions


def test_a_sweep_makes_one_run_for_each_value(project, stack, run_pipeline):
    result = run_pipeline("sweep", f"tracking_uri={INSIDE_URI}")
    assert result.code == 0, result.stdout + result.stderr
    runs = runs_of(project.mlflow(stack.uri), "sweep")
    assert sorted((run.info.run_name, run.data.tags["fitguard.verdict"]) for run in runs) == [
        ("0.001", "clean"),
        ("0.01", "clean"),
    ]


def test_the_step_alone_warns_that_it_has_no_server(run_pipeline):
    result = run_pipeline("train")
    assert result.code == 0, result.stdout + result.stderr
    assert result.stdout.index("will be lost when the pod ends") < result.stdout.index("Epoch 1/")
    assert "Clean: no leak found" in result.stdout
