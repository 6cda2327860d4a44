"""Tells whether the source takes only a few numbers from each item of a collection."""

import ast
from collections.abc import Sequence

from fitguard.source.parsed import Source, last_name
from fitguard.source.uses import Use

_REDUCTIONS = {"mean", "sum", "max", "min", "std", "var", "median", "norm", "len", "shape", "size", "nbytes"}
_REDUCTIONS |= {f"reduce_{name}" for name in _REDUCTIONS}


def only_reduces(reads: Sequence[Use]) -> bool:
    return bool(reads) and all(map(_reduces_each, reads))


def _reduces_each(use: Use) -> bool:
    loop = use.source.parent(use.node)
    if not isinstance(loop, (ast.For, ast.comprehension)) or not isinstance(loop.target, ast.Name):
        return False
    body = loop if isinstance(loop, ast.For) else use.source.parent(loop) or loop
    names = (node for node in ast.walk(body) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load))
    return all(_is_reduced(use.source, node) for node in names if node.id == loop.target.id)


def _is_reduced(source: Source, item: ast.Name) -> bool:
    """As in `item.mean()` and `np.mean(item)`. Along an axis, the result could be large."""
    parent = source.parent(item)
    if isinstance(parent, ast.Attribute):
        call = source.parent(parent)
        has_axis = isinstance(call, ast.Call) and call.func is parent and (call.args or call.keywords)
        return parent.attr in _REDUCTIONS and not has_axis
    is_only_argument = isinstance(parent, ast.Call) and parent.args == [item] and not parent.keywords
    return is_only_argument and last_name(getattr(parent, "func", None)) in _REDUCTIONS
