from collections.abc import Iterator
from functools import partial
from typing import Any

import libcst as cst

from fitguard.review.rule import (
    Problem,
    Rule,
)
from fitguard.review.script import Script

_VALID = {
    "filepath",
    "monitor",
    "verbose",
    "save_best_only",
    "save_weights_only",
    "mode",
    "save_freq",
    "initial_value_threshold",
}
_ONLY_IN_KERAS_2 = {"options", "period", "load_weights_on_restart"}


def _check(script: Script) -> Iterator[Problem]:
    for call in script.calls_to("keras.callbacks.ModelCheckpoint"):
        for each in call.args:
            name = each.keyword.value if each.keyword else "filepath"
            if name in _ONLY_IN_KERAS_2:
                yield Problem(each, f"Keras 3's ModelCheckpoint no longer takes `{name}`.", advice=True)
            elif name not in _VALID:
                hint = " To keep the last N, use `tf.train.CheckpointManager(max_to_keep=N)`." * ("keep" in name)
                # Removing a call could remove what it does besides.
                edits = [] if script.among(script.all(cst.Call), each) else [(call, partial(_without, name))]
                yield Problem(each, f"ModelCheckpoint has no argument `{name}`.{hint}", edits)


def _without(name: str, call: cst.Call) -> cst.Call:
    arguments = list(call.args)
    index = next(i for i, each in enumerate(arguments) if each.keyword and each.keyword.value == name)
    removed = arguments.pop(index)
    after = removed.comma.whitespace_after if isinstance(removed.comma, cst.Comma) else removed.whitespace_after_arg
    before = (
        cst.ensure_type(arguments[index - 1].comma, cst.Comma).whitespace_after
        if index
        else call.whitespace_before_args
    )
    gap = _joined(before, after)
    if not index:
        return call.with_changes(
            args=arguments, whitespace_before_args=gap if isinstance(gap, cst.ParenthesizedWhitespace) else before
        )
    if isinstance(removed.comma, cst.Comma) or isinstance(gap, cst.ParenthesizedWhitespace):
        arguments[index - 1] = arguments[index - 1].with_changes(comma=cst.Comma(whitespace_after=gap))
    else:
        arguments[index - 1] = arguments[index - 1].with_changes(comma=cst.MaybeSentinel.DEFAULT)
    return call.with_changes(args=arguments)


def _joined(before: Any, after: Any) -> Any:
    """The space on both sides of a removed argument as one, with all its comments."""
    if not isinstance(before, cst.ParenthesizedWhitespace):
        return after
    if not isinstance(after, cst.ParenthesizedWhitespace):
        return before
    comment = after.first_line.comment
    own_line = [cst.EmptyLine(whitespace=before.last_line, comment=comment)] if comment else []
    return before.with_changes(
        empty_lines=[*before.empty_lines, *own_line, *after.empty_lines], last_line=after.last_line
    )


RULE = Rule(
    "FG101",
    "invalid-checkpoint-argument",
    "`max_to_keep` or another argument that ModelCheckpoint does not have",
    "removes it",
    _check,
)
