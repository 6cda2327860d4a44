import os

import pytest

from fitguard.inspection.adapter import DeviceMemory
from fitguard.probes import gpu, heap, process
from fitguard.probes.cgroup import Cgroup
from fitguard.recorder.sampler import PoolEstimate
from fitguard.sizes import GIB, MIB


def write_tree(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def test_heap_and_status_see_an_allocation():
    before = heap.read().in_use, process.unreclaimable(os.getpid())
    block = b"x" * (256 * MIB)
    assert heap.read().in_use - before[0] == pytest.approx(len(block), rel=0.1)
    assert process.unreclaimable(os.getpid()) - before[1] > len(block) / 2


def test_cgroup_v2_takes_the_lowest_limit_above_the_process(tmp_path):
    files = {
        "proc/cgroup": "0::/pod/step\n",
        "proc/mountinfo": f"1 0 0:1 / {tmp_path}/cg rw - cgroup2 cgroup2 rw\n",
        "cg/pod/memory.max": f"{2 * GIB}\n",
        "cg/pod/step/memory.max": "max\n",
        "cg/pod/step/memory.current": "123\n",
        "cg/pod/step/memory.events": "oom 2\noom_kill 1\n",
        "cg/pod/step/cpu.max": "150000 100000\n",
    }
    write_tree(tmp_path, files)
    cgroup = Cgroup("memory", tmp_path / "proc")
    assert (cgroup.memory_limit(), cgroup.memory_used(), cgroup.oom_kills(), cgroup.cpu_limit()) == (
        2 * GIB,
        123,
        1,
        1.5,
    )


def test_cgroup_v1_without_a_limit_and_mounted_at_its_own_folder(tmp_path):
    files = {
        "proc/cgroup": "4:memory:/docker/abc\n0::/\n",
        "proc/mountinfo": f"1 0 0:1 /docker/abc {tmp_path}/cg rw - cgroup cgroup rw,memory\n",
        "cg/memory.limit_in_bytes": "9223372036854771712\n",
        "cg/memory.usage_in_bytes": "123\n",
    }
    write_tree(tmp_path, files)
    cgroup = Cgroup("memory", tmp_path / "proc")
    assert (cgroup.version, cgroup.memory_limit(), cgroup.memory_used()) == (1, None, 123)


def test_what_cannot_be_measured_is_none(tmp_path):
    cgroup = Cgroup("memory", tmp_path)
    assert (cgroup.memory_limit(), cgroup.memory_used(), cgroup.cpu_limit()) == (None, None, None)


def test_a_gpu_without_a_driver_is_found_on_the_bus(tmp_path):
    write_tree(
        tmp_path, {"a/vendor": "0x10de\n", "a/class": "0x030200\n", "b/vendor": "0x10de\n", "b/class": "0x0403\n"}
    )
    assert [each["vendor"] for each in gpu._from_pci_bus(tmp_path)] == ["NVIDIA"]


def test_the_pool_takes_a_jump_of_the_heap_only_when_tensors_grew():
    pool = PoolEstimate()
    first = pool.update(100 * MIB, DeviceMemory(4 * MIB, 7 * MIB))
    assert pool.update(116 * MIB, DeviceMemory(4 * MIB, 7 * MIB)) == first
    assert pool.update(133 * MIB, DeviceMemory(12 * MIB, 15 * MIB)) == first + 16 * MIB
