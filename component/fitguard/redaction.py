"""Keeps credentials out of everything that is printed, stored or uploaded."""

import os
import re
from collections.abc import Sequence

_SECRET_WORD = r"(?:password|passwd|pwd|secret|token|signature|sig|credentials?|(?:api|access|private)[-_]?key)"
# Greedy up to the last "@": people leave that character unescaped in passwords.
_USER_INFO = re.compile(r"(?<=://)[^\s/]*@|(?<=://)[^\s/:@]*:(?!\d+/)[^\s@]*@")
_SECRET_VALUE = re.compile(rf"({_SECRET_WORD}(?:=|[\"']?\]?\s*[=:]\s*[\"']))[^\s&;]+", re.IGNORECASE)
_SECRET_OPTION = re.compile(rf"-[\w-]*{_SECRET_WORD}", re.IGNORECASE)


def redact(text: str) -> str:
    """`text` without the user and password of any URI, or the value of any `password=...` pair."""
    readable = os.fsencode(text).decode(errors="replace")
    return _SECRET_VALUE.sub(r"\1***", _USER_INFO.sub("", readable))


def redact_command(words: Sequence[str]) -> list[str]:
    """A command line, redacted, and without the word that follows an option such as `--token`."""
    return [
        "***" if _SECRET_OPTION.fullmatch(before) else redact(word)
        for before, word in zip(["", *words], words, strict=False)
    ]
