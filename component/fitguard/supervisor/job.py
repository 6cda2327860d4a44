"""What to run."""

import os
import sys
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import Any

from fitguard.supervisor.job_name import name_in

_MOST_BYTES_CHECKED = 2**20


class Kind(Enum):
    SCRIPT = auto()
    MODULE = auto()
    # Any command, which may start Pythons of its own.
    PROGRAM = auto()


@dataclass(frozen=True, kw_only=True)
class Job:
    """A script, module or program to run, with its arguments and surroundings."""

    target: str
    arguments: Sequence[str] = ()
    kind: Kind = Kind.SCRIPT
    directory: Path = field(default_factory=Path.cwd)
    variables: Mapping[str, str] = field(default_factory=dict)
    # What the reports call it, if not by its command.
    title: str | None = None
    # The arguments as the user wrote them, if paths that change from retry to retry have been filled in since.
    written_arguments: Sequence[str] | None = None
    # A folder that is removed when the job ends, so that no message should point into it.
    scratch: Path | None = None
    # Where a step hands on the journal that it has kept in that folder.
    journal_address: str | None = None
    # The names that the user knows generated files by.
    shown_as: Mapping[str, str] = field(default_factory=dict)
    # What the project's file says about the verdict.
    project_options: Mapping[str, Any] = field(default_factory=dict)

    def outlives(self, path: Path) -> bool:
        return self.scratch is None or not path.resolve().is_relative_to(self.scratch.resolve())

    @property
    def command(self) -> list[str]:
        """The words as the user typed them."""
        return [*(["-m"] if self.kind is Kind.MODULE else []), self.target, *self.arguments]

    @property
    def argv(self) -> list[str]:
        # `env` starts a program as a shell would, with the same messages and exit codes when it cannot.
        return ["/usr/bin/env", "--", *self.command] if self.kind is Kind.PROGRAM else [sys.executable, *self.command]

    @property
    def name(self) -> str:
        """The word that says what it does: `run.sh` in `bash run.sh`."""
        if self.title:
            return self.title
        return self.target if self.kind is Kind.SCRIPT else name_in(self.command) or self.target

    @property
    def identity(self) -> int:
        """A checksum of the command, the same for every attempt at one run."""
        arguments = self.arguments if self.written_arguments is None else self.written_arguments
        return zlib.crc32(os.fsencode("\0".join([os.path.basename(self.target), *arguments])))

    @property
    def file(self) -> str:
        if self.kind is Kind.MODULE and (self.title or self.name == self.target):
            return f"{self.target.replace('.', os.sep)}.py"
        return self.target if self.kind is Kind.SCRIPT or self.title else self.name

    @property
    def project(self) -> Path:
        """The folder of the code, wherever the command is given from."""
        path = self.directory / self.file
        is_beside_file = self.kind is Kind.SCRIPT or (self.kind is Kind.PROGRAM and path.suffix == ".py")
        return Path(os.path.realpath(path.parent if is_beside_file else self.directory))

    @property
    def script_checksum(self) -> int:
        path = self.directory / self.file
        if not os.path.isfile(path) or not os.access(path, os.R_OK):
            return 0
        with path.open("rb") as file:
            content = file.read(_MOST_BYTES_CHECKED if self.kind is Kind.PROGRAM else -1)
        return zlib.crc32(b"\n".join(content.splitlines()))
