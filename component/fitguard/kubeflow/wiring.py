"""Adds a training step and its gate to a pipeline, with the settings that they need."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from kfp import dsl
from kfp.dsl import pipeline_context

from fitguard.errors import UsageError
from fitguard.kubeflow.components import DEFAULT_IMAGE, choose_memory, gate, train
from fitguard.kubeflow.delivery import deliverable
from fitguard.kubeflow.first_try import Handover
from fitguard.kubeflow.guard_step import FAILURE_OUTPUT, REPORT_OUTPUT, RETRY_OUTPUT
from fitguard.kubeflow.guarding import GuardedComponent, guard
from fitguard.kubeflow.small_steps import add_gate, add_last_try, add_listing
from fitguard.kubeflow.tasks import KFP_NAMES, configure, is_auto
from fitguard.settings.options import parse_duration, parse_limit

# What tells the job, and where its runs are.
_JOB_INPUTS = ("kfp_step", "tracking_uri", "experiment", "run_name", "project")


class _Tasks(NamedTuple):
    train: Any
    gate: Any


class Training(_Tasks):
    """The tasks of one training. Take its results from `outputs`, and run later steps `.after(gate)`."""

    # These are no fields, since pipelines unpack the two. Each task is None unless its option was given.
    outputs: Mapping[str, Any]
    choose_memory: Any = None
    trial: Any = None
    second_try: Any = None


def add_training(
    component: Any = None,
    /,
    *,
    image: str | None = None,
    memory: Any = None,
    max_memory: Any = None,
    retry_memory: Any = None,
    trial: Any = None,
    mlflow_secret: Any = None,
    **inputs: Any,
) -> Training:
    """Adds a training step, and a gate that fails on a leak, to the pipeline that is being defined.

    Args:
        component: A component of your own, or what `guard` made of it. Default: the train step.
        image: An image with fitguard in it. Default: FITGUARD_IMAGE, else fitguard:local. Your component keeps its
            own image, and by default the gate runs in that one too.
        memory: The training step's memory request and limit, as a size or a pipeline parameter. With "auto", a small
            step ahead chooses it from the job's runs in MLflow. That task is the result's `choose_memory`.
        max_memory: The most that "auto" gives, and what a job without a history gets.
        retry_memory: After running out of memory, the step is tried once more with the recommended memory, and at
            most this much. That task is the result's `second_try`, and `outputs` are those of the last try.
        trial: A duration such as "5m". A trial of that length runs ahead, and a leak there stops the pipeline. That
            task is the result's `trial`.
        mlflow_secret: A Kubernetes secret with the keys `username` and `password`, or `token`.
        **inputs: The training step's inputs.
    """
    if is_auto(memory) != (max_memory is not None):
        raise UsageError('add_training: memory="auto" and max_memory go together. Give both, or neither.')
    image = image or os.environ.get("FITGUARD_IMAGE")
    if component is None:
        image = image or DEFAULT_IMAGE
        inputs = {"kfp_step": _next_step_name()} | inputs
        job = inputs
        add_step = partial(_add_train_step, inputs, image)
    else:
        component = component if isinstance(component, GuardedComponent) else guard(component)
        job = {"run_name": component.name} | component.options
        add_step = partial(_add_component, component, inputs)
    chooser = None
    if is_auto(memory):
        chooser = _add_choice(job, max_memory, image or _image_with_fitguard(component))
        configure(chooser, mlflow_secret=mlflow_secret)
        memory = chooser.output
    trying = add_step(trial=_checked(trial, parse_duration, "trial"), defer_failure=False) if trial else None
    most = {"retry_memory": _checked(retry_memory, parse_limit, "retry_memory")} if retry_memory else {}
    first = add_step(**most)
    for task in filter(None, (trying, first)):
        configure(task, memory, mlflow_secret)
        task.after(*filter(None, [chooser, trying if task is first else None]))
    small_image = image or first.container_spec.image
    second, outputs = None, dict(first.outputs)
    if retry_memory:
        second, outputs = _add_second_try(first, add_step, mlflow_secret, small_image)
    if component is None:
        gating = gate(exit_code=outputs["exit_code"], summary=outputs["summary"]).set_container_image(image)
    else:
        gating = add_gate(outputs[REPORT_OUTPUT], small_image)
    configure(gating)
    tasks = Training(first, gating)
    tasks.outputs = outputs
    tasks.choose_memory = chooser
    tasks.trial = trying
    tasks.second_try = second
    return tasks


def _checked(value: Any, parse: Callable[[str, str], object], name: str) -> Any:
    """A constant is refused now rather than in the night. A pipeline's parameter cannot be."""
    if not isinstance(value, (str, int, float)):
        return value
    parse(str(value), name)
    return str(value)


def _add_train_step(inputs: dict[str, Any], image: str, **more: Any) -> Any:
    explicit = sorted({*inputs, "chosen_limit"})
    inputs = {"chosen_limit" if name == "memory_limit" else name: value for name, value in inputs.items()}
    task = train(**{"defer_failure": True, "explicit": explicit, **KFP_NAMES} | deliverable(inputs) | more)
    return task.set_container_image(image)


def _add_component(guarded: GuardedComponent, inputs: dict[str, Any], **more: Any) -> Any:
    return guarded.with_options(**{"defer_failure": True} | more)(**inputs)


def _add_second_try(
    first: Any, add_step: Callable[..., Any], mlflow_secret: Any, image: str
) -> tuple[Any, dict[str, Any]]:
    """Returns its task, and the outputs of whichever try comes last."""
    size, failure = (RETRY_OUTPUT, FAILURE_OUTPUT) if RETRY_OUTPUT in first.outputs else Handover._fields
    memory = first.outputs[size]
    first.set_retry(1)
    with dsl.If(memory != "", name="out-of-memory"):
        # Under the first try's name, it finds that one's checkpoints.
        second = add_step(second_try=memory, kfp_task_name=first.name)
        configure(second, memory, mlflow_secret)
        of_second = add_listing(second.outputs, failure, image)
    with dsl.Else(name="no-second-try"):
        of_first = add_listing(first.outputs, failure, image)
    last = add_last_try(dsl.OneOf(of_second.output, of_first.output), second.outputs, image)
    for task in (of_second, of_first, last):
        configure(task)
    return second, dict(last.outputs)


def _next_step_name() -> str:
    """A name for the train step that is about to be added, which stays the same from one run to the next."""
    pipeline = pipeline_context.Pipeline.get_default_pipeline()
    if pipeline is None:
        return ""
    names = {
        task.inputs.get("kfp_step", task.name)
        for task in pipeline.tasks.values()
        if task.component_spec.name == train.name
    }
    number = 1 + len(names)
    return f"{pipeline.name}/{train.name}" + (f"-{number}" if number > 1 else "")


def _add_choice(job: Mapping[str, Any], max_memory: Any, image: str) -> Any:
    if isinstance(max_memory, (str, int)):
        max_memory = str(parse_limit(max_memory, "max_memory"))
    task = choose_memory(
        max_memory=max_memory,
        kfp_run_id=KFP_NAMES["kfp_run_id"],
        **{name: job[name] for name in _JOB_INPUTS if job.get(name) is not None},
    )
    return task.set_container_image(image)


def _image_with_fitguard(component: GuardedComponent) -> str:
    if component.installs_fitguard:
        raise UsageError('add_training: memory="auto" needs an image that has fitguard. Give one as `image`.')
    return str(component.component_spec.implementation.container.image)
