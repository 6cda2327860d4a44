"""Finds the cap that the script's own code puts on a collection, from its source and the live values."""

import ast
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from fitguard.source.parsed import Source, last_name
from fitguard.source.uses import Role, Use

# The live value of an expression, if it is a whole number and can be read without running code.
NumberOf = Callable[[Source, ast.expr], int | None]

_DEEPEST_ASSIGNMENT = 3
_AT_LEAST = (ast.Gt, ast.GtE, ast.Eq)
_BELOW = (ast.Lt, ast.LtE, ast.NotEq)


class Cap(NamedTuple):
    items: int
    use: Use
    # As the script spells it, such as "MEMORY_SIZE".
    spelling: str


class CapFinder:
    def __init__(self, uses: Sequence[Use], length: int, number_of: NumberOf) -> None:
        self._uses = uses
        self._length = length
        self._number_of = number_of

    def find(self) -> Cap | None:
        """The lowest cap that the collection has not outgrown."""
        caps = [cap for use in self._uses for cap in self._caps_at(use) if self._length <= cap.items + 1]
        return min(caps, key=lambda cap: cap.items, default=None)

    def _caps_at(self, use: Use) -> Iterator[Cap]:
        rebinds = use.role is Role.CREATES
        if use.role not in (Role.ADDS, Role.SHRINKS) and not rebinds:
            return
        for size in (*_slice_sizes(use), *self._ring_sizes(use)):
            items = self._number(use, size)
            if items is not None:
                yield Cap(items, use, ast.unparse(size))
        if not self._keeps_up(use):
            return
        for low, high in _comparisons(use, wants_full=use.role is not Role.ADDS):
            level = self._number(use, low)
            bound = self._number(use, high)
            if level is None or bound is None or use.source.is_counter(high) or self._is_own_len(use, high):
                continue
            if self._is_length(use, low, _DEEPEST_ASSIGNMENT):
                yield Cap(self._length + bound - level, use, ast.unparse(high))

    def _keeps_up(self, use: Use) -> bool:
        """False where one item is dropped for each batch that is added."""
        parent = use.source.parent(use.node)
        drops_one = last_name(parent) in ("pop", "popleft", "popitem")
        adds_many = any(last_name(other.source.parent(other.node)) == "extend" for other in self._uses)
        guard = next(
            (outer for outer in use.source.ancestors(use.node) if isinstance(outer, (ast.If, ast.While))), None
        )
        return not (drops_one and adds_many and isinstance(guard, ast.If))

    def _ring_sizes(self, use: Use) -> Iterator[ast.expr]:
        """The N of an index that wraps by `% N`, where that index is stored to or compared with the length."""
        store = use.source.parent(use.node)
        is_stored = use.role is Role.ADDS and isinstance(store, ast.Subscript)
        cursors = [store.slice] if is_stored and isinstance(store, ast.Subscript) else []
        if use.role is Role.ADDS:
            for test, _ in _guards(use):
                compared = [node for node in ast.walk(test) if isinstance(node, ast.Compare)]
                sides = [[node.left, *node.comparators] for node in compared]
                cursors += [side for pair in sides if any(self._is_own_len(use, one) for one in pair) for side in pair]
        for cursor in cursors:
            for value in (cursor, *use.source.assigned_to(cursor)):
                if isinstance(value, ast.BinOp) and isinstance(value.op, ast.Mod):
                    yield value.right

    def _is_length(self, use: Use, node: ast.expr, depth: int) -> bool:
        """Whether `node` rises with the collection: its `len`, or a count or a twin's `len` that is equal to it now."""
        if isinstance(node, ast.BinOp):
            return isinstance(node.op, (ast.Add, ast.Sub)) and self._is_length(use, node.left, depth)
        if self._is_own_len(use, node):
            return True
        if any(isinstance(use.source.parent(name), ast.For) for name in use.source.named(last_name(node))):
            return False  # A loop's own counter ends the filling, whatever the collection holds.
        live = self._number_of(use.source, node)
        if live is not None and abs(live - self._length) <= 1:
            return not isinstance(node, ast.Constant)
        return bool(depth) and any(self._is_length(use, value, depth - 1) for value in use.source.assigned_to(node))

    def _is_own_len(self, use: Use, node: ast.expr) -> bool:
        holder = ast.unparse(use.node)
        return ast.unparse(node) in (f"len({holder})", f"{holder}.shape[0]", f"{holder}.qsize()", "len(self)")

    def _number(self, use: Use, node: ast.expr, depth: int = _DEEPEST_ASSIGNMENT) -> int | None:
        if self._is_own_len(use, node):
            return self._length
        live = self._number_of(use.source, node)
        if live is not None or not depth:
            return live
        if isinstance(node, ast.BinOp) and isinstance(node.op, (ast.Add, ast.Sub)):
            left = self._number(use, node.left, depth)
            right = self._number(use, node.right, depth)
            if left is None or (right is None and isinstance(node.op, ast.Sub)):
                return None
            return left + (right or 0) if isinstance(node.op, ast.Add) else left - (right or 0)
        values = use.source.assigned_to(node)
        return self._number(use, values[0], depth - 1) if len(values) == 1 else None


def _slice_sizes(use: Use) -> Iterator[ast.expr]:
    """The N of `del rows[:-N]`, `rows = rows[-N:]` and their like."""
    statement = use.source.statement_of(use.node)
    cut = use.source.parent(use.node) if isinstance(statement, ast.Delete) else getattr(statement, "value", None)
    if not isinstance(cut, ast.Subscript) or not isinstance(cut.slice, ast.Slice) or use.role is Role.CREATES:
        return
    if isinstance(use.source.parent(use.node), ast.Subscript) and use.role is Role.ADDS:
        return
    from_end, from_start = cut.slice.lower, cut.slice.upper
    if isinstance(statement, ast.Delete):
        from_end, from_start = from_start, from_end
    if isinstance(from_end, ast.UnaryOp) and from_start is None:
        yield from_end.operand
    elif from_end is None and from_start is not None:
        yield from_start


def _guards(use: Use) -> Iterator[tuple[ast.expr, bool]]:
    """The tests that decide whether a use runs, each with the outcome under which it does."""
    inner: ast.AST = use.node
    for outer in use.source.ancestors(use.node):
        if isinstance(outer, (ast.If, ast.While)) and inner is not outer.test:
            yield outer.test, inner in outer.body
        body = getattr(outer, "body", None)
        for earlier in body[: body.index(inner)] if isinstance(body, list) and inner in body else ():
            if isinstance(earlier, ast.If) and isinstance(earlier.body[-1], (ast.Return, ast.Continue, ast.Break)):
                yield earlier.test, False
        if isinstance(outer, ast.FunctionDef):
            return
        inner = outer


def _comparisons(use: Use, *, wants_full: bool) -> Iterator[tuple[ast.expr, ast.expr]]:
    """Each pair of a level and a bound such that the use runs only when the level has reached it, or is below it."""
    for test, outcome in _guards(use):
        for node in test.values if isinstance(test, ast.BoolOp) else [test]:
            if isinstance(node, ast.Compare) and len(node.ops) == 1:
                reached = wants_full == outcome
                if isinstance(node.ops[0], _AT_LEAST if reached else _BELOW):
                    yield node.left, node.comparators[0]
                if isinstance(node.ops[0], (ast.Lt, ast.LtE) if reached else (ast.Gt, ast.GtE)):
                    yield node.comparators[0], node.left


def is_switched_off(use: Use, truth_of: Callable[[Source, ast.expr], bool | None]) -> bool:
    """Whether a setting keeps a use from running, as under `if args.plot:`."""
    return any(truth_of(use.source, test) is (not outcome) for test, outcome in _guards(use))
