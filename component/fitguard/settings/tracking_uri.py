"""Spells the URI of an MLflow store for opening and for storing, whatever characters its path has."""

import os
import re
from functools import cache
from importlib import metadata
from urllib.parse import unquote

from fitguard.redaction import redact

SQLITE = "sqlite:///"
NOT_UTF8 = re.compile("[\udc80-\udcff]")


def path_in(uri: str) -> str:
    path = uri.removeprefix(SQLITE).partition("?")[0]
    return unquote(path, errors="surrogateescape") if "%" in path and _escapes_are_read() else path


def uri_of(path: str | os.PathLike[str]) -> str:
    """Returns a file's URI, absolute where it can be, since the working directory may change."""
    path = os.path.abspath(path)
    if ("%" in path or "?" in path) and _escapes_are_read():
        return SQLITE + path.replace("%", "%25").replace("?", "%3F")
    return SQLITE + (os.path.relpath(path) if "?" in path else path)


def absolute_uri(uri: str) -> str:
    """Returns a URI that stays right when the working directory changes."""
    _, mark, query = uri.partition("?")
    return uri_of(path_in(uri)) + mark + query if uri.startswith(SQLITE) else uri


def openable(uri: str) -> str:
    """Returns a URI that SQLAlchemy can open: a folder whose name is not UTF-8 is reached through a descriptor."""
    if not uri.startswith(SQLITE) or not NOT_UTF8.search(path_in(uri)):
        return uri
    folder, name = os.path.split(path_in(uri))
    _, mark, query = uri.partition("?")
    return uri_of(f"/proc/self/fd/{_descriptor(folder)}/{name}") + mark + query


def stored_uri(uri: str) -> str:
    """Returns the URI without credentials, and with an escape for each byte that is not UTF-8."""
    return redact(NOT_UTF8.sub(lambda byte: f"%{os.fsencode(byte[0])[0]:X}", uri)).rstrip("/")


@cache
def _descriptor(folder: str) -> int:
    return os.open(folder, os.O_RDONLY)


@cache
def _escapes_are_read() -> bool:
    """Whether SQLAlchemy decodes the path of a URI, as it does from version 2.1 on."""
    versions = [package.version for package in metadata.distributions(name="sqlalchemy")]
    return not versions or [int(part) for part in versions[0].split(".")[:2]] >= [2, 1]
