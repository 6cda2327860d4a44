"""Tells which fields of a collection's items the script reads."""

import ast
from collections.abc import Sequence

from fitguard.source.parsed import last_name
from fitguard.source.uses import Role, Use


def leaves_unread(uses: Sequence[Use], field: str) -> bool:
    """Whether every read is a loop that takes other fields of each item than this key, attribute or position."""
    reads = [use for use in uses if use.role is Role.READS]
    return bool(reads) and not any(_may_read(use, field) for use in reads)


def _may_read(use: Use, field: str) -> bool:
    loop = use.source.parent(use.node)
    if not isinstance(loop, (ast.For, ast.comprehension)):
        return True
    body = loop if isinstance(loop, ast.For) else use.source.parent(loop) or loop
    loaded = [node for node in ast.walk(body) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)]
    if isinstance(loop.target, ast.Tuple):
        names = {str(position): last_name(part) for position, part in enumerate(loop.target.elts)}
        return not all(names.values()) or field not in names or any(node.id == names[field] for node in loaded)
    taken = (_field_taken(use.source.parent(node)) for node in loaded if node.id == last_name(loop.target))
    return any(name in (None, field) for name in taken) or _calls_a_method(use, loaded, last_name(loop.target))


def _field_taken(node: ast.AST | None) -> str | None:
    match node:
        case ast.Subscript(slice=ast.Constant(value=key)):
            return str(key)
        case ast.Attribute(attr=name):
            return name
    return None


def _calls_a_method(use: Use, loaded: Sequence[ast.Name], item: str) -> bool:
    members = {use.source.parent(node) for node in loaded if node.id == item}
    return any(call.func in members for call in use.source.calls)
