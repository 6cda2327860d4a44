from collections.abc import Iterator
from typing import Any

import libcst as cst

from fitguard.review.rule import (
    Edit,
    Problem,
    Rule,
    argument,
    epoch_hook,
    integer,
    uses_tensorflow,
    with_last,
)
from fitguard.review.script import Script

_CALLBACKS_POSITION = 5


def _check(script: Script) -> Iterator[Problem]:
    collections = script.calls_to("gc.collect")
    if not collections or not uses_tensorflow(script) or any(epoch_hook(script, each) for each in collections):
        return
    last = {script.scope(each): script.order(each) for each in collections}
    cleanups = script.calls_to("fitguard.MemoryCleanup")
    for fit in script.method_calls("fit"):
        epochs = argument(fit, "epochs", 3)
        callbacks = argument(fit, "callbacks", _CALLBACKS_POSITION)
        cleaned = any(each and script.among(cleanups, each) for each in (callbacks, script.value(callbacks)))
        if (
            epochs
            and integer(script, epochs) != 1
            and not cleaned
            and last.get(script.scope(fit), 0) > script.order(fit)
        ):
            message = "`gc.collect()` runs only after this fit. Add `fitguard.MemoryCleanup()` to its callbacks."
            yield Problem(fit, message, _edits(script, fit, callbacks))


def _edits(script: Script, fit: cst.Call, callbacks: cst.BaseExpression | None) -> list[Edit]:
    package = script.spelling_of("fitguard")
    cleanup = cst.parse_expression(f"{package or 'fitguard'}.MemoryCleanup()")
    if callbacks is None and not any(each.star for each in fit.args):
        tight = cst.AssignEqual(cst.SimpleWhitespace(""), cst.SimpleWhitespace(""))
        new = cst.Arg(cst.List([cst.Element(cleanup)]), keyword=cst.Name("callbacks"), equal=tight)
        edits: list[Edit] = [(fit, lambda call: call.with_changes(args=with_last(call.args, new)))]
    elif isinstance(callbacks, cst.List):
        edits = [(callbacks, lambda old: old.with_changes(elements=with_last(old.elements, cst.Element(cleanup))))]
    elif callbacks is not None and isinstance(script.value(callbacks), cst.List):
        edits = [(callbacks, lambda name: cst.List([cst.StarredElement(name), cst.Element(cleanup)]))]
    else:
        return []
    if package:
        return edits
    imports = [*script.all(cst.Import), *script.all(cst.ImportFrom)]
    lines = [
        script.parent(each) for each in sorted(imports, key=script.order) if script.order(each) < script.order(fit)
    ]
    top = [line for line in lines if line is not None and script.parent(line) is script.module]
    return [*edits, (top[-1], _then_import)] if top else []


def _then_import(line: cst.SimpleStatementLine) -> Any:
    return cst.FlattenSentinel([line, cst.parse_statement("import fitguard")])


RULE = Rule(
    "FG102", "late-collection", "`gc.collect()` only after `fit`", "adds `fitguard.MemoryCleanup()` to that fit", _check
)
