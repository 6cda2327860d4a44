"""The checkpoints of one fit among the files of the checkpoint folder."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from fitguard.checkpoints.archive import Archive, DamagedError, write_archive
from fitguard.errors import UsageError

Name = TypeVar("Name", str, Path)
Opened = TypeVar("Opened")

KEPT = 3
_OURS = re.compile(r"fitguard-fit(\d+)-epoch(\d+)\.ckpt")


def first_whole(
    newest_first: Sequence[Name], read: Callable[[Name], Opened], notify: Callable[[str], None]
) -> Opened | None:
    for index, path in enumerate(newest_first, 1):
        try:
            return read(path)
        except DamagedError:
            then = "trying the one before" if index < len(newest_first) else "training starts from its beginning"
            notify(f"the checkpoint {path} is damaged: {then}.")
    return None


class FitFolder:
    def __init__(self, folder: Path, fit: int) -> None:
        self._folder = folder
        self._fit = fit
        self.end = folder / f"fitguard-fit{fit:04}-end.ckpt"
        # What is left of `end` once its weights have been dropped.
        self.history = folder / f"fitguard-fit{fit:04}.history"

    def after_epoch(self, epoch: int) -> Path:
        return self._folder / f"fitguard-fit{self._fit:04}-epoch{epoch:06}.ckpt"

    def newest_whole(self, notify: Callable[[str], None]) -> Archive | None:
        own = [path for (fit, _), path in reversed(self._epoch_files()) if fit == self._fit]
        ends = [path for path in (self.end, self.history) if path.exists()]
        return first_whole([*ends, *own], Archive, notify)

    def remove_epochs(self) -> None:
        """Removes what the checkpoint at the fit's end has replaced."""
        for (fit, _), path in self._epoch_files():
            if fit == self._fit:
                path.unlink()

    def drop_weights(self) -> None:
        if self.end.exists():
            state = Archive(self.end).state
            del state["layout"]
            write_archive(self.history, state, {})
            self.end.unlink()

    def prune(self, epoch: int) -> None:
        """Keeps the newest few up to `epoch`. A later one is damaged, and must not push a good one out."""
        earlier = [path for position, path in self._epoch_files() if position <= (self._fit, epoch)]
        for path in earlier[:-KEPT]:
            path.unlink()

    def _epoch_files(self) -> list[tuple[tuple[int, int], Path]]:
        matches = ((_OURS.fullmatch(path.name), path) for path in self._folder.glob("fitguard-fit*"))
        return sorted(((int(match[1]), int(match[2])), path) for match, path in matches if match)


def another_loop(path: str) -> UsageError:
    return UsageError(f"{path} belongs to another model or other arguments. Choose another checkpoint folder.")
