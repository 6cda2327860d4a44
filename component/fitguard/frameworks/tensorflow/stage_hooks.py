"""Notes the stages of tf.data that hold many elements, with their lines and sizes."""

import sys
import time
from collections.abc import Callable
from typing import Any

from fitguard.frameworks.private_names import works
from fitguard.frameworks.tensorflow.pipelines import element_bytes
from fitguard.inspection.objects import loaded
from fitguard.journal.observations import Location
from fitguard.journal.records import Stage
from fitguard.recorder.reporter import Reporter
from fitguard.sizes import MIB
from fitguard.source.user_code import calling_line, cell_name, is_user_file
from fitguard.source.user_source import lines_around

_LEAST_BYTES = 8 * MIB
# A stage whose elements have no known size is noted from so many of them on.
_LEAST_ELEMENTS = 100


class StageHooks:
    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter
        self._noted: dict[Location, int | None] = {}

    def add(self, kind: str, original: Callable[..., Any], dataset: Any, /, *args: Any, **kwargs: Any) -> Any:
        stage = original(dataset, *args, **kwargs)
        with self._reporter.guard("noting a stage of tf.data"):
            is_eager = loaded("tensorflow", "executing_eagerly")()
            if is_user_file(sys._getframe(2).f_code.co_filename) and is_eager and works("caches"):
                self._note(kind, dataset, args[0] if args else kwargs.get("buffer_size", kwargs.get("filename")))
        return stage

    def _note(self, kind: str, dataset: Any, argument: Any) -> None:
        if kind == "cache" and argument:  # It is kept in a file.
            return
        cardinality = int(dataset.cardinality())
        bounds = [count for count in (cardinality, -1 if kind == "cache" else int(argument)) if count >= 0]
        if kind == "prefetch" and int(argument) < 0:  # tf.data sizes it by the memory that is free.
            return
        each = element_bytes(dataset)
        size = min(bounds) * each if bounds and each else None
        is_text = all(dtype.name == "string" for dtype in dataset._flat_types[:1])
        is_large = size >= _LEAST_BYTES if size else not is_text and min(bounds, default=sys.maxsize) >= _LEAST_ELEMENTS
        place = calling_line()
        if is_large and place and self._noted.get(place, 0) != size:
            self._noted[place] = size
            shown = Location(file=cell_name(place.file) or place.file, line=place.line)
            source = {shown.file: lines_around(place)}
            self._reporter.write(
                Stage(
                    process=self._reporter.process,
                    time=time.time(),
                    kind=kind,
                    location=shown,
                    size=size,
                    source=source,
                )
            )
