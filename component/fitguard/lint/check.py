"""Applies the rules to a file, and their fixes."""

import gc
import os
import re
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import libcst as cst

from fitguard.journal.observations import Remark
from fitguard.lint.documents import ScriptFile, UnreadableError, check_syntax, open_document
from fitguard.lint.rule import Edit
from fitguard.lint.rules import RULES
from fitguard.lint.script import Script
from fitguard.lint.tree import LINE_END
from fitguard.redaction import redact

_NOQA = re.compile(r"#\s*noqa\b(?:\s*:\s*([\w\-, ]+))?", re.IGNORECASE)
_MOST_PASSES = 10


class Checked(NamedTuple):
    """A file's remarks. With `fix`, only those that remain, with the code before and after and the new content."""

    remarks: list[Remark]
    before: str = ""
    after: str = ""
    content: bytes | None = None


def check_file(path: Path, *, fix: bool = False) -> Checked:
    document = None
    try:
        with _room_for_syntax_trees():
            original = open_document(path)
            document = original
            remarks, fixed = _review(document, str(path), fix)
            for _ in range(_MOST_PASSES):
                if fixed is None:
                    break
                document = type(document)(document.with_code(fixed))
                remarks, fixed = _review(document, str(path), fix)
    except UnreadableError as error:
        cell, line = document.place(error.line) if document else (None, error.line)
        where = {"file": str(path), "cell": cell, "line": line, "column": error.column}
        return Checked([Remark(**where, code="FG001", name="unreadable", message=redact(str(error)))])  # type: ignore[arg-type]
    return Checked(remarks, original.code, document.code, None if document is original else document.content)


def write_atomically(path: Path, content: bytes) -> None:
    target = path.resolve()
    descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
        shutil.copymode(target, draft)
        os.replace(draft, target)
    finally:
        Path(draft).unlink(missing_ok=True)


def _review(document: ScriptFile, file: str, fix: bool) -> tuple[list[Remark], str | None]:
    """Returns a document's remarks, and with `fix` its code after one pass of edits, if there are any."""
    check_syntax(document.code)
    try:
        module = cst.parse_module(document.code)
    except cst.ParserSyntaxError as error:
        raise UnreadableError("libcst cannot parse this syntax.", error.raw_line, error.raw_column + 1) from None
    script = Script(module, Path(file))
    problems = [(rule, problem) for rule in RULES for problem in rule.check(script)]
    if not problems:
        return [], None
    anchors = [found.node.attr if isinstance(found.node, cst.Attribute) else found.node for _, found in problems]
    positions = script.positions(anchors)
    lines = LINE_END.split(document.code)
    remarks: list[Remark] = []
    edits: list[Edit] = []
    for (rule, problem), anchor in zip(problems, anchors, strict=True):
        start = positions[anchor]
        noqa = _NOQA.search(lines[start.line - 1])
        if noqa:
            named = re.split(r"[, ]+", (noqa[1] or rule.code).lower())
            if rule.code.lower() in named or rule.name in named:
                continue
        cell, line = document.place(start.line)
        remarks.append(
            Remark(
                file=file,
                cell=cell,
                line=line,
                column=start.column + 1,
                code=rule.code,
                name=rule.name,
                message=redact(problem.message),
                advice=problem.advice,
                fixable=bool(problem.edits),
            )
        )
        edits += problem.edits
    remarks.sort(key=lambda remark: (remark.cell or 0, remark.line, remark.column))
    return remarks, module.visit(_Editor(edits)).code if fix and edits else None


class _Editor(cst.CSTTransformer):
    """Applies edits to a module."""

    def __init__(self, edits: list[Edit]) -> None:
        self._edits: defaultdict[cst.CSTNode, dict[Any, None]] = defaultdict(dict)
        for node, change in edits:
            self._edits[node][change] = None  # Two problems may ask for the same import.

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        for change in self._edits.get(original_node, ()):
            if isinstance(updated_node, cst.CSTNode):  # Else it waits for the next pass.
                updated_node = change(updated_node)
        return updated_node


@contextmanager
def _room_for_syntax_trees() -> Iterator[None]:
    """Allows deep recursion and pauses the garbage collector, both for libcst's many nested nodes."""
    limit = sys.getrecursionlimit()
    collects = gc.isenabled()
    sys.setrecursionlimit(max(limit, 20_000))
    gc.disable()
    try:
        yield
    except RecursionError:
        raise UnreadableError("The code is too deeply connected to follow. Split it, or leave the file out.") from None
    finally:
        sys.setrecursionlimit(limit)
        if collects:
            gc.enable()
