"""Rules about PyTorch, Lightning and JAX."""

from collections.abc import Iterator

import libcst as cst

from fitguard.lint.rule import Problem, argument, method_of, receiver_of, rule
from fitguard.lint.script import Script


@rule("FG501")
def kept_graphs(script: Script) -> Iterator[Problem]:
    """Finds a PyTorch loss that is added to a total in a loop, with its graph."""
    losses = [script.bindings(receiver_of(call)) for call in script.method_calls("backward")]
    for statement in script.all(cst.AugAssign):
        loops = script.loops(statement)
        term = script.bindings(statement.value)
        is_loss = isinstance(statement.value, cst.Name) and term and any(term is loss for loss in losses)
        total = script.bindings(statement.target)
        # A total that is itself taken a gradient of needs the graphs.
        is_summed_for_backward = any(total is loss for loss in losses)
        made = script.value(statement.value)
        is_plain = (
            not isinstance(made, cst.Call)
            or method_of(made) in ("item", "detach")
            or script.qualified(made.func) == "float"
        )
        if loops and is_loss and not (is_summed_for_backward or is_plain or _is_without_gradients(script, statement)):
            yield Problem(statement, "The total keeps the graph of every loss. Add `loss.item()` instead.")


@rule("FG502")
def uncleared_outputs(script: Script) -> Iterator[Problem]:
    """Finds outputs that a Lightning step appends to a list which is never cleared."""
    cleared = [script.bindings(receiver_of(call)) for call in script.method_calls("clear", "pop")]
    for call in script.method_calls("append"):
        scope = script.scope(call)
        holder = script.bindings(receiver_of(call))
        in_step = isinstance(scope, cst.FunctionDef) and scope.name.value in ("training_step", "validation_step")
        is_kept = (
            len(holder) == 1 and isinstance(holder[0].value, cst.List) and script.scope(holder[0].node) is not scope
        )
        if in_step and is_kept and not any(holder is other for other in cleared):
            yield Problem(call, "This list grows in every epoch. Clear it at the end of each.", advice=True)


@rule("FG503")
def recompilation(script: Script) -> Iterator[Problem]:
    """Finds `jax.jit` of a new lambda in each round of an inner loop."""
    for call in script.calls_to("jax.jit"):
        if len(script.loops(call)) > 1 and isinstance(argument(call, "fun", 0), cst.Lambda):
            yield Problem(call, "Each round compiles a new function. Call `jax.jit` once, before the loop.")


def _is_without_gradients(script: Script, node: cst.CSTNode) -> bool:
    blocks = [outer for outer in script.ancestors(node) if isinstance(outer, cst.With)]
    switches = script.calls_to("torch.no_grad", "torch.inference_mode", "torch.set_grad_enabled")
    return any(script.among(switches, item) for block in blocks for item in block.items)
