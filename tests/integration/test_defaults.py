"""Under its default settings, fitguard loses nothing and changes nothing."""

import json

import pytest

from harness import TINY_MODEL, free_port

FLAT = """
import sys, time, fitguard
held = b"1" * int(sys.argv[1]) * 2**20
for epoch in range(6):
    time.sleep(0.05)
    fitguard.epoch()
"""


@pytest.fixture(autouse=True)
def on_the_server(server, monkeypatch):
    monkeypatch.setenv("FITGUARD_TRACKING_URI", server)


def test_a_cache_that_has_just_become_full_is_warned_of_and_not_stopped(project):
    script = """
    import functools, fitguard
    shard = functools.lru_cache(maxsize=4)(lambda number: b"x" * (100 * 2**20 + number))
    for epoch in fitguard.epochs(range(12)):
        shard(epoch % 4)
    print("saved")
    """
    project.write(script)
    result = project.run("--memory-limit", "520MiB", "train.py")
    assert (result.code, result.stdout) == (0, "saved\n"), result.stderr
    assert "the next epoch will reach the limit" in result.stderr


def test_pages_that_the_kernel_can_drop_do_not_count_toward_the_limit(project):
    script = """
    import mmap, time
    blocks = [mmap.mmap(-1, 60 * 2**20, mmap.MAP_PRIVATE) for _ in range(8)]
    for block in blocks:
        block[:: mmap.PAGESIZE] = b"x" * (len(block) // mmap.PAGESIZE)
        block.madvise(mmap.MADV_FREE)
        time.sleep(0.1)
    """
    project.write(script)
    result = project.run("--memory-limit", "300MiB", "train.py")
    assert (result.code, result.report["ending"]) == (0, "finished")
    assert result.report["peak_bytes"] < 300 * 2**20


FROZEN = """
import gc, weakref

class Corpus:
    def __init__(self):
        self.me = self

by_hand, by_itself = Corpus(), Corpus()
alive = [weakref.ref(by_hand), weakref.ref(by_itself)]
import keras
del by_itself
rows = [[index] for index in range(3_000_000)]
freed_by_itself = alive[1]() is None
del by_hand
gc.collect()
print(freed_by_itself, alive[0]() is None)
"""


def test_collections_free_what_was_made_before_the_framework_was_imported(project):
    project.write(FROZEN)
    assert project.run("train.py").stdout == "True True\n"


def test_no_secret_reaches_a_stored_file_or_mlflow(project, server):
    script = """
    import fitguard
    WEBHOOK_URL = "https://chat.example.com/a/FAKE4"
    kept = []
    for epoch in range(12):
        kept.append(b"x" * 2**21 + bytes(1))
        notify = "https://chat.example.com/bot123456789:AAHFAKE5abcdefghijklmnopqrstuvwxyz0/sendMessage"
        fitguard.epoch()
    """
    project.write(script)
    words = [
        "--webhook-url",
        "https://chat.example.com/hooks/FAKE1",
        "--opts",
        "DB.PASSWORD",
        "FAKE2",
        "-p",
        "api_key",
        "FAKE3",
    ]
    result = project.run("train.py", *words)
    run = project.mlflow(server).get_run(result.report["mlflow_run_id"])
    stored = [result.stderr, str(run), *(path.read_text() for path in result.output.iterdir())]
    assert "WEBHOOK_URL" in str(result.report["source"]) and not any("FAKE" in text for text in stored)


def test_a_run_whose_comparison_was_skipped_is_no_baseline(project, server, monkeypatch):
    project.write(FLAT)
    options = ["--baseline", "last", "--run-name", str(project.folder)]
    assert project.run(*options, "train.py", 20).code == 0
    down = ["--tracking-uri", f"http://127.0.0.1:{free_port()}"]
    unseen = project.run(*down, *options, "train.py", 200)
    assert (unseen.code, project.fitguard("sync", unseen.output).code) == (0, 0), unseen.stderr
    assert project.run(*options, "train.py", 200).code == 25
    assert project.fitguard("report", unseen.output, "--require-verdict").code == 24


def test_a_comment_with_a_reason_accepts_its_line(project):
    line = "    kept.append(b'x' * 2**21 + bytes(1))  # fitguard: accept - the audit needs them"
    project.write(f"import fitguard\nkept = []\nfor _ in fitguard.epochs(range(12)):\n{line}\n")
    result = project.run("train.py")
    assert (result.code, result.report["findings"][0]["severity"]) == (0, "accepted")


@pytest.mark.slow
def test_a_monitor_that_has_lost_samples_is_not_clean(project):
    script = """
    import fitguard, fitguard.probes.cgroup
    monitor = fitguard.MemoryMonitor()
    model.fit(x, y, epochs=8, verbose=0, callbacks=[fitguard.MemoryCleanup(), monitor])
    print(monitor.verdict)
    fitguard.probes.cgroup.Cgroup.memory_used = lambda self: 1 / 0
    model.fit(x, y, epochs=2, verbose=0, callbacks=[monitor])
    print(monitor.verdict)
    """
    project.write(TINY_MODEL, script)
    assert project.python("train.py").stdout.split() == ["clean", "inconclusive"]


def test_records_that_were_lost_while_the_disk_was_full_leave_the_epochs_unknown(project):
    script = """
    import resource, fitguard
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    for epoch in range(12):
        if epoch == 8:
            resource.setrlimit(resource.RLIMIT_FSIZE, (1, limits[1]))
        fitguard.epoch()
    """
    project.write(script)
    result = project.run("train.py")
    assert (result.code, result.report["verdict"], result.report["epochs"]) == (0, "inconclusive", None)
    assert "The script finished. " in result.stderr
    project.fitguard("report", result.output)
    assert json.loads((result.output / "report.json").read_text())["epochs"] is None
