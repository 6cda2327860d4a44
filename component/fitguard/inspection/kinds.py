"""Names and counts the objects of the kinds that are known to pile up.

The garbage collector's own list is not used. It holds tuples that are still being built, which a second reference
breaks, and reading it writes to every object, which copies the pages that a fork shares.
"""

import threading
from typing import Any

from fitguard.inspection.adapter import Adapters
from fitguard.inspection.objects import first_kind, loaded
from fitguard.journal.observations import GRAPHS

_KINDS = (
    ("arrays", "numpy", "ndarray"),
    ("tables", "pandas.core.generic", "NDFrame"),
    ("figures", "matplotlib.figure", "Figure"),
    ("figures", "matplotlib.backend_bases", "FigureManagerBase"),
    ("figures", "matplotlib.axes", "Axes"),
    ("log handlers", "logging", "Handler"),
    ("mappings", "mmap", "mmap"),
    ("closures", "types", "FunctionType"),
    ("closures", "types", "GeneratorType"),
    ("closures", "functools", "partial"),
    ("exceptions", "builtins", "BaseException"),
    ("exceptions", "types", "TracebackType"),
)


class Kinds:
    """Looks each class up once. One lasts for one inspection, so that it keeps no class alive."""

    def __init__(self, adapters: Adapters) -> None:
        self._adapters = adapters
        self._kinds = [*(kind for adapter in adapters for kind in adapter.kinds), *_KINDS]
        self._known: dict[int, str | None] = {}

    def of(self, value: object) -> str | None:
        cls = type(value)
        if id(cls) not in self._known:
            self._known[id(cls)] = first_kind(cls, self._kinds)
        kind = self._known[id(cls)]
        return GRAPHS if kind == "tensors" and any(adapter.holds_graph(value) for adapter in self._adapters) else kind


def count_kinds(reached: list[Any], adapters: Adapters) -> dict[str, int]:
    figures = loaded("matplotlib._pylab_helpers", "Gcf")
    return {
        **{kind: count for adapter in adapters for kind, count in adapter.counts(reached).items()},
        "figures": len(figures.figs) if figures else 0,
        "log handlers": len(loaded("logging", "_handlerList") or ()),
        "threads": threading.active_count(),
    }
