"""The checkpoints of a custom loop, in TensorFlow's own format."""

from pathlib import Path
from typing import Any

import tensorflow as tf

from fitguard.checkpoints.archive import FORMAT, DamagedError
from fitguard.checkpoints.folder import KEPT, another_loop
from fitguard.errors import UsageError

_VALUE = "{}/.ATTRIBUTES/VARIABLE_VALUE"


class TensorFlowLoopStore:
    def __init__(self, folder: Path, variables: list[Any], identity: int) -> None:
        self._variables = [value if isinstance(value, tf.Variable) else value.value for value in variables]
        self._identity = identity
        # The format, the command's identity, the step and the epochs done.
        self._facts = tf.Variable([0] * 4, dtype=tf.int64, trainable=False)
        self._checkpoint = tf.train.Checkpoint(variables=self._variables, facts=self._facts)
        self._manager = tf.train.CheckpointManager(self._checkpoint, folder, KEPT)

    def newest_first(self) -> list[str]:
        return list(self._manager.checkpoints[::-1])

    def save(self, step: int, epochs_done: int) -> None:
        self._facts.assign([FORMAT, self._identity, step, epochs_done])
        self._manager.save(checkpoint_number=step)

    def restore(self, path: str) -> tuple[int, int]:
        self._checkpoint.restore(path).assert_existing_objects_matched()
        _, _, step, epochs_done = map(int, self._facts.numpy())
        return step, epochs_done

    def verified(self, path: str) -> str:
        """Reads every tensor, and so checks its checksum, before any variable is touched."""
        try:
            reader = tf.train.load_checkpoint(path)
            shapes = reader.get_variable_to_shape_map()
            for name in shapes:
                reader.get_tensor(name)
            version, identity, *_ = reader.get_tensor(_VALUE.format("facts"))
        except (tf.errors.OpError, IndexError, RuntimeError) as error:
            raise DamagedError from error
        if version > FORMAT:
            raise UsageError(f"{path} has checkpoint format {version}, from a newer fitguard. Upgrade.")
        saved = {name: shape for name, shape in shapes.items() if name.startswith("variables/")}
        ours = {_VALUE.format(f"variables/{i}"): value.shape.as_list() for i, value in enumerate(self._variables)}
        if saved != ours or (identity and self._identity and identity != self._identity):
            raise another_loop(path)
        return path
