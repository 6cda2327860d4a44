"""The command `fitguard check`."""

import difflib
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from fitguard.cli.options import Json
from fitguard.errors import EXIT_FAILED, UsageError

_SUFFIXES = (".py", ".ipynb")


def check(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Scripts, notebooks, or folders of them.")],
    fix: Annotated[bool, typer.Option("--fix", help="Apply the fixes that are safe.")] = False,
    diff: Annotated[bool, typer.Option("--diff", help="Show those fixes, and change nothing.")] = False,
    json: Json = False,
) -> None:
    """Review scripts and notebooks for leaks, without running them."""
    import msgspec

    from fitguard.lint.check import check_file, write_atomically

    if diff and (fix or json):
        raise UsageError("--diff prints only the changes. Give it without --fix and --json.")
    for path in paths:
        if not os.path.exists(path):
            raise UsageError(f"there is no {str(path)!r}. Check the path.")
    remarks = []
    failed = False
    for path in dict.fromkeys(_files(paths)):
        checked = check_file(path, fix=fix or diff)
        if checked.content is not None and diff:
            before = checked.before.splitlines(keepends=True)
            after = checked.after.splitlines(keepends=True)
            sys.stdout.writelines(difflib.unified_diff(before, after, str(path), str(path)))
            failed = True
        elif checked.content is not None:
            try:
                write_atomically(path, checked.content)
                print(f"Fixed {path}", file=sys.stderr)
            except OSError as error:
                print(f"Cannot write {path}: {error.strerror}. It is unchanged.", file=sys.stderr)
                checked = check_file(path)
        remarks += checked.remarks
    if json:
        print(msgspec.json.format(msgspec.json.encode(remarks)).decode())
    else:
        for remark in remarks:
            print(remark, file=sys.stderr if diff else sys.stdout)
    raise typer.Exit(EXIT_FAILED if failed or any(not remark.advice for remark in remarks) else 0)


def _files(paths: list[Path]) -> Iterator[Path]:
    """Yields the given files, and the code in the given folders outside hidden folders and virtual environments."""
    for path in paths:
        if not path.is_dir():
            yield path
        for folder, inner, names in os.walk(path):
            inner[:] = sorted(
                name for name in inner if name[0] != "." and not Path(folder, name, "pyvenv.cfg").exists()
            )
            yield from (Path(folder, name) for name in sorted(names) if name.lower().endswith(_SUFFIXES))
