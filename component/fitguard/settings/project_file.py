"""Reads a team's options from `[tool.fitguard]` in pyproject.toml."""

import os
import sys
from pathlib import Path
from typing import Any

from fitguard.errors import UsageError
from fitguard.log import log
from fitguard.settings.options import checked
from fitguard.settings.settings import names_a_folder
from fitguard.sizes import MIB, format_size

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_LARGEST_FILE = MIB
_PATHS = ("output", "checkpoint_dir")


def project_options(*folders: Path) -> dict[str, Any]:
    """The options of the nearest file that has the table, looking upwards from each folder in turn."""
    for start in (Path(os.path.realpath(folder)) for folder in folders):
        for folder in (start, *start.parents):
            path = folder / "pyproject.toml"
            try:
                table = _table_in(path) if os.path.isfile(path) else None
                if table is not None:
                    options = checked(table)
                    log.debug("%s gives these options: %s", path, ", ".join(options))
                    names = (*_PATHS, "baseline") if names_a_folder(options.get("baseline", "")) else _PATHS
                    paths = {name: os.path.expanduser(options[name]) for name in names if name in options}
                    return options | {name: str(folder / value) for name, value in paths.items()}
            except UsageError as error:
                raise UsageError(f"{path}: {error}") from None
    return {}


def _table_in(path: Path) -> dict[str, Any] | None:
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise UsageError(f"the file is over {format_size(_LARGEST_FILE)}. Make it smaller.")
        content = path.read_bytes()
        # A file that is broken, but says nothing to us, must not stop a run. UTF-16 has a zero beside each letter.
        if b"fitguard" not in content.replace(b"\0", b"").lower():
            return None
        document = tomllib.loads("\n".join(content.decode("utf-8-sig").splitlines()))
    except OSError as error:
        raise UsageError(f"the file cannot be read ({error.strerror}). Check its permissions.") from None
    except UnicodeDecodeError:
        raise UsageError("the file is not UTF-8, as TOML must be. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"the file is not valid TOML: {error}. Correct it; a size needs quotes.") from None
    tables = _ours(document, "tool")
    misplaced = [value for value in _named(document, "fitguard") if isinstance(value, dict)] + _ours(document, "tools")
    if misplaced or len(tables) > 1 or not all(isinstance(table, dict) for table in tables):
        raise UsageError("the options belong in one table, named [tool.fitguard].")
    return tables[0] if tables else None


def _ours(document: dict[str, Any], section: str) -> list[Any]:
    return [table for tools in _named(document, section) for table in _named(tools, "fitguard")]


def _named(table: Any, name: str) -> list[Any]:
    return [value for key, value in table.items() if key.lower() == name] if isinstance(table, dict) else []
