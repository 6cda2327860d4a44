"""Learns which Pythons a command has started, and whether they could be watched.

One that cannot import fitguard cannot write to the journal either, so `sitecustomize` writes plain lines beside it.
"""

from contextlib import suppress
from pathlib import Path

from fitguard.journal.records import Pythons
from fitguard.redaction import redact


def read_pythons(path: Path) -> Pythons:
    """Each line has an event and an executable."""
    lines: set[str] = set()
    with suppress(OSError), path.open(errors="replace") as file:
        lines = set(file)
    events = [redact(line.rstrip("\n")).partition(" ")[::2] for line in sorted(lines)]
    return Pythons(
        started=bool(events),
        unwatched=[executable for event, executable in events if event == "lacking"],
        unwatched_training=[executable for event, executable in events if event == "training"],
    )
