"""The verdict and the guard in a real gVisor sandbox, whose /proc tells no process's anonymous memory."""

import json
import shutil
import sys
from pathlib import Path

from harness import FITGUARD

SCRIPT = """
import fitguard
kept = []
for epoch in range(100):
    kept.append(bytes([epoch]) * 24 * 2**20)
    fitguard.epoch()
"""


def test_a_leak_is_stopped_at_the_limit_that_was_given(project, tmp_path_factory):
    project.write(SCRIPT)
    # The sandbox's writes stay in it, so the report comes out through its output.
    command = f"{FITGUARD} run --memory-limit 500MiB --output out train.py; cat out/report.json"
    flags = ["--network=none", "--ignore-cgroups", "--root", tmp_path_factory.mktemp("runsc")]
    result = project.call(shutil.which("runsc"), *flags, "do", "sh", "-c", command)
    report = json.loads(result.stdout)
    assert (report["verdict"], report["ending"], report["faults"]) == ("leak", "out_of_memory", []), result.stderr
    assert report["findings"][0]["locations"][0]["line"] == 5
    assert 400 * 2**20 < report["peak_bytes"] < 600 * 2**20


def test_the_sandboxs_answers_about_use_are_not_believed(project, tmp_path_factory):
    flags = ["--network=none", "--ignore-cgroups", "--root", tmp_path_factory.mktemp("runsc")]
    script = Path(__file__).with_name("kept_use.py")
    result = project.call(shutil.which("runsc"), *flags, "do", sys.executable, script, "0")
    assert set(json.loads(result.stdout).values()) == {None}, result.stderr
