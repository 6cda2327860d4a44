from collections.abc import Iterator

import libcst as cst

from fitguard.review.rule import (
    Edit,
    Problem,
    Rule,
    reaches,
)
from fitguard.review.script import Script

_BUILDERS = (
    "keras.Sequential",
    "keras.Model",
    "keras.models.Sequential",
    "keras.models.Model",
    "keras.models.clone_model",
)
_CLEARERS = ("keras.backend.clear_session", "keras.utils.clear_session", "fitguard.clear")
# Clearing the session would undo these.
_GLOBAL_SETTINGS = ("set_random_seed", "set_seed", "set_global_policy", "set_dtype_policy", "scope", "optimize")


def _check(script: Script) -> Iterator[Problem]:
    ready_made = {name for call in script.all(cst.Call) if _is_application(name := script.qualified(call.func))}
    builds = script.calls_to(*_BUILDERS, *sorted(ready_made))
    loops: list[cst.For | cst.While] = [*script.all(cst.For), *script.all(cst.While)]
    loops.sort(key=script.order)
    for loop in loops:
        if any(reaches(script, each, builds) for each in script.among(loops, loop)[1:]):
            continue
        trains = reaches(script, loop, builds) and reaches(script, loop, script.method_calls("fit"))
        if trains and not reaches(script, loop, script.calls_to(*_CLEARERS)):
            message = "Each round builds a model, and the old ones' graphs stay. Call `keras.backend.clear_session()`."
            yield Problem(loop, message, _edits(script, loop, builds))


def _is_application(name: str) -> bool:
    return name.startswith("keras.applications.") and name.rpartition(".")[2][0].isupper()


def _edits(script: Script, loop: cst.For | cst.While, builds: list[cst.Call]) -> list[Edit]:
    tensorflow = script.spelling_of("tensorflow")
    keras = (
        script.spelling_of("keras") or script.spelling_of("tensorflow.keras") or (tensorflow and f"{tensorflow}.keras")
    )
    # Safe only if no model from outside the loop lives through the clearing.
    only_here = len(builds) == 1 and not script.method_calls("load_model")
    settings = script.method_calls(*_GLOBAL_SETTINGS) or script.calls_to("keras.utils.set_random_seed")
    if not keras or not only_here or settings or not isinstance(loop.body, cst.IndentedBlock):
        return []
    clear = cst.parse_statement(f"{keras}.backend.clear_session()")
    return [(loop.body, lambda block: block.with_changes(body=[clear, *block.body]))]


RULE = Rule(
    "FG401",
    "rebuilt-models",
    "a model built in a loop without `clear_session`",
    "adds the call, if the script has no other model and sets no seed or policy",
    _check,
)
