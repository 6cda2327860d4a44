"""Each allocator is really preloaded. CI installs them; elsewhere those that are missing are skipped."""

import json
import os
from ctypes.util import find_library

import pytest

from fitguard.sizes import MIB
from harness import Project

PROBE = """
import json, os
from fitguard.probes import heap, process

before = heap.in_use()
blocks = [bytes([1]) * 2**16 for _ in range(2**11)]
grown, native, mapped = heap.in_use() - before, heap.read(), heap.mapped()
last = blocks[-1]
resident = process.unreclaimable(os.getpid())
del blocks
heap.trim()
print(json.dumps([heap.allocator(), grown, native and native.in_use <= native.reserved <= mapped * 1.1,
                  resident - process.unreclaimable(os.getpid())]))
"""


@pytest.mark.parametrize(
    ("library", "name"),
    [("c", "glibc"), ("tcmalloc_minimal", "tcmalloc"), ("jemalloc", "jemalloc"), ("mimalloc", "unknown")],
)
def test_the_heap_is_read_and_trimmed_or_anonymous_memory_stands_in(tmp_path, library, name):
    if not (found := find_library(library)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"lib{library} is not installed")
    result = Project(tmp_path).python("-c", PROBE, env={"LD_PRELOAD": found})
    allocator, grown, consistent, returned = json.loads(result.stdout)
    assert (allocator, grown) == (name, pytest.approx(140 * MIB, rel=0.2))
    assert consistent is (None if name == "unknown" else True)
    assert name == "unknown" or returned > 100 * MIB
