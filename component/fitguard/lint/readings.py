"""Asks of a collection in a linted script what a run would ask: whether the source reads what it holds."""

import ast
from collections.abc import Sequence

import libcst as cst

from fitguard.lint.script import Script
from fitguard.source.parsed import Source
from fitguard.source.uses import Project, Role, bindings_of

_READING = (Role.READS, Role.READS_BEST, Role.LOOKS_UP)


def read_later(script: Script, holders: Sequence[cst.Name | cst.Attribute]) -> set[cst.CSTNode]:
    """Those of these variables and attributes of which the script reads more than the last or a random few items."""
    if not holders:
        return set()
    file = str(script.path)
    code = script.module.code
    source = Source(file, code)
    project = Project({file: code}, set(), lambda *_: source)
    read: set[cst.CSTNode] = set()
    for holder, position in script.positions(holders).items():
        name = holder.attr.value if isinstance(holder, cst.Attribute) else cst.ensure_type(holder, cst.Name).value
        kind = ast.Attribute if isinstance(holder, cst.Attribute) else ast.Name
        twins = [node for node in source.named(name) if node.lineno == position.line and isinstance(node, kind)]
        bindings = [binding for twin in twins for binding in bindings_of(source, twin, 0)]
        if any(use.role in _READING for use in project.uses(bindings)):
            read.add(holder)
    return read
