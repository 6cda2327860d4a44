"""What was public in the release of format 1 stays as it was. Additions pass."""

import json
from pathlib import Path

import pytest
from kfp import components, local

from harness import RELEASES, ROOT

RELEASE = ROOT / "tests/formats/1"


def test_nothing_public_is_removed_or_changed(project):
    described = project.python(ROOT / "tests/interface.py")
    assert described.code == 0, described.stderr
    today = json.loads(described.stdout)
    released = json.loads((RELEASE / "interface.json").read_text())
    # The script's own metrics have moved, as the changelog says.
    for name in [name for name in released if name.startswith("metric ") and "/" not in name]:
        released[name.replace(" ", " fitguard/script/")] = released.pop(name)
    # An input that was required may gain a default.
    for name in [name for name in released if name.endswith(" requires") and isinstance(today.get(name), list)]:
        for optional in set(released[name]) - set(today[name]):
            released[name].remove(optional)
            key = f"{name.removesuffix(' requires')} input {optional}"
            if key in released and key in today:
                released[key][1] = today[key][1]
    assert {name: today.get(name, "removed") for name in released} == released


@pytest.mark.parametrize("release", RELEASES)
def test_a_step_that_a_release_compiled_still_runs(project, monkeypatch, release):
    """Its code hands `run_train_step` that release's inputs and no others."""
    monkeypatch.chdir(project.folder)
    local.init(local.SubprocessRunner(use_venv=False), pipeline_root=str(project.folder / "root"))
    train = components.load_component_from_file(str(release / "component.yaml"))
    source = "import fitguard\nkept = []\nfor _ in fitguard.epochs(range(12)):\n    kept.append(b'x' * 2**24)\n"
    outputs = train(source=source, tracking_uri=f"sqlite:///{project.folder}/mlflow.db", defer_failure=True).outputs
    assert (outputs["verdict"], outputs["exit_code"], outputs["metrics"].metadata["epochs"]) == ("leak", 23, 12)
    assert outputs["summary"].startswith("Leak") and outputs["mlflow_run_id"]
    assert Path(outputs["report"].path).exists()
