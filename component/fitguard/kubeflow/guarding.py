"""Wraps the command of any KFP component in fitguard."""

import inspect
import json
import zlib
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from kfp import dsl, kubernetes
from kfp.dsl import base_component, pipeline_channel, pipeline_context, placeholders, structures

from fitguard.errors import UsageError
from fitguard.kubeflow import guard_boot
from fitguard.kubeflow.component_source import embedded_source, origin_of
from fitguard.kubeflow.guard_step import (
    EXECUTOR,
    FAILURE_OUTPUT,
    OPTION_INPUT,
    REPORT_OUTPUT,
    RETRY_OUTPUT,
    STEP_INPUTS,
    VERDICT_OUTPUT,
    Words,
    variable_for,
)
from fitguard.kubeflow.tasks import KFP_NAMES, configure, is_auto
from fitguard.settings.options import checked

_START = (
    "command -v python3 > /dev/null || { echo 'fitguard: add python3 and fitguard to this image.' >&2; exit 2; }"
    '\nexec python3 -c "$0" "$@"'
)
# How KFP's own first command, which installs `packages_to_install`, hands over to the rest.
_HANDS_OVER = '"$0" "$@"'
_RUN_ID_FIELD = "metadata.labels['pipeline/runid']"
_OUTPUTS = {VERDICT_OUTPUT: "String", REPORT_OUTPUT: f"{dsl.HTML.schema_title}@{dsl.HTML.schema_version}"}


def guard(
    component: Any,
    *,
    defer_failure: Any = False,
    install: str = "",
    memory: Any = None,
    mlflow_secret: Any = None,
    **options: Any,
) -> Any:
    """Returns the same component under fitguard, with two more outputs: `fitguard_verdict` and `fitguard_report`.

    Args:
        component: A lightweight Python component, a container component, or one that was loaded from YAML.
        defer_failure: Pass with all outputs after a finished run, and leave its failure to a gate step.
        install: The pip requirement for fitguard, such as a wheel's address. It is installed when the step starts, if
            the image lacks fitguard, and changes none of the image's packages.
        memory: The task's memory request and limit, as a size or a pipeline parameter.
        mlflow_secret: A Kubernetes secret with the keys `username` and `password`, or `token`.
        **options: Those of `fitguard run`, such as `strict=True` or `tags={"team": "vision"}`. Each may be a pipeline
            parameter.

    Example:
        task = guard(train_model, tracking_uri="http://mlflow:5000")(epochs=20)
    """
    if isinstance(component, GuardedComponent):
        raise UsageError(f"guard: {component.name} is guarded already. Give all the options in one call.")
    container = getattr(getattr(getattr(component, "component_spec", None), "implementation", None), "container", None)
    if container is None:
        raise UsageError("guard takes one component, not a task, a pipeline or a function. Write guard(train)(...).")
    if not container.command:
        raise UsageError(f"guard: {component.name} relies on its image's entry point. Give it that as its `command`.")
    if is_auto(memory):
        raise UsageError('guard: memory="auto" takes a step of its own. Give it to add_training(guard(...), ...).')
    if not isinstance(install, str):
        raise UsageError('guard: `install` takes what you would give to pip, such as "fitguard==0.2.0" or an address.')
    if any("{{channel:" in str(value) and not _is_parameter(value) for value in options.values()):
        raise UsageError("guard: a pipeline parameter must be the whole value of an option, and not a part of it.")
    if options.get("trial"):
        raise UsageError(
            "guard: a trial leaves no outputs for later steps. Give `trial` to add_training(guard(...), ...)."
        )
    options = {"tag" if name == "tags" else name: value for name, value in options.items()}
    return GuardedComponent(component, options | {"defer_failure": defer_failure}, install, (memory, mlflow_secret))


class GuardedComponent(base_component.BaseComponent):
    def __init__(self, original: Any, options: dict[str, Any], install: str, resources: tuple[Any, Any]) -> None:
        self._arguments = original, options, install, resources
        self._resources = resources
        passed = KFP_NAMES | {
            name: value for name, value in options.items() if name in STEP_INPUTS or _is_filled_in(value)
        }
        self._passed = {OPTION_INPUT + name: value for name, value in passed.items()}
        constants = {name: value for name, value in options.items() if name not in passed}
        checked(dict.fromkeys(options.keys() - {"defer_failure", *STEP_INPUTS}))
        defers = bool(constants.pop("defer_failure", False))
        spec = original.component_spec
        container = spec.implementation.container
        command = _command(original, checked(constants) | {"defer_failure": defers}, install)
        # Optional, since KFP refuses a parameter that is None for a required input.
        inputs = {
            name: structures.InputSpec(type=getattr(value, "channel_type", "String"), optional=True)
            for name, value in self._passed.items()
        }
        kinds = _OUTPUTS | ({RETRY_OUTPUT: "String", FAILURE_OUTPUT: "Integer"} if "retry_memory" in options else {})
        outputs = {name: structures.OutputSpec(type=kind) for name, kind in kinds.items()}
        implementation = replace(spec.implementation, container=replace(container, command=command))
        all_inputs = (spec.inputs or {}) | inputs
        super().__init__(
            replace(spec, implementation=implementation, inputs=all_inputs, outputs=(spec.outputs or {}) | outputs)
        )

    @property
    def options(self) -> dict[str, Any]:
        return self._arguments[1]

    @property
    def installs_fitguard(self) -> bool:
        return bool(self._arguments[2])

    def with_options(self, **more: Any) -> "GuardedComponent":
        original, options, install, resources = self._arguments
        return GuardedComponent(original, options | more, install, resources)

    def __call__(self, *args: Any, **inputs: Any) -> Any:
        task = super().__call__(*args, **inputs, **self._passed)
        task.__class__ = _GuardedTask
        if pipeline_context.Pipeline.get_default_pipeline():  # Else it has run already.
            configure(task, *self._resources)
            task.set_env_variable(variable_for("kfp_task_name"), task.name)
            kubernetes.use_field_path_as_env(task, variable_for("kfp_run_id"), _RUN_ID_FIELD)
        return task

    def execute(self, **inputs: Any) -> Any:
        return self._arguments[0].execute(**inputs)


class _GuardedTask(dsl.PipelineTask):
    @property
    def output(self) -> Any:
        """The component's own single output, which later steps go on taking by this name."""
        own = [value for name, value in self.outputs.items() if not name.startswith("fitguard_")]
        return own[0] if len(own) == 1 else super().output


def _is_parameter(value: Any) -> bool:
    return isinstance(value, pipeline_channel.PipelineChannel)


def _is_filled_in(value: Any) -> bool:
    """KFP fills in its own placeholders, such as the workspace's path, only in a string input."""
    return _is_parameter(value) or (isinstance(value, str) and "{{$." in value)


def _command(component: Any, options: dict[str, Any], install: str) -> list[Any]:
    container = component.component_spec.implementation.container
    command = list(container.command)
    is_python = any(EXECUTOR in str(word) for word in command[3:])
    installs_first = is_python and command[:2] == ["sh", "-c"] and str(command[2]).rstrip().endswith(_HANDS_OVER)
    first, own = (command[:3], command[3:]) if installs_first else ([], command)
    source = embedded_source(own)
    plan = {
        "name": component.name,
        "options": options,
        "output_types": {name: output.type for name, output in (component.component_spec.outputs or {}).items()},
        "origin": source and origin_of(source, getattr(component, "python_func", None)),
        "checksum": zlib.crc32(str([str(word) for word in (container.image, *own, *(container.args or ()))]).encode()),
    }
    words = Words(
        plan=quote(json.dumps(plan)),
        executor_input=dsl.PIPELINE_TASK_EXECUTOR_INPUT_PLACEHOLDER,
        verdict_file=placeholders.OutputParameterPlaceholder(VERDICT_OUTPUT),
        report_file=placeholders.OutputPathPlaceholder(REPORT_OUTPUT),
        **KFP_NAMES,
    )
    return [*first, "sh", "-c", _START, inspect.getsource(guard_boot), install, *words, *own]
