"""The state of the repository that the script lies in."""

import subprocess
from pathlib import Path

from fitguard.journal.records import Checkout

_SECONDS = 5


def checkout_at(folder: Path) -> Checkout | None:
    """None outside a repository, and where git is not installed."""
    command = ["git", "-C", str(folder), "rev-parse", "HEAD", "--abbrev-ref", "HEAD"]
    try:
        answer = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    commit, branch = answer.stdout.decode(errors="replace").splitlines()
    return Checkout(commit=commit, branch=None if branch == "HEAD" else branch)
