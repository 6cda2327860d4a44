"""The checkpoints of a custom loop, as archives."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from fitguard.checkpoints.archive import Archive, write_archive
from fitguard.checkpoints.folder import KEPT, another_loop
from fitguard.inspection.adapter import Adapter
from fitguard.journal.records import Record, Saved


class LoopStore:
    def __init__(
        self, folder: Path, variables: list[Any], identity: int, framework: Adapter, write: Callable[[Record], None]
    ) -> None:
        self._folder = folder
        self._variables = variables
        self._identity = identity
        self._framework = framework
        self._write = write

    def newest_first(self) -> list[str]:
        return sorted(map(str, self._folder.glob("step*.ckpt")), reverse=True)

    def save(self, step: int, epochs_done: int) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        path = self._folder / f"step{step:012}.ckpt"
        state = {"identity": self._identity, "step": step, "epochs_done": epochs_done}
        values = (variable.numpy() for variable in self._variables)
        write_archive(path, state, {"variables": values, "random": self._framework.random_state()})
        self._write(Saved(mark=path.name))
        # A later one is damaged, and must not push a good one out.
        for old in [name for name in self.newest_first() if name <= str(path)][KEPT:]:
            Path(old).unlink()

    def verified(self, path: str) -> str:
        archive = Archive(Path(path))
        identity = archive.state["identity"]
        is_other_command = identity and self._identity and identity != self._identity
        if is_other_command or archive.shapes("variables") != [tuple(variable.shape) for variable in self._variables]:
            raise another_loop(path)
        return path

    def restore(self, path: str) -> tuple[int, int]:
        """Returns the step, and the epochs done."""
        archive = Archive(Path(path))
        for variable, value in zip(self._variables, archive.arrays("variables"), strict=True):
            variable.assign(value)
        self._framework.set_random_state(list(archive.arrays("random")))
        return archive.state["step"], archive.state["epochs_done"]
