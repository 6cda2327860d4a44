"""component.yaml under KFP's SubprocessRunner."""

from pathlib import Path

import pytest
from kfp import components, local

from harness import ROOT, TINY_MODEL


@pytest.fixture
def train(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    local.init(local.SubprocessRunner(use_venv=False), pipeline_root=str(project.folder / "root"))
    return components.load_component_from_file(str(ROOT / "component/component.yaml"))


def test_a_healthy_script_passes_the_step(train, server):
    task = train(source=TINY_MODEL + "model.fit(x, y, epochs=6)", tracking_uri=server)
    assert task.outputs["verdict"] == "clean"
    assert "Clean" in Path(task.outputs["report"].path).read_text()


def test_a_leaking_script_fails_the_step(train, server, capsys):
    with pytest.raises(RuntimeError, match="FAILURE"):
        train(script=str(ROOT / "examples/leaking.py"), args=["--epochs", "8"], tracking_uri=server)
    assert "Leak: memory grows by" in capsys.readouterr().out
