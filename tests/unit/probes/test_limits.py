"""The guard's limits, from the files of a real cgroup v2. `make test-kernel` shows where they came from."""

import shutil
from pathlib import Path

import pytest

from fitguard.probes import process
from fitguard.probes.cgroup import Cgroup
from fitguard.probes.pressure import read_limits
from fitguard.sizes import GIB, MIB

REAL = Path(__file__).parent / "cgroup_v2"


@pytest.fixture
def cgroup(tmp_path, monkeypatch):
    monkeypatch.setattr(process, "machine_memory_and_swap", lambda: (16 * GIB, 8 * GIB))

    def make(**changed):
        group = shutil.copytree(REAL, tmp_path / "limit", dirs_exist_ok=True)
        (group / "mountinfo").write_text(f"1 0 0:1 / {tmp_path} rw - cgroup2 none rw\n")
        for name, value in changed.items():
            (group / f"memory.{name.replace('_', '.')}").write_text(f"{value}\n")
        return Cgroup("memory", group)

    return make


def test_the_real_files_are_read(cgroup):
    group = cgroup()
    assert (group.version, group.memory_limit(), group.memory_high(), group.swap_limit()) == (2, 400 * MIB, None, 0)
    assert 96 * MIB < group.unreclaimable() < group.memory_used()


@pytest.mark.parametrize(
    ("changed", "chosen", "limit", "stops_at"),
    [
        ({}, None, 400, 376),
        ({}, 300 * MIB, 300, 276),
        ({"high": 300 * MIB}, None, 300, 300),
        ({"swap_max": 100 * MIB}, None, 400, 476),
        ({"swap_max": 100 * MIB, "high": 300 * MIB}, None, 400, 476),
        ({"swap_max": "max"}, None, 400, 8549),
        ({"max": "max"}, None, 16384, 15892),
    ],
)
def test_only_the_swap_that_the_group_may_use_moves_the_stop(cgroup, changed, chosen, limit, stops_at):
    limits = read_limits(chosen, cgroup(**changed))
    assert (limits.limit // MIB, limits.script_ceiling // MIB) == (limit, stops_at)


@pytest.mark.parametrize(
    ("files", "swap"),
    [
        ({"memsw.limit_in_bytes": GIB}, 0),
        ({"memsw.limit_in_bytes": 3 * GIB}, 2 * GIB),
        ({"swappiness": 0}, 0),
        ({}, None),
    ],
)
def test_cgroup_v1_counts_memory_and_swap_together(tmp_path, files, swap):
    (tmp_path / "cgroup").write_text("4:memory:/\n")
    (tmp_path / "mountinfo").write_text(f"1 0 0:1 / {tmp_path} rw - cgroup cgroup rw,memory\n")
    for name, value in {"limit_in_bytes": GIB, **files}.items():
        (tmp_path / f"memory.{name}").write_text(f"{value}\n")
    group = Cgroup("memory", tmp_path)
    # As under gVisor, there is no memory.stat.
    assert (group.memory_limit(), group.swap_limit(), group.unreclaimable()) == (GIB, swap, None)
