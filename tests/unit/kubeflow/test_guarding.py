"""What `guard` compiles to."""

import inspect
import re

import pytest
import yaml
from kfp import compiler, dsl

from fitguard.errors import UsageError
from fitguard.kubeflow import add_training, guard, guard_boot
from fitguard.kubeflow.component_source import Origin, laid_out


@dsl.component(base_image="team/train:1", packages_to_install=["fitguard"])
def fit(rate: float, data: dsl.Input[dsl.Dataset] = None) -> float:
    return rate


@dsl.container_component
def launch(model: dsl.Output[dsl.Model]):
    return dsl.ContainerSpec("team/train:1", ["sh", "-c", 'cd /app && "$0" "$@"', "./run.sh"], [model.path])


@dsl.container_component
def by_entry_point():
    return dsl.ContainerSpec("team/train:1")


@dsl.pipeline
def inner():
    fit(rate=1.0)


@pytest.mark.parametrize("component", [fit, launch])
def test_it_is_the_same_component_with_two_more_outputs(component):
    before = component.component_spec
    command = list(before.implementation.container.command)
    after = guard(component, strict=True).component_spec
    theirs = {name: spec for name, spec in after.inputs.items() if not name.startswith("fitguard_")}
    assert (after.name, theirs) == (before.name, before.inputs or {})
    assert all(spec.optional for name, spec in after.inputs.items() if name not in theirs)
    assert list(after.outputs) == [*before.outputs, "fitguard_verdict", "fitguard_report"]
    wrapped = after.implementation.container
    assert (wrapped.image, wrapped.args) == ("team/train:1", before.implementation.container.args)
    assert before.implementation.container.command == command
    # The packages are installed first, since fitguard may be one of them.
    first = 3 if component is fit else 0
    assert wrapped.command[:first] + wrapped.command[first - len(command) :] == command


def test_the_helpers_of_add_training_apply(tmp_path):
    @dsl.pipeline
    def pipeline():
        guard(fit, memory="2 GiB", mlflow_secret="login")(rate=1.0)
        add_training(launch, memory="2 GiB", mlflow_secret="login")

    compiler.Compiler().compile(pipeline, str(tmp_path / "pipeline.yaml"))
    spec, platform = yaml.safe_load_all((tmp_path / "pipeline.yaml").read_text())
    executors = spec["deploymentSpec"]["executors"]
    assert not any(task["cachingOptions"] for task in spec["root"]["dag"]["tasks"].values())
    assert executors["exec-gate"]["container"]["image"] == "team/train:1"
    for name in ("exec-fit", "exec-launch"):
        assert executors[name]["container"]["resources"]["resourceMemoryLimit"] == "2097152Ki"
        assert dsl.PIPELINE_JOB_ID_PLACEHOLDER in executors[name]["container"]["command"]
        assert platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"][name]["secretAsEnv"]


@pytest.mark.parametrize(
    ("component", "options", "message"),
    [
        (fit, {"tolerence": "1MiB"}, "Did you mean 'tolerance'"),
        (fit, {"on_leak": "wran"}, "Did you mean 'warn'"),
        (fit, {"install": True}, "what you would give to pip"),
        (fit, {"experiment": f"a-{dsl.pipeline_channel.PipelineParameterChannel('b', 'String')}"}, "whole value"),
        (guard(fit), {}, "guarded already"),
        (fit.python_func, {}, "takes one component"),
        (inner, {}, "takes one component"),
        (by_entry_point, {}, "entry point"),
    ],
)
def test_a_mistake_is_refused_when_the_pipeline_is_written(component, options, message):
    with pytest.raises(UsageError, match=message):
        guard(component, **options)


def test_the_text_that_starts_the_step_has_nothing_that_a_backend_rewrites():
    assert not re.search(r"\$|\{\{|python3", inspect.getsource(guard_boot))


@pytest.mark.parametrize(
    ("source", "lines"),
    [
        ("import a\nb = 1\ndef f():\n    pass\n", {"f": 9}),
        ("import a\ndef g():\n    pass\ndef f():\n    pass\n", {"f": 9}),
        ("import a\ndef g():\n    pass\ndef f():\n    pass\n", {"f": 9, "g": 8}),
    ],
)
def test_a_module_that_cannot_get_the_users_numbers_is_left_alone_and_does_not_take_their_name(source, lines):
    assert laid_out(source, Origin("steps.py", lines)) == (source, "f()")
