"""The generated components and the example pipelines under KFP's SubprocessRunner."""

import json
import re
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from kfp import components, dsl, local

from fitguard.kubeflow.delivery import deliverable
from harness import ROOT, TINY_MODEL, TWO_LISTS, free_port

AWKWARD = ['it\'s "quoted"', "$(touch pwned)", "two\nlines", "naïve ✓", "crlf\r\n", "", "{other}"]


@pytest.fixture
def train(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    local.init(local.SubprocessRunner(use_venv=False), pipeline_root=str(project.folder / "root"))
    return components.load_component_from_file(str(ROOT / "component/component.yaml"))


def test_a_healthy_script_passes_the_step_with_its_outputs(train, server):
    script = "import mlflow; mlflow.log_metric('own', 1); model.fit(x, y, epochs=6); model.save('final.keras')"
    outputs = train(source=TINY_MODEL + script, tracking_uri=server, model_path="final.keras").outputs
    assert (outputs["verdict"], outputs["exit_code"], outputs["metrics"].metadata["epochs"]) == ("clean", 0, 6)
    assert "Clean" in Path(outputs["report"].path).read_text()
    assert Path(outputs["model"].path, "final.keras").exists()
    assert "" != outputs["mlflow_run_id"] != outputs["script_mlflow_run_id"] != ""


@pytest.mark.slow
def test_a_leaking_script_fails_the_step(train, server, capsys):
    with pytest.raises(RuntimeError, match="FAILURE"):
        train(script=str(ROOT / "examples/leaking.py"), args=["--epochs", "8"], tracking_uri=server)
    log = capsys.readouterr().out
    assert "Leak: memory grows by" in log
    assert "The report is an artifact of the step" in log and "/fitguard-runs/" not in log


def test_the_gate_gives_the_line_the_fix_and_the_address_of_what_was_not_accepted(train, project, server, capsys):
    gate = components.load_component_from_file(str(ROOT / "component/gate.yaml"))
    outputs = train(source=TWO_LISTS, tracking_uri=server, strict=True, accept=["waste"], defer_failure=True).outputs
    capsys.readouterr()
    with pytest.raises(RuntimeError, match="FAILURE"):
        gate(exit_code=outputs["exit_code"], summary=outputs["summary"])
    log = capsys.readouterr().out
    assert "Found at train.py:5, held by results" in log and "Accepted: " in log
    # The first where use was measured, and the second where only the source shows it.
    assert "Fix: The job uses the items of `results`" in log or "Fix: Do not collect" in log
    assert f"MLflow: {server}/#/experiments/0/runs/{outputs['mlflow_run_id']}" in log
    tags = project.mlflow(server).get_run(outputs["mlflow_run_id"]).data.tags
    assert (tags["fitguard.cause"], tags["fitguard.location"]) == ("kept-objects", "train.py:5")


@pytest.mark.slow
def test_after_an_outage_the_run_is_sent_from_the_journal_among_the_outputs(train, project, server, capsys):
    outputs = train(source=TWO_LISTS, tracking_uri=f"http://127.0.0.1:{free_port()}", defer_failure=True).outputs
    assert f"fitguard sync {outputs['journal'].uri}" in capsys.readouterr().out
    synced = project.fitguard("sync", outputs["journal"].uri, "--tracking-uri", server)
    run = project.mlflow(server).get_run(re.search(r"/runs/(\w+)", synced.stderr)[1])
    assert run.data.tags["fitguard.verdict"] == "leak"


@pytest.mark.slow
def test_fixed_folders_serve_every_night_and_only_a_retry_resumes(train, project, server, monkeypatch):
    source = "import os, fitguard\nfitguard.epoch()\nassert 'CRASH' not in os.environ\nopen('model', 'w').write('new')"
    output = project.folder / "reports"
    inputs = {"source": source, "tracking_uri": server, "model_path": "model", "output": str(output)}

    def epochs_of(run_id):
        outputs = train(**inputs, checkpoint_dir=str(project.folder / "saved"), kfp_run_id=run_id).outputs
        assert Path(outputs["model"].path, "model").read_text() == "new"
        report = json.loads((output / "report.json").read_text())
        assert report["mlflow_run_id"] == outputs["mlflow_run_id"]
        return report["epochs"]

    monkeypatch.setenv("CRASH", "1")
    with pytest.raises(RuntimeError, match="FAILURE"):
        epochs_of("monday")
    monkeypatch.delenv("CRASH")
    assert [epochs_of(run_id) for run_id in ("tuesday", "monday", "monday")] == [1, 2, 1]
    assert len(list(output.glob("fitguard-runs/*/report.json"))) == 4


@pytest.mark.parametrize("through_helper", [False, True])
def test_text_arrives_unchanged_and_the_run_of_kfps_plugin_stays_the_scripts(
    train, project, server, monkeypatch, through_helper
):
    client = project.mlflow(server)
    task_run = client.create_run("0", run_name="made by the plugin").info.run_id
    monkeypatch.setenv("MLFLOW_RUN_ID", task_run)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server)
    source = (
        "\ufeff# naïve $(touch pwned) 'a' \"b\"\r\nimport json, os, sys\r\n"
        "seen = [open(__file__, newline='').read(), sys.argv[2:], os.environ.get('MLFLOW_RUN_ID')]\r\n"
        "json.dump(seen, open(sys.argv[1], 'w'))\r\n"
    )
    inputs = {"source": source, "args": ["{model}/seen.json", *AWKWARD, 5], "tags": {"team": "vision"}}
    outputs = train(**deliverable(inputs) if through_helper else inputs).outputs
    assert json.loads(Path(outputs["model"].path, "seen.json").read_text()) == [source, [*AWKWARD, "5"], task_run]
    assert not list(project.folder.rglob("pwned"))
    run = client.get_run(task_run)
    assert (run.data.tags["fitguard.run_id"], run.info.run_name) == (outputs["mlflow_run_id"], "made by the plugin")
    assert run.data.tags["fitguard.verdict"] == outputs["verdict"]
    assert client.get_run(outputs["mlflow_run_id"]).data.tags["team"] == "vision"


@pytest.mark.slow
def test_a_project_from_an_artifact_with_an_extra_package_is_gated(train, project, server, monkeypatch, capsys):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    wheel = project.folder / "extra-1-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("extra.py", "WORD = 'installed'")
        archive.writestr("extra-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: extra\nVersion: 1\n")
        archive.writestr("extra-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr("extra-1.dist-info/RECORD", "")
    project.write("import extra; open('note', 'w'); print('extra is', extra.WORD)", name="code/app/main.py")
    gate = components.load_component_from_file(str(ROOT / "component/gate.yaml"))

    @dsl.pipeline
    def pipeline():
        code = dsl.importer(str(project.folder / "code"), dsl.Artifact).output
        options = {"tracking_uri": server, "require_verdict": True, "defer_failure": True}
        task = train(code=code, module="app.main", packages=[str(wheel)], **options)
        gate(exit_code=task.outputs["exit_code"], summary=task.outputs["summary"])

    with pytest.raises(RuntimeError, match="gate"):
        pipeline()
    assert "extra is installed" in capsys.readouterr().out
    assert list(project.folder.glob("root/*/train/report"))
    assert not (project.folder / "code/note").exists()


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({}, "no code to run"),
        ({"source": "pass", "module": "app"}, "ambiguous: source and module"),
        ({"script": "/nowhere/train.py"}, "no folder '/nowhere'"),
        ({"source": "pass", "args": [["nested"]]}, "args: expected a flat list"),
        ({"source": "pass", "args": ["{dataset}"]}, "no `dataset` input"),
        ({"source": "pass", "packages": ["./missing.whl"]}, "pip cannot install ./missing.whl"),
    ],
)
def test_bad_input_fails_the_step_before_training(train, inputs, message, monkeypatch, capsys):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    with pytest.raises(RuntimeError, match="FAILURE"):
        train(**inputs, defer_failure=True)
    log = capsys.readouterr().out
    assert message in log and "watching" not in log


def test_an_empty_model_is_not_registered(tmp_path):
    from pipelines.register import register_model

    with pytest.raises(SystemExit, match="model is empty"):
        register_model.python_func(dsl.Model(uri=str(tmp_path)), "digits", "run", "sqlite:///unused.db")


def test_a_pipeline_is_submitted_through_the_kfp_client(project):
    posted = {}

    class Api(BaseHTTPRequestHandler):
        def do_GET(self):
            self.answer({"experiments": []})

        def do_POST(self):
            posted[self.path] = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.answer({"experiment_id": "e", "run_id": "the-run"})

        def answer(self, body):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    with HTTPServer(("127.0.0.1", 0), Api) as api:
        threading.Thread(target=api.serve_forever).start()
        command = [
            "submit",
            "register",
            "--host",
            f"http://127.0.0.1:{api.server_port}",
            "tracking_uri=http://localhost:1",
        ]
        result = project.python("-m", "pipelines", *command, env={"PYTHONPATH": str(ROOT)})
        api.shutdown()
    assert result.stdout.splitlines()[-1] == "the-run", result.stderr
    run = posted["/apis/v2beta1/runs"]
    assert run["runtime_config"]["parameters"] == {"tracking_uri": "http://localhost:1"}
    assert "comp-gate" in json.dumps(run["pipeline_spec"])
