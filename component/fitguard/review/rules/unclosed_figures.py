from collections.abc import Iterator

import libcst as cst

from fitguard.review.rule import (
    Edit,
    Problem,
    Rule,
    argument,
    epoch_hook,
    reaches,
    receiver_of,
    training_loop,
)
from fitguard.review.script import Script

_PYPLOT = "matplotlib.pyplot"


def _check(script: Script) -> Iterator[Problem]:
    closings = script.calls_to(f"{_PYPLOT}.close", f"{_PYPLOT}.show")
    for call in script.calls_to(f"{_PYPLOT}.figure", f"{_PYPLOT}.subplots"):
        repeats = epoch_hook(script, call) or training_loop(script, call)
        reused = argument(call, "num", 0 if script.qualified(call.func).endswith("figure") else 9)
        if repeats and not reused and not reaches(script, repeats, closings):
            yield Problem(
                call, "pyplot keeps this figure open. Call `plt.close` after saving it.", _edits(script, call)
            )


def _edits(script: Script, call: cst.Call) -> list[Edit]:
    """Safe if the block that makes the figure ends by saving it."""
    block = next(each for each in script.ancestors(call) if isinstance(each, (cst.IndentedBlock, cst.Module)))
    last, pyplot = block.body[-1], script.spelling_of(_PYPLOT)
    saves = script.among(script.method_calls("savefig"), last) if isinstance(last, cst.SimpleStatementLine) else []
    figure = receiver_of(saves[0]) if saves else None
    if not pyplot or not isinstance(figure, cst.Name):
        return []
    binding = script.binding(figure)
    if figure.value != pyplot and not (binding and script.contains(binding.node, call)):
        return []
    close = cst.parse_statement(f"{pyplot}.close({'' if figure.value == pyplot else figure.value})")
    return [(last, lambda line: cst.FlattenSentinel([line, close]))]


RULE = Rule(
    "FG403",
    "unclosed-figures",
    "figures that are never closed",
    "closes the figure, if its block ends by saving it",
    _check,
)
