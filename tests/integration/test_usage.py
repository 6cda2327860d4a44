import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from harness import ROOT


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.py"], "no script 'missing.py'"),
        (["-m", "json.missing"], "no module 'json.missing'"),
        (["--tolerance", "lots", "train.py"], "is not a size"),
        (["--on-leak", "explode", "train.py"], "Choose one of: fail, stop"),
        (["--output", "train.py/out", "train.py"], "cannot write to"),
        (["--output", "used", "train.py"], "already holds a run"),
        (["--tracking-uri", "htp://ann:hunter2@localhost", "train.py"], "'htp://localhost' is not"),
    ],
)
def test_bad_input_is_refused_in_one_line_and_changes_nothing(project, arguments, message):
    project.write("print('started')")
    old = project.write("earlier", name="used/report.json")
    before = set(project.folder.rglob("*"))
    result = project.fitguard("run", *arguments)
    assert (result.code, result.stdout, len(result.stderr.splitlines())) == (2, "", 1)
    assert message in result.stderr
    assert (set(project.folder.rglob("*")), old.read_text()) == (before, "earlier")


def test_help_imports_nothing_heavy(project):
    result = project.python("-X", "importtime", "-m", "fitguard", "--help")
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "fitguard.cli" in imported
    assert not imported & {"tensorflow", "keras", "mlflow", "numpy", "kfp", "jinja2"}


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    uv = shutil.which("uv", path=Path(sys.executable).parent)
    subprocess.run([uv, "build", "--quiet", "--wheel", "--out-dir", tmp_path, ROOT], check=True)
    files = [path for path in (ROOT / "component/fitguard").rglob("*.*") if path.suffix != ".pyc"]
    shipped = zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist()
    assert {str(path.relative_to(ROOT / "component")) for path in files} <= set(shipped)


@pytest.mark.slow
def test_verbose_logs_the_decision_and_changes_nothing_else(project):
    project.write("""
        import json, os, signal, time
        import fitguard

        print(json.loads(os.environ["_FITGUARD_WATCH"])["verbose"])
        signal.signal(signal.SIGUSR1, lambda *_: None)
        os.kill(os.getppid(), signal.SIGUSR1)
        kept = []
        for _ in range(12):
            kept.append(b"x" * 2**23)
            fitguard.epoch()
    """)
    quiet = project.run("train.py")
    verbose = project.run("--verbose", "train.py", "--token", "hunter2")
    assert (quiet.code, quiet.stdout, verbose.code, verbose.stdout) == (23, "False\n", 23, "True\n")
    assert "fitguard: [" not in quiet.stderr
    assert "hunter2" not in verbose.stderr
    decision = ("after 12 epochs: leak", 'finding: {"severity":"leak"', "exit code 23 follows from that verdict")
    for phrase in ("memory limit: ", "started ['train.py'", "caught SIGUSR1", "ended with status 0", *decision):
        assert phrase in verbose.stderr

    again = project.fitguard("report", quiet.output, env={"FITGUARD_VERBOSE": "1"})
    assert all(phrase in again.stderr for phrase in decision)
    assert "opened the MLflow run" in project.fitguard("sync", "--verbose", quiet.output).stderr
