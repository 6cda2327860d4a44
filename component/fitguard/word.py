"""The base of the enums that are stored and shown as text."""

from enum import Enum


class Word(str, Enum):
    """An enum that prints as its value, like the `StrEnum` of Python 3.11."""

    __str__ = str.__str__
    __format__ = str.__format__  # type: ignore[assignment]
