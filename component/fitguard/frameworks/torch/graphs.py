"""Measures the graph behind a tensor. It never reads a saved tensor, which could run the script's code."""

import heapq
from typing import Any

_MOST_NODES = 50_000
# The search ends after so many nodes without an older one.
_MOST_NODES_IN_VAIN = 3000
# A node with its edges, and without what it has saved.
_BYTES_PER_NODE = 600
# That of a node which stands for a weight.
_NO_NUMBER = 2**63


def graph_bytes(tensor: Any) -> int:
    """Counts the nodes on the way to the oldest. That way gets longer with each step that the graph spans."""
    oldest = tensor.grad_fn._sequence_nr()
    waiting = [oldest]
    nodes = {oldest: tensor.grad_fn}
    visited = length = 0
    while waiting and visited < min(_MOST_NODES, length + _MOST_NODES_IN_VAIN):
        number = heapq.heappop(waiting)
        visited += 1
        if number <= oldest:
            oldest = number
            length = visited
        for source, _ in nodes[number].next_functions:
            if source and (earlier := source._sequence_nr()) < _NO_NUMBER and earlier not in nodes:
                nodes[earlier] = source
                heapq.heappush(waiting, earlier)
    return _BYTES_PER_NODE * length
