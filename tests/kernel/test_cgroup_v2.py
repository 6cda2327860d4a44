"""The guard under Debian's kernel in QEMU: cgroup v2, `memory.oom.group`, and a host that has swap."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from fitguard.sizes import GIB, MIB
from harness import ROOT

HERE = Path(__file__).parent
DOWNLOADS = ROOT / "build/kernel"
# In the order of their dependencies.
MODULES = "virtio_ring virtio virtio_pci_legacy_dev virtio_pci_modern_dev virtio_pci virtio_blk 9pnet 9pnet_virtio"
MODULES += " netfs fscache 9p"
INIT = """#!/busybox sh
for module in {modules}; do /busybox insmod /$module.ko; done
/busybox mount -t 9p -o ro,trans=virtio,cache=loose,msize=512000 host /host
/busybox mount -t tmpfs none /host/mnt
/busybox mkdir /host/mnt/results /host/mnt/tmp
/busybox mount -t 9p -o trans=virtio results /host/mnt/results
/busybox mount -t proc none /host/proc
/busybox mount -t sysfs none /host/sys
/busybox mount -t cgroup2 none /host/sys/fs/cgroup
/busybox mount -t devtmpfs none /host/dev
/busybox ip link set lo up
export PATH=/usr/sbin:/usr/bin:/sbin:/bin TMPDIR=/mnt/tmp
export MLFLOW_DISABLE_TELEMETRY=true DO_NOT_TRACK=true NO_GCE_CHECK=true
/busybox chroot /host sh {script} {bin}
/busybox poweroff -f
"""


def unpacked_kernel():
    if not list(DOWNLOADS.glob("boot/vmlinuz-*")):
        DOWNLOADS.mkdir(parents=True, exist_ok=True)
        depends = subprocess.check_output(["apt-cache", "depends", "linux-image-amd64"], text=True)
        package = re.search(r"Depends: (linux-image-\S+)", depends)[1]
        subprocess.run(["apt-get", "download", package], cwd=DOWNLOADS, check=True)
        subprocess.run(["dpkg-deb", "--extract", next(DOWNLOADS.glob(f"{package}_*.deb")), DOWNLOADS], check=True)
    return next(DOWNLOADS.glob("boot/vmlinuz-*"))


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    kernel = unpacked_kernel()
    work, root, results = map(tmp_path_factory.mktemp, ("work", "root", "results"))
    for module in MODULES.split():
        shutil.copy(next(DOWNLOADS.glob(f"lib/modules/**/{module}.ko")), root)
    shutil.copy(shutil.which("busybox"), root)
    for script in ("train.py", "kept_use.py"):
        shutil.copy(HERE / script, results)
    (root / "host").mkdir()
    (root / "init").write_text(INIT.format(modules=MODULES, script=HERE / "guest.sh", bin=Path(sys.executable).parent))
    (root / "init").chmod(0o755)
    subprocess.run(f"find . | busybox cpio -o -H newc > {work}/initrd", shell=True, cwd=root, check=True)
    with open(work / "swap", "wb") as swap:
        swap.truncate(GIB)
    command = ["qemu-system-x86_64", "-cpu", "max", "-smp", "2", "-m", "3G", "-nographic", "-nic", "none", "-no-reboot"]
    command += ["-kernel", kernel, "-initrd", work / "initrd", "-append", "console=ttyS0 quiet panic=-1"]
    command += ["-drive", f"file={work}/swap,format=raw,if=virtio"]
    command += ["-virtfs", "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap"]
    command += ["-virtfs", f"local,path={results},mount_tag=results,security_model=none"]
    subprocess.run(command, stdin=subprocess.DEVNULL, check=True, timeout=1800)
    return results


def outcome(folder):
    events = dict(map(str.split, (folder / "memory.events").read_text().splitlines()))
    return int((folder / "status").read_text()), int(events["oom_group_kill"])


def test_without_fitguard_the_kernel_kills_the_whole_group(results):
    assert outcome(results / "unguarded") == (137, 1)


@pytest.mark.parametrize(
    ("case", "ending", "limit"),
    [
        ("limit", "out_of_memory", 400 * MIB),
        ("high", "out_of_memory", 400 * MIB),
        ("resized", "finished", GIB),
        ("swap", "finished", 400 * MIB),
    ],
)
def test_a_leak_is_stopped_with_a_report_exactly_when_it_could_not_go_on(results, case, ending, limit):
    assert outcome(results / case) == (23, 0), (results / case / "log").read_text()
    report = json.loads((results / case / "out/report.json").read_text())
    assert (report["ending"], report["settings"]["memory_limit"]) == (ending, limit)
    assert report["environment"]["container"]["cgroup_version"] == 2


@pytest.mark.parametrize("case", ["plain", "huge-pages", "generations"])
def test_use_is_measured_while_memory_is_plenty(results, case):
    answers = json.loads((results / f"use-{case}/log").read_text())
    assert (answers["read 32768"], answers["unread 32768"]) == (True, False)
    assert answers["read 524288"] is not False and answers["unread 524288"] is not True


@pytest.mark.parametrize("lru", ["", "generations-"])
@pytest.mark.parametrize("swap", ["some", "much"])
def test_under_reclaim_use_is_measured_rightly_or_not_at_all(results, lru, swap):
    assert int((results / "generations").read_text(), 16)
    answers = json.loads((results / f"use-{lru}{swap}-swap/log").read_text())
    assert [name for name, is_used in answers.items() if is_used is name.startswith("unread")] == []
