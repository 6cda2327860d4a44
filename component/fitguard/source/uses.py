"""Sorts each use of a collection by what it does to it, following it through the script's own functions."""

import ast
import re
from collections.abc import Callable, Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from fitguard.source.parsed import Binding, Source, first_line, last_name

_ADDING = {"add", "addHandler", "append", "appendleft", "extend", "insert", "put", "put_nowait", "update", "write"}
_SHRINKING = {"clear", "discard", "pop", "popitem", "popleft", "remove", "removeHandler"}
REORDERING = {"move_to_end", "reverse", "rotate", "sort"}
_MEASURING = {"len", "bool", "isinstance", "getsizeof", "qsize", "empty", "full", "shape", "size", "nbytes", "maxlen"}
_RANDOM = re.compile(r"random|randint|randrange|integers|choice|sample")
_EXTREME = re.compile(r"^(nan)?(arg)?(max|min)$")
_MOST_ALIASES = 12
_DEEPEST_ASSIGNMENT = 3


class Role(Enum):
    CREATES = auto()
    ADDS = auto()
    SHRINKS = auto()
    # Asks for one key, as a memo does.
    LOOKS_UP = auto()
    # Reads only the last few items, or a random few.
    READS_TAIL = auto()
    READS_SAMPLE = auto()
    # Picks one item by `max` or `min`.
    READS_BEST = auto()
    READS = auto()
    # Takes its length, or hands it to code whose uses are followed in their turn.
    NOTHING = auto()


class Use(NamedTuple):
    role: Role
    source: Source
    # The expression that stands for the collection.
    node: ast.expr


class Project:
    """The user's files, each parsed only once a name in it is asked for."""

    def __init__(self, texts: dict[str, str], cells: set[str], parse: Callable[[str, str], Source]) -> None:
        self._texts = texts
        self._cells = cells
        self._parse = parse

    def sources_with(self, name: str) -> list[Source]:
        return [self._parse(file, text) for file, text in self._texts.items() if name in text]

    def uses(self, bindings: Iterable[Binding]) -> list[Use]:
        """Every use of an object that has these names."""
        known = list(dict.fromkeys(bindings))
        found: dict[ast.expr, Use] = {}
        for binding in known:  # It grows as aliases turn up.
            for source in self.sources_with(binding.name):
                for node in source.occurrences(binding, source.file in self._cells):
                    aliases = self._aliases(source, node, binding.depth)
                    if len(known) < _MOST_ALIASES:
                        known += [alias for alias in aliases if alias not in known]
                    use = _use(source, node, binding.depth)
                    if not aliases and (use.role is not Role.READS or self.may_run(use)):
                        found.setdefault(use.node, use)
        return sorted(found.values(), key=lambda use: use.node.lineno)

    def _aliases(self, source: Source, node: ast.expr, depth: int) -> list[Binding]:
        """The names that the object gets here: by assignment, or as an argument of the script's own code."""
        parent = source.parent(node)
        if isinstance(parent, ast.Assign) and parent.value is node:
            return [alias for target in parent.targets for alias in bindings_of(source, target, depth)]
        call = source.parent(parent) if isinstance(parent, ast.keyword) else parent
        if not isinstance(call, ast.Call) or call.func is node or last_name(call.func) in _ADDING:
            return []
        name = last_name(call.func)
        return [
            alias
            for home in self.sources_with(name)
            if name
            for definition in home.definitions.get(name, ())
            for alias in _parameter(home, definition, call, node, depth)
        ]

    def may_run(self, use: Use) -> bool:
        """False inside a function that nothing names. A library may call a method of a subclass, or a decorated one."""
        _, source, node = use
        function = source.function_around(node)
        while isinstance(function, ast.Lambda):
            function = source.function_around(source.parent(function) or function)
        if not isinstance(function, ast.FunctionDef) or function.decorator_list or function.name.startswith("__"):
            return True
        owner = source.parent(function)
        may_be_hook = isinstance(owner, ast.ClassDef) and owner.bases
        is_named = any(other.named(function.name) for other in self.sources_with(function.name))
        return bool(may_be_hook) or is_named


def bindings_of(source: Source, target: ast.expr, depth: int) -> Iterator[Binding]:
    if isinstance(target, ast.Name):
        scope = source.scope_of(target)
        yield Binding(target.id, source.file, first_line(scope) if scope else 0, depth=depth)
    elif isinstance(target, ast.Attribute):
        owner = source.class_around(target)
        yield Binding(target.attr, classes=frozenset([owner.name if owner else ""]), depth=depth)


def _parameter(
    source: Source, definition: ast.FunctionDef | ast.ClassDef, call: ast.Call, argument: ast.expr, depth: int
) -> Iterator[Binding]:
    members = definition.body if isinstance(definition, ast.ClassDef) else [definition]
    for function in members:
        if isinstance(function, ast.FunctionDef) and function.name in ("__init__", definition.name):
            names = [parameter.arg for parameter in function.args.args if parameter.arg not in ("self", "cls")]
            given = dict(zip(names, call.args, strict=False)) | {word.arg or "": word.value for word in call.keywords}
            accepted = {*names, *(parameter.arg for parameter in function.args.kwonlyargs)}
            for name, value in given.items():
                if value is argument and name in accepted:
                    yield Binding(name, source.file, first_line(function), depth=depth)


def role_of(source: Source, node: ast.expr, depth: int) -> Role:
    return _use(source, node, depth).role


def _use(source: Source, node: ast.expr, depth: int) -> Use:
    """The use of what lies `depth` subscripts below `node`. A use that stops short of it is one of all the rest too."""
    for _ in range(depth):
        match source.parent(node):
            case ast.Subscript(value=outer) as inner if outer is node:
                node = inner
            case ast.Attribute(attr="setdefault" | "get") as method if isinstance(source.parent(method), ast.Call):
                node = source.parent(method)  # type: ignore[assignment]
    return Use(_role(source, node), source, node)


def _role(source: Source, node: ast.expr) -> Role:
    parent = source.parent(node)
    if isinstance(getattr(node, "ctx", None), ast.Store):
        return _role_of_assignment(source, node)
    if isinstance(getattr(node, "ctx", None), ast.Del) or _is_rebuilt_from(source, node):
        return Role.NOTHING
    match parent:
        case ast.Attribute(attr=name):
            return _role_of_method(source, parent, name)
        case ast.Subscript(value=value) if value is node:
            return _role_of_subscript(source, parent)
        case ast.Call(func=function) if function is not node:
            return _role_of_argument(source, parent)
        case ast.Compare(ops=[ast.In() | ast.NotIn()], comparators=[right]) if right is node:
            return Role.LOOKS_UP
        case ast.If() | ast.While() | ast.Assert() | ast.BoolOp() | ast.UnaryOp() | ast.Compare():
            return Role.NOTHING
        case ast.IfExp(test=test) if test is node:
            return Role.NOTHING
    return Role.READS


def _role_of_assignment(source: Source, target: ast.expr) -> Role:
    statement = source.statement_of(target)
    if isinstance(statement, ast.AugAssign):
        return Role.ADDS
    value = getattr(statement, "value", None)
    mentions_itself = value is not None and any(_same(node, target) for node in ast.walk(value))
    if not mentions_itself:
        return Role.CREATES
    only_cuts = isinstance(value, ast.Subscript) and _same(value.value, target)
    return Role.SHRINKS if only_cuts else Role.ADDS


def _is_rebuilt_from(source: Source, node: ast.expr) -> bool:
    """As in `rows = np.concatenate([rows, new])`, which only adds."""
    statement = source.statement_of(node)
    return isinstance(statement, ast.Assign) and any(_same(target, node) for target in statement.targets)


def _role_of_method(source: Source, method: ast.Attribute, name: str) -> Role:
    call = source.parent(method)
    if name in _ADDING or name == "setdefault":
        return Role.ADDS
    if name in _SHRINKING:
        return Role.SHRINKS
    if name in _MEASURING or name in REORDERING:
        return Role.NOTHING
    if name == "get" and isinstance(call, ast.Call) and call.args:
        return Role.LOOKS_UP
    if name in ("values", "items", "keys") and isinstance(call, ast.Call):
        return _role(source, call)
    return Role.READS_SAMPLE if name == "sample" else Role.READS


def _role_of_subscript(source: Source, subscript: ast.Subscript) -> Role:
    index = subscript.slice
    if isinstance(subscript.ctx, ast.Del):
        return Role.SHRINKS
    if isinstance(subscript.ctx, ast.Store):
        return Role.SHRINKS if isinstance(index, ast.Slice) else Role.ADDS
    if isinstance(index, ast.Slice):
        is_tail = isinstance(index.lower, ast.UnaryOp) or (index.lower is None and _is_number(index.upper))
        return Role.READS_TAIL if is_tail else Role.READS
    if isinstance(index, ast.UnaryOp) or _is_number(index):
        return Role.READS_TAIL
    if _is_stored_nearby(source, subscript):
        return Role.LOOKS_UP
    if _comes_from(_RANDOM, source, index, _DEEPEST_ASSIGNMENT):
        return Role.READS_SAMPLE
    return Role.READS_BEST if _comes_from(_EXTREME, source, index, 1) else Role.READS


def _role_of_argument(source: Source, call: ast.Call) -> Role:
    name = last_name(call.func)
    if name in _MEASURING:
        return Role.NOTHING
    if name in ("heappush", "insort"):
        return Role.ADDS
    if name in ("heappop", "heappushpop", "heapreplace"):
        return Role.SHRINKS
    if name in ("sample", "choice", "choices"):
        return Role.READS_SAMPLE
    if name in ("list", "tuple", "iter") and len(call.args) == 1:
        return _role(source, call)
    if name == "next":
        return Role.READS_TAIL
    picks_one = name == "sorted" and isinstance(
        getattr(source.parent(call), "slice", None), (ast.Constant, ast.UnaryOp)
    )
    return Role.READS_BEST if picks_one or name in ("max", "min") else Role.READS


def _is_stored_nearby(source: Source, subscript: ast.Subscript) -> bool:
    """Whether the same function, or at the top of a file the same loop, also assigns to this very item."""
    blocks = (ast.FunctionDef, ast.For, ast.While)
    block = next((outer for outer in source.ancestors(subscript) if isinstance(outer, blocks)), subscript)
    stores = (node for node in ast.walk(block) if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store))
    return any(_same(store, subscript) for store in stores)


def _comes_from(function: re.Pattern[str], source: Source, index: ast.expr, depth: int) -> bool:
    for node in ast.walk(index):
        if isinstance(node, ast.Call) and function.search(last_name(node.func)):
            return True
        values = source.assigned_to(node) if isinstance(node, ast.Name) and depth else []
        if any(_comes_from(function, source, value, depth - 1) for value in values):
            return True
    return False


def _is_number(node: ast.expr | None) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, int)


def _same(first: ast.AST, second: ast.AST) -> bool:
    return type(first) is type(second) and ast.unparse(first) == ast.unparse(second)
