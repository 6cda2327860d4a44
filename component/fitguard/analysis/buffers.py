"""Takes what tf.data's caches and prefetch buffers hold out of a signal."""

from collections.abc import Sequence

from fitguard.analysis.trend import Point
from fitguard.journal.records import Sample

# A pool hands out chunks of up to twice the size asked for.
_LARGEST_CHUNK_RATIO = 2


def with_known_cap(samples: Sequence[Sample]) -> dict[str, tuple[int, int]]:
    """The latest bytes of each buffer, and its bytes when full."""
    latest = {name: figures for sample in samples for name, figures in sample.buffers.items()}
    return {name: (held, cap) for name, (held, cap) in latest.items() if cap is not None}


def held_by(name: str, samples: Sequence[Sample], points: Sequence[Point]) -> list[Point]:
    return _filled_in([sample.buffers.get(name, (None,))[0] for sample in samples], points)


def subtracted(points: Sequence[Point], part: Sequence[Point]) -> list[Point]:
    return [(position, level - size) for (position, level), (_, size) in zip(points, part, strict=True)]


def without_prefetched(points: Sequence[Point], samples: Sequence[Sample], *, in_pool: bool) -> list[Point]:
    """The pool without the most that prefetched batches can take in it, or the heap without those outside the pool.

    TensorFlow copies a NumPy batch into its pool only if it is not aligned, which depends on the allocator.
    """
    least = min(sample.tensors or 0 for sample in samples)
    sizes = []
    for sample in samples:
        size = sample.prefetched
        if size:
            size = _LARGEST_CHUNK_RATIO * size if in_pool else max(0, size - ((sample.tensors or 0) - least))
        sizes.append(size)
    return subtracted(points, _filled_in(sizes, points))


def _filled_in(sizes: Sequence[int | None], points: Sequence[Point]) -> list[Point]:
    """A buffer's bytes at each point.

    A buffer may be found only after memory has grown. That growth is put down to it, as far as it holds so much.
    """
    found = next((index for index, size in enumerate(sizes) if size is not None), len(sizes) - 1)
    first = sizes[found] or 0
    before = [(x, min(first, max(0, first - (points[found][1] - level)))) for x, level in points[:found]]
    return [*before, *((x, size or 0) for (x, _), size in zip(points[found:], sizes[found:], strict=True))]
