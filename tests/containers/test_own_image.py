"""The documented way into a team's own image."""

import json
import secrets
import subprocess
import sys
from pathlib import Path

import pytest

from engine import docker
from harness import ROOT, TINY_MODEL

TEAM_IMAGE = """
FROM fitguard-base:local
COPY packages /usr/local/lib/python3.11/dist-packages
ENTRYPOINT ["python3", "their_entry_point.py"]
"""


def versions(image):
    command = ["--network", "none", "--entrypoint", "python3", image, "-m", "pip", "list", "--format=freeze"]
    return set(docker("run", "--rm", *command).stdout.split())


@pytest.mark.soak
def test_an_old_cpu_only_image_keeps_every_package_and_gains_fitguard(project, tmp_path_factory):
    context, team = tmp_path_factory.mktemp("team"), f"fitguard-test-{secrets.token_hex(3)}"
    install = [Path(sys.executable).with_name("uv"), "pip", "install", "--quiet", "--python", sys.executable]
    subprocess.run([*install, "--target", context / "packages", "-r", ROOT / "tests/versions/oldest.txt"], check=True)
    (context / "Dockerfile").write_text(TEAM_IMAGE)
    project.write(TINY_MODEL, "model.fit(x, y, epochs=10, verbose=0, callbacks=[leak(2)])")
    (project.folder / "mlflow.db").unlink()
    project.folder.chmod(0o777)
    try:
        docker("build", "--tag", team, "--network", "none", context)
        arguments = [f"--build-arg={each}" for each in (f"BASE={team}", "TENSORFLOW=keep", "PIP_NO_INDEX=1")]
        subprocess.run(
            ["docker", "build", "--tag", f"{team}:guarded", "--network", "none", *arguments, ROOT], check=True
        )
        before, after = versions(team), versions(f"{team}:guarded")
        options = ["--rm", "--network", "none", "--volume", f"{project.folder}:/work", f"{team}:guarded"]
        run = docker("run", *options, "fitguard", "run", "--output", "out", "train.py", check=False)
    finally:
        docker("rmi", f"{team}:guarded", team, check=False)
    assert "tensorflow-cpu==2.15.0" in before and before < after
    assert not any(each.startswith("tensorflow==") for each in after)
    assert run.returncode == 23, run.stderr
    report = json.loads((project.folder / "out/report.json").read_text())
    assert (report["environment"]["tensorflow"], report["environment"]["mlflow"]) == ("2.15.0", "2.14.0")
    assert report["mlflow_run_id"]
