"""What is saved of a model and its callbacks, and how it is put back."""

from collections.abc import Iterable
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from fitguard.errors import UsageError

if TYPE_CHECKING:  # It imports NumPy, which must not come ahead of the script.
    from fitguard.checkpoints.archive import Archive

_CALLBACK_FIELDS = ("wait", "best", "best_epoch", "stopped_epoch", "cooldown_counter")


def model_variables(model: Any) -> list[Any]:
    """The weights, and the seed states of dropout, which are not among the weights."""
    return list(model.variables)


def optimizers_of(model: Any) -> list[Any]:
    """The model's optimizer, and those that a subclass such as a GAN keeps beside it."""
    found = [vars(model).get("optimizer") or getattr(model, "optimizer", None), *vars(model).values()]
    return list({id(value): value for value in found if is_optimizer(value)}.values())


def is_optimizer(value: Any) -> bool:
    return any(base.__name__ in ("BaseOptimizer", "_BaseOptimizer", "OptimizerV2") for base in type(value).__mro__)


def optimizer_variables(optimizer: Any) -> list[Any]:
    variables = optimizer.variables
    return list(variables if isinstance(variables, list) else variables())


def build(optimizer: Any, variables: list[Any]) -> None:
    """Makes the optimizer's variables. The legacy optimizers of Keras 2 have another name for that."""
    (getattr(optimizer, "build", None) or optimizer._create_all_weights)(variables)


def state_of(model: Any) -> tuple[dict[str, Any], dict[str, Iterable[Any]]]:
    """The plain state, and the groups of arrays, which are read only as they are written."""
    variables = model_variables(model)
    places = {id(variable): index for index, variable in enumerate(variables)}
    optimizers = optimizers_of(model)
    trained = [
        [places.get(id(variable)) for variable in getattr(one, "_trainable_variables", ())] for one in optimizers
    ]
    groups = {"model": variables, **{f"optimizer{i}": optimizer_variables(one) for i, one in enumerate(optimizers)}}
    state = {"build": model.get_build_config(), "trained": trained}
    return state, {name: (variable.numpy() for variable in group) for name, group in groups.items()}


def build_model(model: Any, archive: "Archive") -> None:
    if not model.built:
        model.build_from_config(archive.state["build"])


def restore_model(model: Any, archive: "Archive") -> None:
    """Puts the saved variables back. Assigns nothing unless every shape agrees."""
    build_model(model, archive)
    groups = {"model": model_variables(model)}
    _check_shapes(groups, archive)
    for index, (optimizer, places) in enumerate(zip(optimizers_of(model), archive.state["trained"], strict=False)):
        name = f"optimizer{index}"
        if len(optimizer_variables(optimizer)) < len(archive.shapes(name)):
            known = places and None not in places
            strategy = getattr(model, "distribute_strategy", None)
            with strategy.scope() if strategy else nullcontext():
                build(optimizer, [groups["model"][place] for place in places] if known else model.trainable_variables)
        groups[name] = optimizer_variables(optimizer)
    _check_shapes(groups, archive)
    for name, variables in groups.items():
        for variable, value in zip(variables, archive.arrays(name), strict=True):
            variable.assign(value)


def _check_shapes(groups: dict[str, list[Any]], archive: "Archive") -> None:
    if any(
        [tuple(variable.shape) for variable in variables] != archive.shapes(name) for name, variables in groups.items()
    ):
        raise another_model(archive)


def another_model(archive: "Archive") -> UsageError:
    return UsageError(f"{archive.path} belongs to another model or other arguments. Choose another --checkpoint-dir.")


def is_keras_own(callback: Any) -> bool:
    return type(callback).__module__.startswith(("keras.", "tf_keras.")) and "Lambda" not in type(callback).__name__


def state_of_callbacks(callbacks: list[Any]) -> tuple[list[dict[str, Any]], dict[str, Iterable[Any]]]:
    fields = [
        {name: vars(callback)[name] for name in _CALLBACK_FIELDS if name in vars(callback)} for callback in callbacks
    ]
    return fields, {f"best{i}": vars(callback).get("best_weights") or () for i, callback in enumerate(callbacks)}


def restore_callbacks(callbacks: list[Any], archive: "Archive") -> None:
    """Puts their state back. Call it after their `on_train_begin`, which resets them."""
    for index, (callback, fields) in enumerate(zip(callbacks, archive.state["callbacks"], strict=True)):
        vars(callback).update(fields)
        if archive.shapes(f"best{index}"):
            callback.best_weights = list(archive.arrays(f"best{index}"))
