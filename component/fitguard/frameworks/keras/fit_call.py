"""The arguments of one call of `fit`, by name, however they were passed."""

from typing import Any

# The same in Keras 2 and 3.
_POSITIONS = {
    "x": 0,
    "y": 1,
    "batch_size": 2,
    "epochs": 3,
    "callbacks": 5,
    "validation_data": 7,
    "shuffle": 8,
    "sample_weight": 10,
    "initial_epoch": 11,
    "steps_per_epoch": 12,
}


class FitCall:
    def __init__(self, model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.model = model
        self.args = list(args)
        self.kwargs = dict(kwargs)

    def get(self, name: str, default: Any = None) -> Any:
        position = _POSITIONS[name]
        return self.args[position] if position < len(self.args) else self.kwargs.get(name, default)

    def set(self, name: str, value: Any) -> None:
        position = _POSITIONS[name]
        if position < len(self.args):
            self.args[position] = value
        else:
            self.kwargs[name] = value
