"""`guard` under KFP's SubprocessRunner. The components mark their own epochs, so none waits for TensorFlow."""

from pathlib import Path

import pytest
from kfp import compiler, components, dsl, local

from fitguard.kubeflow import gate, guard

LIGHT = {"base_image": "python:3.11", "install_kfp_package": False}


def keep(kept, size):
    kept.append(b"x" * size + bytes(1))  # in a helper


@dsl.component(**LIGHT)
def collect(size: int, text: str = "") -> str:
    import fitguard

    kept = []
    for _ in range(10):
        kept.append(b"x" * size + bytes(1))  # in the function
        fitguard.epoch()
    return text * 2


@dsl.component(**LIGHT, additional_funcs=[keep])
def collect_by_helper(size: int):
    import fitguard

    kept = []
    for _ in range(10):
        keep(kept, size)
        fitguard.epoch()


@dsl.component(**LIGHT)
def repeat(text: str) -> str:
    return text * 2


def line_of(mark):
    lines = Path(__file__).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"# {mark}"))


@pytest.fixture(autouse=True)
def runner(project, server, monkeypatch):
    monkeypatch.chdir(project.folder)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server)
    local.init(local.SubprocessRunner(use_venv=False), pipeline_root=str(project.folder / "root"))


def test_later_steps_take_the_single_output_as_before_and_the_run_has_kfps_tags(project, server):
    @dsl.pipeline
    def pipeline(experiment: str) -> str:
        task = guard(collect, experiment=experiment, tags={"cost": "$$(5) {{x}}"})(size=1, text="ab")
        return repeat(text=task.output).output

    assert pipeline(experiment="guarded").output == "abababab"
    client = project.mlflow(server)
    experiment = client.get_experiment_by_name("guarded")
    [run] = client.search_runs([experiment.experiment_id], "tags.`fitguard.ending` = 'finished'")
    assert (run.data.tags["fitguard.verdict"], run.data.tags["cost"]) == ("clean", "$$(5) {{x}}")
    assert "{{" not in run.data.tags["kfp.run_id"] + run.data.tags["kfp.task_name"]
    assert experiment.tags["mlflow.experimentKind"] == "custom_model_development"


@pytest.mark.parametrize(("component", "mark"), [(collect, "in the function"), (collect_by_helper, "in a helper")])
def test_a_leak_fails_the_step_with_its_line_in_the_users_own_file(component, mark, capsys):
    with pytest.raises(RuntimeError, match="FAILURE"):
        guard(component)(size=2**21)
    assert f"Found at test_guard.py:{line_of(mark)}, held by" in capsys.readouterr().out


@pytest.mark.parametrize("on_leak", ["fail", "warn"])
@pytest.mark.slow
def test_a_component_from_yaml_keeps_its_outputs_and_leaves_its_failure_to_the_gate(project, on_leak, capsys):
    compiler.Compiler().compile(collect, "collect.yaml")
    guarded = guard(components.load_component_from_file("collect.yaml"), defer_failure=True, on_leak=on_leak)
    outputs = guarded(size=2**21, text="a").outputs
    assert (outputs["Output"], outputs["fitguard_verdict"]) == ("aa", "leak")
    assert "Leak: memory grows" in Path(outputs["fitguard_report"].path).read_text()

    @dsl.pipeline
    def pipeline():
        gate(report=guarded(size=2**21).outputs["fitguard_report"])

    capsys.readouterr()
    if on_leak == "warn":
        pipeline()
    else:
        with pytest.raises(RuntimeError, match="gate"):
            pipeline()
    gates_line = [line for line in capsys.readouterr().out.splitlines() if "Fix:" in line][-1]
    assert 'collect():7 is `kept.append(b"x" * size + bytes(1))' in gates_line and "MLflow: http" in gates_line


def test_a_crash_is_never_deferred_and_its_traceback_has_the_users_line_numbers(capsys):
    with pytest.raises(RuntimeError, match="FAILURE"):
        guard(collect, defer_failure=True)(size=2**64)
    assert f"line {line_of('in the function')}, in collect" in capsys.readouterr().out


@pytest.mark.parametrize(("inputs", "fails"), [({"verdict": "clean"}, False), ({"verdict": "leak"}, True), ({}, True)])
def test_the_gate_goes_by_a_verdict_alone_and_never_passes_without_one(inputs, fails):
    try:
        gate.python_func(**inputs)
    except SystemExit:
        assert fails
    else:
        assert not fails
