"""Steps that share their folders, and the model that a step hands on."""

import os
import shutil

import pytest

from fitguard import journal
from fitguard.errors import UsageError
from fitguard.journal.records import FORMAT, End, Start
from fitguard.kubeflow import train
from fitguard.kubeflow.run_folders import checkpoint_folders, clear_results, show_results
from fitguard.kubeflow.saved_model import SavedModel
from fitguard.settings.settings import Settings
from harness import ROOT


def folders(root, **inputs):
    defaults = {name: spec.default for name, spec in train.component_spec.inputs.items()}
    return checkpoint_folders(root, defaults | inputs, identity=7)


@pytest.mark.parametrize("other", [{"kfp_run_id": "tuesday"}, {"kfp_task_name": "train-2"}, {"args": ["--lr", "1"]}])
def test_only_the_same_step_of_the_same_run_finds_its_checkpoints(tmp_path, other):
    [first] = folders(tmp_path, kfp_run_id="monday")
    first.mkdir(parents=True)
    assert folders(tmp_path, kfp_run_id="monday")[0] == first
    assert first not in folders(tmp_path, **{"kfp_run_id": "monday"} | other)


@pytest.mark.parametrize("run_id", ["", "{{$.pipeline_job_uuid}}", "night-{{$.pipeline_job_uuid}}"])
def test_without_a_run_id_only_a_declared_retry_resumes(tmp_path, monkeypatch, run_id):
    [first] = folders(tmp_path, kfp_run_id=run_id)
    first.mkdir(parents=True)
    assert first not in folders(tmp_path, kfp_run_id=run_id)
    monkeypatch.setenv("KFP_RETRY_INDEX", "1")
    assert folders(tmp_path, kfp_run_id=run_id)[0] == first


@pytest.mark.parametrize(
    ("stored_id", "ending", "resumes"),
    [("monday", "crashed", True), ("sunday", "crashed", False), ("", "crashed", True), ("", "finished", False)],
)
def test_checkpoints_at_the_top_resume_for_their_own_run(tmp_path, stored_id, ending, resumes):
    root = shutil.copytree(ROOT / "tests/formats/1/fit/saved", tmp_path / "saved")
    assert folders(root, kfp_run_id="monday")[0] == root
    path = root / journal.JOURNAL_NAME
    path.touch()
    tracking = {"tags": {"kfp.run_id": stored_id}}
    journal.append(
        path, Start(format=FORMAT, time=0, command=[], settings=Settings(), host={}, identity=7, tracking=tracking)
    )
    journal.append(path, End(time=1, ending=ending, status=0))
    assert (root in folders(root, kfp_run_id="monday")) == resumes


def test_the_top_of_the_output_has_the_latest_report_and_none_is_lost(tmp_path):
    (tmp_path / "report.json").write_text("sunday")
    for night in ("monday", "tuesday"):
        folder = tmp_path / "fitguard-runs" / night
        clear_results(tmp_path, folder)
        assert not (tmp_path / "report.json").exists()
        folder.mkdir()
        (folder / "report.json").write_text(night)
        show_results(tmp_path, folder)
        assert (tmp_path / "report.json").read_text() == night
    kept = sorted(path.read_text() for path in tmp_path.glob("fitguard-runs/*/report.json"))
    assert kept == ["monday", "sunday", "tuesday"]


@pytest.mark.parametrize("name", ["missing", "folder", "folder/empty", "stale", "."])
def test_a_model_that_this_run_did_not_save_is_refused(tmp_path, name):
    (tmp_path / "stale").write_text("last night's")
    saved = SavedModel(tmp_path / name)
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/empty").touch()
    with pytest.raises(UsageError, match="saved nothing"):
        saved.copy_to(tmp_path / "artifact", None)


def test_a_model_that_an_earlier_attempt_saved_is_handed_on(tmp_path):
    path = tmp_path / "best.keras"
    path.write_text("weights")
    os.utime(path, (200, 200))
    with pytest.raises(UsageError, match="older than this run"):
        SavedModel(path).copy_to(tmp_path / "artifact", resumed_since=300)
    SavedModel(path).copy_to(tmp_path / "artifact", resumed_since=100)
    assert (tmp_path / "artifact/best.keras").read_text() == "weights"
