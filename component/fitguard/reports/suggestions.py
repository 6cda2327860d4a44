"""Advice that this run's own figures support. Each piece cites its figure."""

from collections.abc import Iterator

import msgspec

from fitguard.analysis.run import Run
from fitguard.journal.enums import Resource
from fitguard.journal.records import Sample
from fitguard.sizes import MIB, format_size

_TIGHT = 0.8
_VERY_TIGHT = 0.9
_LARGE = 512 * MIB
_HOT_SECONDS = 10
_HOT_STEPS = 256
_LONG_SECONDS = 300
_RECOMPUTE = "`keras.remat` or `tf.recompute_grad` on the largest blocks trades time for memory."


class Suggestion(msgspec.Struct):
    """A piece of advice, and the figure behind it."""

    name: str
    figure: str
    advice: str


def suggestions(run: Run) -> list[Suggestion]:
    series = run.main_series
    if series is None or series.last is None:
        return []
    return [*_for_steps(run, series.last), *_for_memory(run, series.last), *_for_speed(run, series.last)]


def _for_steps(run: Run, sample: Sample) -> Iterator[Suggestion]:
    """Suggests ways to shrink a step's activations and gradients, where the limit is near."""
    host = (Resource.MEMORY, sample.tree or 0, sample.need or 0, run.settings.memory_limit)
    devices = [(name, *figures, sample.gpu_limits.get(name)) for name, figures in sample.gpus.items()]
    for name, between, peak, limit in (host, *devices):
        if not limit or peak < _TIGHT * limit or peak - between < peak / 3:
            continue
        figure = f"Steps take {format_size(peak - between)}, and fill {name} to {peak / limit:.0%} of its limit."
        yield Suggestion("batch-size", figure, "Lower the batch size. `gradient_accumulation_steps` keeps its effect.")
        if name != Resource.MEMORY and run.workload.get("dtype") == "float32":
            yield Suggestion("mixed-precision", figure, "Mixed precision about halves the activations on a GPU.")
        if peak >= _VERY_TIGHT * limit:
            yield Suggestion("recompute", figure, _RECOMPUTE)


def _for_memory(run: Run, sample: Sample) -> Iterator[Suggestion]:
    arrays = run.workload.get("array_bytes", 0)
    if run.peak and arrays >= max(_LARGE, run.peak / 4):
        figure = f"`fit` was given {format_size(arrays)} of arrays, {arrays / run.peak:.0%} of the peak."
        yield Suggestion("streaming", figure, "Stream them from disk with tf.data or a `PyDataset`.")
    has_arenas = run.start.host.get("allocator") not in ("tcmalloc", "jemalloc")
    if has_arenas and sample.anonymous and sample.live and sample.heap and sample.heap_reserved:
        idle = min(sample.anonymous - sample.live, sample.heap_reserved - sample.heap)
        if idle >= max(_LARGE, sample.anonymous / 3):
            figure = f"{format_size(idle)} of the heap is resident but not in use."
            yield Suggestion("allocator", figure, "Set MALLOC_ARENA_MAX=2, so that threads share their free memory.")


def _for_speed(run: Run, sample: Sample) -> Iterator[Suggestion]:
    steps = run.workload.get("eager_steps", 0)
    seconds = run.workload.get("eager_seconds", 0)
    if steps >= _HOT_STEPS and seconds >= _HOT_SECONDS:
        figure = f"At least {steps:,} training steps ran eagerly, over {seconds:.0f} s."
        yield Suggestion("tf-function", figure, "Wrap the training step in `tf.function`.")
    trained = sample.time - run.start.time
    if sample.gpus and run.workload.get("xla") is False and trained >= _LONG_SECONDS:
        figure = f"The model trained on a GPU for {trained / 60:.0f} minutes without XLA."
        yield Suggestion("xla", figure, "Try `jit_compile=True`, which fuses operations.")
