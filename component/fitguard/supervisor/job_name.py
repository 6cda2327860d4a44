"""Finds the word of a command that says what it does, past the launchers and their options."""

import os
import re
import shlex
from collections.abc import Sequence

_SHELL = re.compile(r"(ba|da|z)?sh")
_LAUNCHER = re.compile(
    r"python[\d.]*|env|nohup|nice|time|timeout|exec|uv|poetry|pdm|pipenv|hatch|pixi|conda|mamba|micromamba"
    r"|torchrun|accelerate|deepspeed|horovodrun|mpirun|mpiexec|srun|papermill"
    r"|torch\.distributed\.(run|launch)|accelerate\.commands\.launch"
)
# Subcommands, assignments and the durations of `timeout`.
_SAYS_NOTHING = re.compile(r"run|launch|\w+=.*|[\d.]+[smh]?", re.DOTALL)
_NAME = re.compile(r"[^\s;|&<>$(){}]{1,200}")
_CODE = (".py", ".ipynb", ".sh")
# Of the launchers' options, those that are known to take no value.
_SWITCH = re.compile(r"-[bBdEiIOPqsSuvxe]+|--(no[-_].*|standalone|module|frozen|locked|isolated|multi_gpu|cpu)?|.*=.*")


def name_in(command: Sequence[str]) -> str:
    """`train.py` for `torchrun --nproc-per-node 2 train.py`. Empty if no word will do."""
    is_shell = False
    # A word after an option is taken for its value, unless nothing better follows.
    maybe = ""
    for before, word in zip(["", *command], command, strict=False):
        program = os.path.basename(word)
        if is_shell and re.fullmatch(r"-\w*c", before):
            return _name_in_text(word)
        is_shell |= bool(_SHELL.fullmatch(program))
        if word.startswith("-") or _SAYS_NOTHING.fullmatch(word) or not _NAME.fullmatch(word):
            continue
        if not word.endswith(_CODE) and (_SHELL.fullmatch(program) or _LAUNCHER.fullmatch(program)):
            continue
        if word.endswith(_CODE) or before == "-m" or not before.startswith("-") or _SWITCH.fullmatch(before):
            return word
        maybe = word
    return maybe


def _name_in_text(text: str) -> str:
    """That of the first of a shell's commands which runs code, else that of the last."""
    try:
        names = [name_in(shlex.split(command)) for command in re.split(r"&&|\|\||[;|\n]", text)]
    except ValueError:
        return ""
    return next((name for name in names if name.endswith(_CODE)), names[-1])
