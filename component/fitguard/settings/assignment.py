"""What the supervisor tells the job's processes."""

import json
import os

import msgspec

from fitguard.settings.settings import Settings

WATCH_VARIABLE = "_FITGUARD_WATCH"


class Assignment(msgspec.Struct, frozen=True, kw_only=True):
    """What the supervisor tells the script's processes, as JSON in `WATCH_VARIABLE`."""

    journal: str
    settings: Settings
    supervisor: int
    # A checksum of the command, which checkpoints carry.
    identity: int
    checkpoint_dir: str | None
    # Whether an earlier process of the script has run.
    resumes: bool
    # In a distributed job: "chief", "worker", "ps" or "evaluator".
    role: str | None
    # The folder of the script's code.
    project: str = ""
    # When this attempt began.
    started: float = 0.0
    # A file that exists once the supervisor has been interrupted.
    interrupt_flag: str = ""
    verbose: bool = False
    # The user's own memory limit. The one in `settings` may be the container's, which can change.
    chosen_limit: int | None = None
    # The names that the user knows generated files by.
    shown_as: dict[str, str] = {}


def read_assignment() -> Assignment | None:
    """What the supervisor asks of this process. None outside `fitguard run`."""
    text = os.environ.get(WATCH_VARIABLE)
    return msgspec.convert(json.loads(text), Assignment) if text else None  # A path may not be UTF-8.
