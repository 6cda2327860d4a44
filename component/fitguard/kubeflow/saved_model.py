"""Hands on what the script has saved at `model_path`."""

import shutil
from pathlib import Path

from fitguard.errors import UsageError
from fitguard.journal import JOURNAL_NAME
from fitguard.supervisor.folders import RUNS_FOLDER


class SavedModel:
    """The files at a path. Make it before the script starts, so that older files are not taken for its work."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._before = self._files()

    def copy_to(self, artifact: Path, resumed_since: float | None) -> None:
        """Copies the model. In a retry, `resumed_since` is when the first attempt began, which may have saved it."""
        files = self._files()
        if not files:
            raise UsageError(f"model_path: the script saved nothing at {self._path}. Give the path that it saves to.")
        written = files.items() - self._before.items()
        written_earlier = resumed_since and any(path.stat().st_mtime >= resumed_since for path in files)
        if not written and not written_earlier:
            raise UsageError(
                f"model_path: the script saved nothing at {self._path}: what is there is older than this run. "
                "Give the path that it saves to."
            )
        artifact.mkdir(parents=True, exist_ok=True)
        if self._path.is_file():
            shutil.copyfile(self._path, artifact / self._path.name)
        elif not self._path.samefile(artifact):
            shutil.copytree(self._path, artifact, dirs_exist_ok=True)

    def _files(self) -> dict[Path, tuple[int, int, int]]:
        """The files that are neither empty nor ours, with the facts that writing one changes."""
        files = {}
        for path in (self._path, *self._path.rglob("*")):
            is_ours = {RUNS_FOLDER, JOURNAL_NAME, "__pycache__"} & set(path.relative_to(self._path).parts)
            if path.is_file() and not is_ours and path.stat().st_size:
                facts = path.stat()
                files[path] = (facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns)
        return files
