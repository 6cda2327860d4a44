"""Baselines, `compare`, `history` and `memory="auto"`, against a real MLflow server."""

import json
import re
import secrets
import shutil
import sys

import pytest
from kfp import dsl, local

from browser import chromium_page
from fitguard.kubeflow import add_training
from fitguard.sizes import GIB, MIB, parse_size
from harness import ROOT, free_port, journal_records, wait_for

FLAT = """
import sys, time, fitguard
held = b"1" * int(sys.argv[1]) * 2**20
for epoch in range(6):
    time.sleep(0.05)
    fitguard.epoch()
"""
# A filter of MLflow's could not quote it.
AWKWARD_NAME = 'ann\'s "100%" \\job'


@pytest.fixture
def where(server):
    return ["--tracking-uri", server, "--experiment", f"nights-{secrets.token_hex(4)}"]


def test_nights_are_compared_with_the_last_that_passed(project, server, where):
    project.write(FLAT)

    def night(mib, name=AWKWARD_NAME):
        return project.run(*where, "--run-name", name, "--baseline", "LAST", "--memory-limit", "2G", "train.py", mib)

    first = night(100)
    assert (first.code, first.report["comparison"]) == (0, None) and "no earlier run" in first.stderr
    assert night(900, AWKWARD_NAME.replace("%", "x")).report["comparison"] is None
    larger = night(300)
    comparison = larger.report["comparison"]
    assert (larger.code, comparison["baseline"]) == (25, first.report["mlflow_run_id"])
    assert "What grew: train.py:" in larger.stderr
    assert "command, from `train.py 100` to `train.py 300`" in larger.stderr
    fixed = night(100)
    assert (fixed.code, fixed.report["comparison"]["baseline"]) == (0, first.report["mlflow_run_id"])

    logged = project.mlflow(server).get_run(larger.report["mlflow_run_id"])
    assert (logged.info.status, logged.data.tags["fitguard.regressed"]) == ("FAILED", "true")
    assert logged.data.metrics["summary/recommended_memory_bytes"] == larger.report["recommended_memory_bytes"]
    with chromium_page() as page:
        page.goto((larger.output / "report.html").as_uri())
        assert page.inner_text("h1").startswith("Regression: the peak is 3")
        assert page.locator("svg:has(polyline.baseline) polyline").count() == 2
        assert page.locator("h2:text('Earlier runs') + svg circle").count() == 2
    assert project.fitguard("report", larger.output, "--max-regression", "500%").code == 0

    wasteful, other = json.loads(project.fitguard("history", *where, "--json").stdout)
    assert (wasteful["name"], wasteful["runs"], wasteful["limit_bytes"], other["runs"]) == (AWKWARD_NAME, 3, 2 * GIB, 1)
    assert wasteful["recommended_memory_bytes"] == fixed.report["recommended_memory_bytes"] < 300 * MIB

    (larger.output / "journal.jsonl").unlink()
    by_id = project.fitguard("compare", *where[:2], first.report["mlflow_run_id"], larger.output, "--json")
    assert (by_id.code, json.loads(by_id.stdout)) == (25, comparison)


@pytest.mark.slow
def test_a_scripts_own_run_stands_for_ours_as_a_baseline(project):
    project.write("import mlflow\nmlflow.set_experiment('theirs')\nmlflow.log_metric('own', 1)\n", FLAT)
    first = project.run("train.py", 1)
    assert project.run("--baseline", "last", "train.py", 200).code == 25
    assert project.run("--baseline", first.report["script_mlflow_run_ids"][0].upper(), "train.py", 200).code == 25
    assert re.fullmatch(
        r"EXPERIMENT .*\nDefault +train.py +3 +clean, too large .*\n", project.fitguard("history").stdout
    )


@pytest.mark.parametrize("baseline", ["0" * 32, "no-such-folder", "."])
def test_a_baseline_that_is_not_there_is_refused_before_training(project, where, baseline):
    project.write("print('trained')")
    result = project.run(*where, "--baseline", baseline, "train.py")
    assert (result.code, result.stdout, result.output.exists()) == (2, "", False) and "baseline: " in result.stderr


@pytest.mark.parametrize("baseline", ["last", "0" * 32])
@pytest.mark.slow
def test_an_outage_fails_no_job(project, baseline):
    project.write("import os\nprint([name for name in os.environ if 'MLFLOW_HTTP' in name])\n", FLAT)
    result = project.run("--tracking-uri", f"http://127.0.0.1:{free_port()}", "--baseline", baseline, "train.py", 1)
    assert (result.code, result.stdout) == (0, "[]\n") and "Nothing was compared" in result.stderr


@pytest.mark.parametrize(
    "start", ["spike()", "(worker := multiprocessing.Process(target=spike)).start(); worker.join()"]
)
def test_a_peak_between_the_samples_is_over_budget(project, where, start):
    script = "import multiprocessing, time\ndef spike():\n    held = b'1' * 2**27; time.sleep(2)\n"
    project.write(script, start, FLAT)
    result = project.run(*where, "--peak-budget", "100MiB", "train.py", 0)
    assert result.code == 25 and "Over budget" in result.stderr
    assert result.report["at_peak"][0]["locations"][0]["line"] == 3


def test_runs_of_the_last_release_are_compared_from_a_folder_and_from_metrics(project, server, where):
    old = shutil.copytree(ROOT / "tests/formats/1/run", project.folder / "old")
    stored = (old / "report.json").read_bytes()
    run_id = re.search(r"/runs/(\w+)", project.fitguard("sync", old, *where[:2]).stderr)[1]
    (old / "report.json").write_bytes(stored)
    project.mlflow(server).log_artifact(run_id, old / "report.json", "fitguard")
    result = project.fitguard("compare", *where[:2], run_id, old, "--json", "--html", "both.html")
    comparison = json.loads(result.stdout)
    assert (result.code, comparison["differences"]) == (0, [])
    assert comparison["baseline_peak_bytes"] == comparison["peak_bytes"] == json.loads(stored)["peak_bytes"]
    assert (project.folder / "both.html").read_text().count("<polyline") == 2


@pytest.mark.slow
def test_auto_memory_starts_at_the_maximum_shrinks_and_grows_after_a_kill(project, server, where, monkeypatch):
    monkeypatch.chdir(project.folder)
    local.init(local.SubprocessRunner(use_venv=False), pipeline_root=str(project.folder / "root"))
    job = {"tracking_uri": server, "experiment": where[-1]}

    @dsl.pipeline
    def nightly() -> str:
        tasks = add_training(source=FLAT, args=["100"], memory="auto", max_memory="4GiB", baseline="last", **job)
        return tasks.choose_memory.output

    assert parse_size(nightly().output, "") == 4 * GIB
    assert 120 * MIB < parse_size(nightly().output, "") < 400 * MIB
    [listed] = json.loads(project.fitguard("history", *where, "--json").stdout)
    assert (listed["name"], listed["runs"]) == ("nightly/train", 2)

    project.write("input()")
    with project.started(*where, "--run-name", "nightly/train", "--memory-limit", "1GiB", "train.py"):
        run_id = wait_for(lambda: journal_records(project.folder / "out", "tracked"))[0]["run_id"]
        wait_for(lambda: project.mlflow(server).get_run(run_id).data.tags.get("fitguard.limit_bytes"))
    assert parse_size(nightly().output, "") == 2 * GIB


@pytest.mark.slow
def test_the_example_of_five_nights(project, server):
    result = project.call(sys.executable, ROOT / "examples/five_nights.py", server)
    assert re.findall(r"ended with exit code (\d+)", result.stdout) == ["0", "0", "0", "25", "0"]
    assert "What grew: " in result.stderr and "parameters, from `82,689`" in result.stderr
