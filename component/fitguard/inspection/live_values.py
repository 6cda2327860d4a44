"""Reads the value that an expression of the user's source has now, without running any of their code."""

import ast
import operator
import sys
from collections.abc import Callable
from contextlib import suppress
from numbers import Real
from types import FunctionType, ModuleType
from typing import Any

from fitguard.inspection import objects
from fitguard.inspection.objects import is_a
from fitguard.inspection.roots import locals_of, running_frames
from fitguard.source.parsed import Function, Source, first_line, last_name
from fitguard.source.user_source import repeats

_UNKNOWN = object()
_DEEPEST = 8
_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: lambda base, exponent: float(base) ** exponent,
}


class LiveValues:
    def __init__(self, modules: dict[str, Any], owner: Any) -> None:
        """`owner` is the object or the function that the collection in question belongs to."""
        self._globals = {vars(module).get("__file__"): vars(module) for module in modules.values()}
        self._owner = owner

    def number(self, source: Source, node: ast.expr) -> int | None:
        value = _number(self._value(source, node, _DEEPEST))
        return None if value is None else int(value)

    def truth_of(self, source: Source, test: ast.expr) -> bool | None:
        """None unless the test is on settings alone, since a variable may have had another value before."""
        match test:
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                truth = self.truth_of(source, operand)
                return None if truth is None else not truth
            case ast.Compare(left=left, ops=[ast.Eq() | ast.NotEq() as op], comparators=[ast.Constant(value=value)]):
                setting = self._setting(source, left)
                return (setting == value) is isinstance(op, ast.Eq) if type(setting) in (str, int, bool) else None
        setting = self._setting(source, test)
        return setting if type(setting) is bool else None

    def _setting(self, source: Source, node: ast.expr) -> Any:
        """The value of a name that is assigned once at most, and not in a loop."""
        root = node.value if isinstance(node, ast.Attribute) else node
        stores = [
            other for other in source.named(last_name(node)) if isinstance(getattr(other, "ctx", None), ast.Store)
        ]
        is_fixed = len(stores) <= 1 and not any(repeats(source, store) for store in stores)
        is_global = isinstance(root, ast.Name) and (source.scope_of(root) is None or root is not node)
        return self._value(source, node, _DEEPEST) if is_fixed and is_global and last_name(root) != "self" else _UNKNOWN

    def _value(self, source: Source, node: ast.expr, depth: int) -> Any:
        def inner(part: ast.expr) -> Any:
            return self._value(source, part, depth - 1) if depth else _UNKNOWN

        match node:
            case ast.Constant(value=value):
                return value
            case ast.Name():
                found = self._variable(source, node)
                given = _argument(source, node) if found is _UNKNOWN else None
                return inner(given) if given else found
            case ast.Attribute(value=owner, attr=name):
                return _attribute(inner(owner), name)
            case ast.Subscript(value=table, slice=ast.Constant(value=str() as key)):
                mapping = inner(table)
                return dict.get(mapping, key, _UNKNOWN) if is_a(mapping, dict) else _UNKNOWN
            case ast.Call(func=ast.Name(id="len"), args=[argument]):
                return _length(inner(argument))
            case ast.Call(func=ast.Name(id="int"), args=[argument]):
                return inner(argument)
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
                with suppress(TypeError, ArithmeticError):
                    return _OPERATORS[type(op)](_number(inner(left)), _number(inner(right)))
        return _UNKNOWN

    def _variable(self, source: Source, name: ast.Name) -> Any:
        scope = source.scope_of(name)
        if scope is None:  # A notebook's cells have no file of their own.
            return self._globals.get(source.file, vars(sys.modules["__main__"])).get(name.id, _UNKNOWN)
        around = source.class_around(name)
        if name.id == "self" and around and around.name in (base.__name__ for base in type(self._owner).__mro__):
            return self._owner
        if type(self._owner) is FunctionType and name.id in self._owner.__code__.co_freevars:
            with suppress(ValueError):
                return (self._owner.__closure__ or ())[self._owner.__code__.co_freevars.index(name.id)].cell_contents
        for frame, _ in running_frames():
            if (frame.f_code.co_filename, frame.f_code.co_firstlineno) == (source.file, first_line(scope)):
                return locals_of(frame).get(name.id, _UNKNOWN)
        return _UNKNOWN


def _argument(source: Source, name: ast.Name) -> ast.expr | None:
    """What the one call of a function that is not running passes for this parameter, or else its default."""
    function: Function | None = source.scope_of(name)
    if not isinstance(function, ast.FunctionDef):
        return None
    parameters = [parameter.arg for parameter in function.args.args if parameter.arg != "self"]
    given = dict(zip(reversed(parameters), reversed(function.args.defaults), strict=False))
    for call in source.calls:
        if last_name(call.func) == function.name:
            given |= dict(zip(parameters, call.args, strict=False)) | {
                word.arg or "": word.value for word in call.keywords
            }
    return given.get(name.id)


def _attribute(owner: Any, name: str) -> Any:
    if type(owner) is ModuleType:
        return vars(owner).get(name, _UNKNOWN)
    if is_a(owner, tuple) and name in vars(type(owner)).get("_fields", ()):
        return tuple.__getitem__(owner, type(owner)._fields.index(name))
    classes = (owner if is_a(owner, type) else type(owner)).__mro__
    in_class = next((vars(base)[name] for base in classes if name in vars(base)), _UNKNOWN)
    return dict(objects.attributes(owner)).get(name, in_class)


def _length(value: Any) -> int | None:
    array = objects.array_type()
    return next(iter(array.shape.__get__(value)), None) if is_a(value, array) else objects.length(value)


def _number(value: Any) -> float | None:
    is_plain = type(value) in (int, float) or (is_a(value, Real) and type(value).__module__ == "numpy")
    return float(value) if is_plain and abs(value) < 1e18 else None
