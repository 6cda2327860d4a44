"""The example pipelines under DockerRunner. That runner can lose an exit code, so MLflow is asked too."""

import os
import re
from collections import namedtuple
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import pytest
from docker.models.containers import ContainerCollection
from docker.types import Mount
from kfp import dsl, local

from engine import IMAGE, INSIDE_URI, docker
from fitguard.kubeflow import guard
from harness import ROOT, steps_of


@pytest.fixture
def run_pipeline(project, stack):
    def run(name, *parameters):
        command = ["-m", "pipelines", "run", name, "--network", stack.network, *parameters]
        return project.python(*command, env={"PYTHONPATH": str(ROOT)})

    return run


def runs_of(client, experiment):
    """Without the parent that stands for the pipeline."""
    runs = client.search_runs([client.get_experiment_by_name(experiment).experiment_id])
    return [run for run in runs if "mlflow.parentRunId" in run.data.tags]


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


def test_a_guarded_component_that_leaks_is_stopped_at_the_gate(project, stack, run_pipeline):
    result = run_pipeline("guarded", f"tracking_uri={INSIDE_URI}", "leak=yes")
    [run] = runs_of(project.mlflow(stack.uri), "guarded")
    file, line = run.data.tags["fitguard.location"].split(":")
    assert "activations.append(" in (ROOT / "pipelines" / Path(file).name).read_text().splitlines()[int(line) - 1]
    assert result.code and "fit" in run.data.tags["kfp.task_name"] and "accuracy is" not in result.stdout


COUNTING = """
import fitguard, sys
for epoch in range(8):
    fitguard.epoch()
source, times, target, length = sys.argv[1:]
open(target, "w").write(open(source).read() * int(times))
open(length, "w").write("4")
"""


def repeating(image):
    @dsl.container_component
    def repeat(text: dsl.Input[dsl.Dataset], times: int, longer: dsl.Output[dsl.Dataset], length: dsl.OutputPath(int)):
        launcher = 'mkdir -p "$(dirname "$3")" && python3 -c "$0" "$@"'
        return dsl.ContainerSpec(image, ["sh", "-c", launcher, COUNTING], [text.path, times, longer.path, length])

    return repeat


@pytest.fixture
def run_guarded(project, stack):
    root = project.folder / "root"
    root.mkdir()
    (root / "text").write_text("ab")

    def run(image, **options):
        wheels = {"type": "bind", "source": str(ROOT / "image/wheels"), "target": "/wheels", "read_only": True}
        variables = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": "/wheels", "HOME": "/tmp"}
        user = f"{os.getuid()}:{os.getgid()}"
        runner = local.DockerRunner(network=stack.network, user=user, mounts=[Mount(**wheels)], environment=variables)
        local.init(runner, pipeline_root=str(root))

        @dsl.pipeline
        def pipeline() -> NamedTuple("Outputs", [("longer", dsl.Dataset), ("length", int), ("verdict", str)]):
            text = dsl.importer(str(root / "text"), dsl.Dataset).output
            task = guard(repeating(image), tracking_uri=INSIDE_URI, **options)(text=text, times=2)
            names = namedtuple("Outputs", "longer length verdict")
            return names(task.outputs["longer"], task.outputs["length"], task.outputs["fitguard_verdict"])

        outputs = pipeline().outputs
        return Path(outputs["longer"].path).read_text(), outputs["length"], outputs["verdict"]

    return run


def test_a_container_component_keeps_its_artifacts_and_parameters(run_guarded):
    assert run_guarded(IMAGE) == ("abab", 4, "clean")


def test_an_image_without_fitguard_says_what_to_add_or_gets_it_at_the_start(project, run_guarded, capsys):
    image = f"fitguard-test-{os.getpid()}:lacking"
    uninstall = "python3 -m pip uninstall --break-system-packages -y fitguard msgspec"
    project.write(f"FROM {IMAGE}\nUSER root\nRUN {uninstall}\n", name="context/Dockerfile")
    docker("build", "--network", "none", "--tag", image, project.folder / "context")
    try:
        # The runner can lose the exit code, and then misses the outputs instead.
        with pytest.raises((RuntimeError, ValueError, KeyError)):
            run_guarded(image)
        assert "this image cannot import fitguard" in capsys.readouterr().out
        built = project.python("-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "-w", "root", ROOT)
        assert built.code == 0, built.stderr
        assert run_guarded(image, install=str(next(project.folder.glob("root/*.whl")))) == ("abab", 4, "clean")
    finally:
        docker("rmi", image, check=False)


@pytest.mark.soak
def test_a_step_that_needs_700_mib_and_gets_500_finishes_on_its_second_try(project, stack, monkeypatch, capsys):
    """The runner ignores a task's limit, so each container gets here what the compiled pipeline asks for it."""
    start = ContainerCollection.run

    def with_limit(containers, *args, command, **kwargs):
        text = " ".join(command)
        second = re.search(r'"fitguard_option_second_try": "(\d+)Ki"', text)
        limit = f"{second[1]}k" if second else "500m" if "fitguard_option_retry_memory" in text else "2g"
        return start(containers, *args, command=command, mem_limit=limit, memswap_limit=limit, **kwargs)

    monkeypatch.setattr(ContainerCollection, "run", with_limit)
    runner = local.DockerRunner(network=stack.network, user=f"{os.getuid()}:{os.getgid()}")
    local.init(runner, pipeline_root=str(project.folder))
    import_module("pipelines.nightly").pipeline(tracking_uri=INSIDE_URI)
    endings = [run.data.tags["fitguard.ending"] for run in runs_of(project.mlflow(stack.uri), "nightly")]
    assert sorted(endings) == ["finished", "finished", "finished", "out_of_memory"]
    printed = capsys.readouterr().out
    assert "is tried again with" in printed and "The error is" in printed
