"""Adds a training step and its gate to a pipeline, with the settings that they need."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from kfp import dsl
from kfp.dsl import pipeline_context

from fitguard.errors import UsageError
from fitguard.kubeflow.components import DEFAULT_IMAGE, choose_memory, gate, train
from fitguard.kubeflow.delivery import deliverable
from fitguard.kubeflow.guard_step import REPORT_OUTPUT
from fitguard.kubeflow.guarding import GuardedComponent, guard
from fitguard.kubeflow.tasks import KFP_NAMES, configure, is_auto
from fitguard.settings.options import parse_limit

# What tells the job, and where its runs are.
_JOB_INPUTS = ("kfp_step", "tracking_uri", "experiment", "run_name", "project")


class _Tasks(NamedTuple):
    train: Any
    gate: Any


class Training(_Tasks):
    """The two tasks. Take outputs from `train`, and run later steps `.after(gate)`."""

    # With `memory="auto"`, the task ahead of them. It is no field, since pipelines unpack the two.
    choose_memory: Any = None


def add_training(
    component: Any = None,
    /,
    *,
    image: str | None = None,
    memory: Any = None,
    max_memory: Any = None,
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
    else:
        component = component if isinstance(component, GuardedComponent) else guard(component)
        job = {"run_name": component.name} | component.options
    chooser = None
    if is_auto(memory):
        chooser = _add_choice(job, max_memory, image or _image_with_fitguard(component))
        configure(chooser, mlflow_secret=mlflow_secret)
        memory = chooser.output
    tasks = _with_train_step(inputs, image) if component is None else _with_component(component, inputs, image)
    tasks.choose_memory = chooser
    configure(tasks.train, memory, mlflow_secret)
    configure(tasks.gate)
    if chooser:
        tasks.train.after(chooser)
    return tasks


def _next_step_name() -> str:
    """A name for the train step that is about to be added, which stays the same from one run to the next."""
    pipeline = pipeline_context.Pipeline.get_default_pipeline()
    if pipeline is None:
        return ""
    number = 1 + sum(task.component_spec.name == train.name for task in pipeline.tasks.values())
    return f"{pipeline.name}/{train.name}" + (f"-{number}" if number > 1 else "")


def _add_choice(job: Mapping[str, Any], max_memory: Any, image: str) -> Any:
    if isinstance(max_memory, (str, int)):
        max_memory = str(parse_limit(max_memory, "max_memory"))
    task = choose_memory(
        max_memory=max_memory, **{name: job[name] for name in _JOB_INPUTS if job.get(name) is not None}
    )
    return task.set_container_image(image)


def _image_with_fitguard(component: GuardedComponent) -> str:
    if component.installs_fitguard:
        raise UsageError('add_training: memory="auto" needs an image that has fitguard. Give one as `image`.')
    return str(component.component_spec.implementation.container.image)


def _with_train_step(inputs: dict[str, Any], image: str | None) -> Training:
    training = train(**{"defer_failure": True, "explicit": sorted(inputs), **KFP_NAMES} | deliverable(inputs))
    gating = gate(exit_code=training.outputs["exit_code"], summary=training.outputs["summary"])
    return Training(*(task.set_container_image(image) for task in (training, gating)))


def _with_component(guarded: GuardedComponent, inputs: dict[str, Any], image: str | None) -> Training:
    training = guarded.deferring()(**inputs)
    # Like any Python component, this one installs kfp into an image that lacks it.
    own_image = training.container_spec.image
    gating = dsl.component(gate.python_func, base_image=image or own_image, install_kfp_package=not image)
    return Training(training, gating(report=training.outputs[REPORT_OUTPUT]))
