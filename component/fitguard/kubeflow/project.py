"""Turns the ways in which code reaches a step into a writable project, an entry point and its packages."""

import os
import shutil
import tarfile
import zipfile
from pathlib import Path
from typing import NamedTuple

from fitguard.errors import UsageError
from fitguard.kubeflow.guard_boot import install_beside
from fitguard.redaction import redact
from fitguard.sizes import GIB, format_size
from fitguard.supervisor.job import Kind

_MOST_BYTES = GIB
_MOST_FILES = 50_000


class Entry(NamedTuple):
    """The project's folder, and the script, module or program to run there."""

    root: Path
    target: str
    kind: Kind


def prepare_project(
    *, source: str, project: str, code: str, script: str, module: str, scratch: Path, program: str = ""
) -> Entry:
    origins = [name for name, value in (("source", source), ("project", project), ("code", code)) if value]
    entries = [name for name, value in (("script", script), ("module", module), ("command", program)) if value]
    if len(origins) > 1 or len(entries) > 1 or (source and entries):
        given = origins + entries
        raise UsageError(
            f"the entry point is ambiguous: {' and '.join(given)} are set. "
            "Give `source` alone, or one of `script`, `module` and `command` with at most one of `project` and `code`."
        )
    if not (origins or entries):
        raise UsageError("there is no code to run. Set `source`, `script`, `module`, `command`, `project` or `code`.")

    root = scratch / "project"
    if source:
        root.mkdir()
        (root / "train.py").write_bytes(source.encode())
    elif code:
        _unpack(Path(code), root)
    else:
        folder = Path(project) if project else Path(script).parent if os.path.isabs(script) else Path.cwd()
        if not folder.is_dir():
            raise UsageError(f"there is no folder {str(folder)!r}. Check the path, and that its volume is mounted.")
        if script and Path(script).is_relative_to(folder):
            script = str(Path(script).relative_to(folder))
        root = folder.absolute() if os.access(folder, os.W_OK) else _copy(folder, root)
    kind = Kind.PROGRAM if program else Kind.MODULE if module else Kind.SCRIPT
    return Entry(root, program or script or module or _only_script(root), kind)


def _only_script(root: Path) -> str:
    scripts = sorted(path.name for path in root.glob("*.py"))
    if len(scripts) != 1:
        found = ", ".join(scripts[:10]) or "no script at its top"
        raise UsageError(f"the entry point is ambiguous: the project has {found}. Name it in `script` or `module`.")
    return scripts[0]


def _unpack(artifact: Path, root: Path) -> None:
    if artifact.is_dir():
        _copy(artifact, root)
    elif not artifact.exists():
        raise UsageError("the `code` artifact is empty. Make the earlier step write to its path.")
    elif zipfile.is_zipfile(artifact):
        with zipfile.ZipFile(artifact) as zipped:
            _check_size(len(zipped.infolist()), sum(member.file_size for member in zipped.infolist()))
            zipped.extractall(root)
    elif tarfile.is_tarfile(artifact):
        with tarfile.open(artifact) as tar:
            size = 0
            for files, member in enumerate(tar, 1):
                size += member.size
                _check_size(files, size)
            try:
                tar.extractall(root, filter="data")
            except tarfile.TarError as error:
                raise UsageError(f"the `code` archive cannot be unpacked: {error}. Pack plain files only.") from None
    else:
        root.mkdir()
        shutil.copyfile(artifact, root / "train.py")


def _copy(folder: Path, root: Path) -> Path:
    files = 0
    size = 0
    for parent, _, names in os.walk(folder):
        files += len(names)
        size += sum(os.lstat(os.path.join(parent, name)).st_size for name in names)
        _check_size(files, size)
    try:
        shutil.copytree(folder, root, symlinks=True)
    except OSError:
        raise UsageError(f"{folder} cannot be copied to a writable place. Make all of it readable.") from None
    for path in (root, *root.rglob("*")):
        if not path.is_symlink():
            path.chmod(path.stat().st_mode | 0o200)
    return root


def _check_size(files: int, size: int) -> None:
    if files > _MOST_FILES or size > _MOST_BYTES:
        raise UsageError(
            f"the project is too large to copy (over {_MOST_FILES} files or {format_size(_MOST_BYTES)}). "
            "Keep data out of it, or put it on a writable volume."
        )


def install_packages(requirements: list[str], scratch: Path, directory: Path) -> dict[str, str]:
    """Installs the requirements, and returns the variables under which the script finds them."""
    try:
        return install_beside(requirements, str(scratch), str(directory)) if requirements else {}
    except ValueError as error:
        raise UsageError(redact(f"packages: pip cannot install {', '.join(requirements)}: {error}")) from None
