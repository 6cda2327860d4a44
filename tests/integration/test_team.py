"""A team's own project, installed as a package, and guarded in each way without a change to it."""

import os
import shutil
from pathlib import Path

import pytest
from kfp import components, dsl, local

from fitguard.kubeflow import add_training, guard
from harness import ROOT, Project, steps_of
from team.steps import nightly

SOURCE = (ROOT / "tests/team/src/shop/train.py").read_text().splitlines()
LEAKING_LINE = next(number for number, line in enumerate(SOURCE, 1) if line.endswith("# the leak"))


@pytest.fixture
def team(tmp_path, monkeypatch):
    project = Project(shutil.copytree(ROOT / "tests/team", tmp_path / "shop"))
    packages = tmp_path / "site-packages"
    install = ["install", "--quiet", "--no-index", "--no-build-isolation", "--target", packages, "."]
    assert project.python("-m", "pip", *install).code == 0
    shutil.rmtree(project.folder / "src")
    monkeypatch.setenv("SHOP_PACKAGES", str(packages))
    monkeypatch.setenv("PATH", f"{packages / 'bin'}:{os.environ['PATH']}")
    monkeypatch.chdir(project.folder)
    local.init(local.SubprocessRunner(use_venv=False), pipeline_root=str(tmp_path / "root"))
    return project


@pytest.mark.slow
def test_the_launcher_is_guarded_and_the_verdict_is_where_the_team_looks(team, server, empty_store):
    shutil.copy(empty_store, team.folder / "mlflow.db")
    output = team.folder / "out"
    options = ["--output", output, "--tracking-uri", server, "--experiment", "demand"]
    result = team.fitguard("exec", *options, "--", "bash", "run.sh", f"tracking_uri={server}", output=output)
    assert (result.code, result.stdout.splitlines()[-1], result.report["faults"]) == (23, "exported", []), result.stderr
    leak, accepted = result.report["findings"]
    assert (leak["locations"][0]["line"], accepted["severity"]) == (LEAKING_LINE, "accepted")

    assert team.mlflow().search_runs(["0"]) == []
    client = team.mlflow(server)
    runs = client.search_runs([client.get_experiment_by_name("demand").experiment_id])
    theirs, ours = sorted(runs, key=lambda run: run.info.run_name)
    assert (ours.info.run_name, ours.info.run_id) == ("run.sh", result.report["mlflow_run_id"])
    assert steps_of(client, ours.info.run_id, "memory/live_mib") == list(range(10))
    assert (ours.data.tags["team"], ours.info.user_id) == ("demand forecasts", theirs.info.user_id)
    tags = theirs.data.tags
    assert (theirs.info.status, tags["fitguard.verdict"], tags["fitguard.cause"]) == ("FINISHED", "leak", "kept-arrays")
    assert tags["fitguard.location"].endswith(f"shop/train.py:{LEAKING_LINE}")
    assert tags["fitguard.report"] == result.report["mlflow_url"].replace("?", "/artifacts/fitguard/report.html?")
    assert (tags["fitguard.run_id"], tags["mlflow.note.content"][:14]) == (ours.info.run_id, "fitguard: Leak")


@pytest.mark.slow
def test_the_train_step_takes_the_launcher_as_its_command(team, server):
    train = components.load_component_from_file(str(ROOT / "component/component.yaml"))
    arguments = [f"tracking_uri={server}", "experiment=step"]
    outputs = train(command=["bash", "run.sh"], args=arguments, tracking_uri=server, defer_failure=True).outputs
    assert (outputs["verdict"], outputs["exit_code"]) == ("leak", 23)
    assert f"shop/train.py:{LEAKING_LINE}" in outputs["summary"] and "Accepted: " in outputs["summary"]


@pytest.mark.slow
def test_the_component_is_guarded_with_its_inputs_and_outputs(team, server, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.environ["SHOP_PACKAGES"])
    prices = team.write("last week", name="prices.csv")

    @dsl.pipeline
    def pipeline(uri: str) -> dsl.Model:
        data = dsl.importer(str(prices), dsl.Dataset).output
        guarded = guard(nightly, tracking_uri=uri, experiment="pipeline")
        return add_training(guarded, image="python", tracking_uri=uri, epochs=8, prices=data).train.outputs["model"]

    model = pipeline(uri=server).output
    assert (Path(model.path).read_text(), model.metadata["loss"] > 0) == ("trained on last week", True)
    client = team.mlflow(server)
    runs = client.search_runs(
        [client.get_experiment_by_name("pipeline").experiment_id], "tags.`fitguard.verdict` != ''"
    )
    assert [run.data.tags["fitguard.verdict"] for run in runs] == ["clean", "clean"]
