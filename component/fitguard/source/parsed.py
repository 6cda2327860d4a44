"""A parsed file, and the variable or attribute that each name in it stands for."""

import ast
import warnings
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

_MOST_CHARACTERS = 1_000_000


class Binding(NamedTuple):
    """One name by which the script knows an object."""

    name: str
    # For a variable: its file, and the first line of a function that sees it, or 0 at the top of the file.
    file: str = ""
    line: int = 0
    # For an attribute: the class of its owner, and that class's bases.
    classes: frozenset[str] = frozenset()
    # The subscripts between the name and the object: 1 for a list in a dict.
    depth: int = 0


class Source:
    def __init__(self, file: str, text: str) -> None:
        self.file = file
        self._parents: dict[ast.AST, ast.AST] = {}
        self._named: defaultdict[str, list[ast.expr]] = defaultdict(list)
        self._bound: dict[ast.AST, set[str]] = {}
        self.definitions: defaultdict[str, list[ast.FunctionDef | ast.ClassDef]] = defaultdict(list)
        self.imported: set[str] = set()
        self.calls: list[ast.Call] = []
        self.statements: list[ast.stmt] = []
        self._functions: dict[int, Function] = {}
        for node in ast.walk(_parsed(text)):
            self._index(node)

    def parent(self, node: ast.AST) -> ast.AST | None:
        return self._parents.get(node)

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self._parents:
            node = self._parents[node]
            yield node

    def function_around(self, node: ast.AST) -> Function | None:
        return next((outer for outer in self.ancestors(node) if isinstance(outer, Function)), None)

    def class_around(self, node: ast.AST) -> ast.ClassDef | None:
        return next((outer for outer in self.ancestors(node) if isinstance(outer, ast.ClassDef)), None)

    def statement_of(self, node: ast.AST) -> ast.stmt:
        return next(outer for outer in (node, *self.ancestors(node)) if isinstance(outer, ast.stmt))

    def named(self, name: str) -> list[ast.expr]:
        """Every variable and attribute of that name."""
        return self._named.get(name, [])

    def scope_of(self, name: ast.Name) -> Function | None:
        """The function whose variable this is. None for a global."""
        return self._scope(name.id, self.function_around(name))

    def assigned_to(self, target: ast.expr) -> list[ast.expr]:
        """The values that a variable or attribute is given, and what it loops over."""
        found = []
        for node in self.named(last_name(target)):
            if isinstance(node, ast.Name) and isinstance(target, ast.Name):
                same = self.scope_of(node) is self.scope_of(target)
            else:
                same = ast.unparse(node) == ast.unparse(target)
            match self.parent(node):
                case ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value) if same and node is not value:
                    found.append(value)
                case ast.For(iter=value) | ast.comprehension(iter=value) if same and node is not value:
                    found.append(value)
        return found

    def is_counter(self, target: ast.expr) -> bool:
        """Whether a variable or attribute is worked out from its own last value."""
        spelling = ast.unparse(target)
        statements = map(self.parent, self.named(last_name(target)))
        is_added_to = any(isinstance(one, ast.AugAssign) and ast.unparse(one.target) == spelling for one in statements)
        parts = (part for value in self.assigned_to(target) for part in ast.walk(value))
        return is_added_to or any(last_name(part) and ast.unparse(part) == spelling for part in parts)

    def occurrences(self, binding: Binding, shares_globals: bool) -> Iterator[ast.expr]:
        """The expressions in this file that stand for `binding`. A notebook's cells share their globals."""
        is_home = binding.file == self.file
        sees_global = not binding.line and (is_home or shares_globals or binding.name in self.imported)
        is_visible = not binding.classes and (is_home or sees_global)
        scope = self._scope(binding.name, self._functions.get(binding.line)) if is_home else None
        for node in self.named(binding.name):
            if isinstance(node, ast.Attribute):
                if self._is_attribute(node, binding):
                    yield node
            elif isinstance(node, ast.Name) and is_visible and self.scope_of(node) is scope:
                yield node

    def _is_attribute(self, node: ast.Attribute, binding: Binding) -> bool:
        if not binding.classes:
            return not binding.line and binding.file.endswith(f"/{last_name(node.value)}.py")
        around = self.class_around(node)
        of_self = isinstance(node.value, ast.Name) and node.value.id in ("self", "cls")
        return not of_self or around is None or around.name in binding.classes

    def _scope(self, name: str, function: Function | None) -> Function | None:
        while function is not None and name not in self._variables(function):
            function = self.function_around(function)
        return function

    def _variables(self, function: Function) -> set[str]:
        if function not in self._bound:
            own = [node for node in ast.walk(function) if self.function_around(node) is function]
            stored = {node.id for node in own if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)}
            parameters = {node.arg for node in own if isinstance(node, ast.arg)}
            outer = {name for node in own if isinstance(node, (ast.Global, ast.Nonlocal)) for name in node.names}
            self._bound[function] = (stored | parameters) - outer
        return self._bound[function]

    def _index(self, node: ast.AST) -> None:
        self._parents.update(dict.fromkeys(ast.iter_child_nodes(node), node))
        if isinstance(node, (ast.Name, ast.Attribute)):
            self._named[last_name(node)].append(node)
        elif isinstance(node, ast.Call):
            self.calls.append(node)
        elif isinstance(node, ast.ImportFrom):
            self.imported.update(alias.name for alias in node.names)
        if isinstance(node, ast.stmt):
            self.statements.append(node)
        if isinstance(node, (ast.FunctionDef, ast.ClassDef)):
            self.definitions[node.name].append(node)
        if isinstance(node, Function):
            self._functions[first_line(node)] = node


def first_line(function: Function) -> int:
    """The line that the function's code object gives as its first."""
    return min(node.lineno for node in (function, *getattr(function, "decorator_list", ())))


def last_name(node: ast.AST | None) -> str:
    """`history` for `history` and for `self.history`. Empty for any other expression."""
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def _parsed(text: str) -> ast.AST:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Python has shown them once already.
            return ast.parse(text if len(text) <= _MOST_CHARACTERS else "")
    except (SyntaxError, RecursionError, ValueError):
        return ast.parse("")  # A notebook cell with magics, or a file that has changed since.
