import json
import shutil
from importlib import import_module
from typing import Optional

import pytest
import yaml
from kfp import compiler, dsl

from fitguard.errors import UsageError
from fitguard.kubeflow import add_training, guard, train
from fitguard.kubeflow.placeholders import with_values
from fitguard.kubeflow.project import prepare_project


def compiled(pipeline, folder):
    compiler.Compiler().compile(pipeline, str(folder / "pipeline.yaml"))
    return list(yaml.safe_load_all((folder / "pipeline.yaml").read_text()))


@pytest.mark.parametrize("name", ["train", "register", "sweep"])
def test_each_example_pipeline_compiles(name, tmp_path):
    assert "comp-train" in compiled(import_module(f"pipelines.{name}").pipeline, tmp_path)[0]["components"]


def test_the_helper_applies_the_settings_and_takes_no_secret_as_an_input(tmp_path):
    @dsl.pipeline
    def pipeline():
        add_training(source="pass", image="team/image:1", memory="4 GiB", mlflow_secret="mlflow-login")

    spec, platform = compiled(pipeline, tmp_path)
    tasks, executors = spec["root"]["dag"]["tasks"], spec["deploymentSpec"]["executors"]
    assert not any(task["cachingOptions"].get("enableCache") for task in tasks.values())
    assert {each["container"]["image"] for each in executors.values()} == {"team/image:1"}
    assert executors["exec-train"]["container"]["resources"]["resourceMemoryLimit"] == "4194304Ki"
    assert tasks["train"]["inputs"]["parameters"]["kfp_run_id"]["runtimeValue"]["constant"] == "{{$.pipeline_job_uuid}}"
    assert "MLFLOW_TRACKING_PASSWORD" in str(platform) and "mlflow-login" not in str(spec)


def test_auto_memory_sets_each_steps_request_and_limit_from_the_step_ahead(tmp_path):
    @dsl.component
    def own():
        pass

    @dsl.pipeline
    def pipeline(most: str, uri: str):
        _, _ = add_training(source="pass", memory="auto", max_memory="8 GB", mlflow_secret="login", tracking_uri=uri)
        add_training(source="pass", memory=" Auto", max_memory=most)
        add_training(own, memory="auto", max_memory=most, image="team/image:1")

    spec, platform = compiled(pipeline, tmp_path)
    tasks = spec["root"]["dag"]["tasks"]
    for name, chooser in [("train", "choose-memory"), ("train-2", "choose-memory-2"), ("own", "choose-memory-3")]:
        resources = spec["deploymentSpec"]["executors"][f"exec-{name}"]["container"]["resources"]
        parameter = f"pipelinechannel--{chooser}-Output"
        assert resources["resourceMemoryRequest"] == resources["resourceMemoryLimit"]
        assert resources["resourceMemoryLimit"] == f"{{{{$.inputs.parameters['{parameter}']}}}}"
        assert tasks[name]["inputs"]["parameters"][parameter]["taskOutputParameter"]["producerTask"] == chooser
        assert chooser in tasks[name]["dependentTasks"] and not tasks[chooser]["cachingOptions"].get("enableCache")
    assert "pipeline/train-2" in str(tasks["choose-memory-2"]) and "pipeline/train-2" in str(tasks["train-2"])
    assert "MLFLOW_TRACKING_PASSWORD" in str(
        platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"]["exec-choose-memory"]
    )


@pytest.mark.parametrize("given", [{"memory": "auto"}, {"max_memory": "4Gi"}, {"memory": "auto", "max_memory": "4"}])
def test_auto_memory_needs_a_maximum_with_a_unit(given):
    with pytest.raises(UsageError, match="max_memory"):
        add_training(source="pass", **given)


def test_every_option_of_the_command_is_an_input():
    import inspect

    from fitguard.cli.run import run

    inputs = {name.replace("tags", "tag") for name in train.component_spec.inputs}
    assert set(inspect.signature(run).parameters) - {"context", "arguments", "verbose"} <= inputs


def prepare(scratch, **inputs):
    return prepare_project(
        **dict.fromkeys(("source", "project", "code", "script", "module"), "") | inputs, scratch=scratch
    )


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_archive_with_one_script_needs_no_entry_point(tmp_path, kind):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/main.py").write_text("pass")
    entry = prepare(tmp_path, code=shutil.make_archive(tmp_path / "artifact", kind, tmp_path / "code"))
    assert (entry.root / entry.target).read_text() == "pass"


def test_a_folder_with_two_scripts_is_ambiguous(tmp_path):
    for name in ("a.py", "b.py"):
        (tmp_path / name).touch()
    with pytest.raises(UsageError, match=r"has a\.py, b\.py"):
        prepare(tmp_path, project=str(tmp_path))


def test_a_project_past_the_limit_is_not_copied(tmp_path):
    (tmp_path / "code").mkdir()
    with open(tmp_path / "code/data.bin", "wb") as sparse:
        sparse.truncate(2**31)
    with pytest.raises(UsageError, match="too large"):
        prepare(tmp_path, code=str(tmp_path / "code"))


def test_a_second_try_gets_the_size_that_the_first_hands_over_and_only_if_asked_for(tmp_path):
    @dsl.pipeline
    def plain():
        add_training(source="pass", memory="500Mi")

    @dsl.pipeline
    def retrying():
        add_training(source="pass", memory="500Mi", retry_memory="2Gi")

    assert set(compiled(plain, tmp_path)[0]["root"]["dag"]["tasks"]) == {"train", "gate"}
    executors = compiled(retrying, tmp_path)[0]["deploymentSpec"]["executors"]
    first, second = (executors[name]["container"]["resources"] for name in ("exec-train", "exec-train-2"))
    assert first["resourceMemoryLimit"] == "512000Ki"
    assert "train-retry_with" in second["resourceMemoryLimit"] == second["resourceMemoryRequest"]


def test_a_resource_that_is_a_parameter_does_not_overwrite_the_given_limit(tmp_path):
    @dsl.pipeline
    def pipeline(size: str):
        add_training(source="pass", memory=size, memory_limit="2GiB")

    given = compiled(pipeline, tmp_path)[0]["root"]["dag"]["tasks"]["train"]["inputs"]["parameters"]
    assert given["chosen_limit"]["runtimeValue"]["constant"] == "2GiB"


def test_the_gate_of_a_guarded_component_installs_nothing_and_its_parameters_are_optional():
    @dsl.component(base_image="team/train:1", install_kfp_package=False)
    def own():
        pass

    @dsl.pipeline(pipeline_config=dsl.PipelineConfig(workspace=dsl.WorkspaceConfig(size="1Gi")))
    def pipeline(experiment: Optional[str] = None):  # noqa: UP045 (KFP reads no other spelling)
        add_training(guard(own, experiment=experiment, output=dsl.WORKSPACE_PATH_PLACEHOLDER))

    pipeline_spec = pipeline.pipeline_spec
    assert "pip" not in " ".join(pipeline_spec.deployment_spec["executors"]["exec-gate"]["container"]["command"])
    inputs = pipeline_spec.components["comp-own"].input_definitions.parameters
    assert inputs["fitguard_option_experiment"].is_optional and "fitguard_option_output" in inputs


def test_placeholders_that_a_backend_leaves_are_filled_in_the_pod(monkeypatch):
    given = json.dumps({"inputs": {"parameterValues": {"pipelinechannel--rate": 0.5}}})
    monkeypatch.setattr("sys.argv", ["executor", "--executor_input", given])
    text = "{{$.inputs.parameters['pipelinechannel--rate']}} {{$.pipeline_job_uuid}}"
    assert with_values(text, {"kfp_run_id": "night-1"}) == "0.5 night-1"
