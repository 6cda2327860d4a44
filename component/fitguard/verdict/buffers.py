"""Takes the filling of capped buffers out of the heap's growth."""

from collections.abc import Sequence

from fitguard.records import Sample


def buffers_that_fit(latest: Sample, samples: Sequence[Sample], limit: int | None) -> dict[str, int]:
    """The cap of each buffer that can fill up without reaching the limit, by holder."""
    known = {name: figures for sample in (*samples, latest) for name, figures in sample.buffers.items()}
    room = limit - (latest.tree or 0) if limit else None
    fitting = {}
    for name, (held, cap) in known.items():
        if cap is not None and (room is None or cap - held <= room):
            fitting[name] = cap
            room = None if room is None else room - (cap - held)
    return fitting


def held_by(name: str, samples: Sequence[Sample], heap: Sequence[int]) -> list[int]:
    """A buffer's bytes at each sample.

    A buffer is found only after it has raised suspicion. Before that, it gets the benefit of the doubt: the heap's
    growth is put down to it, as far as it holds that many bytes.
    """
    found = next((index for index, sample in enumerate(samples) if name in sample.buffers), None)
    if found is None:
        return [0] * len(samples)
    first = samples[found].buffers[name][0]
    before = [min(first, max(0, first - (heap[found] - level))) for level in heap[:found]]
    return before + [sample.buffers.get(name, (0, 0))[0] for sample in samples[found:]]
