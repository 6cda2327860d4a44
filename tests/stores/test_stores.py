"""MLflow as teams run it: on a real PostgreSQL, with artifacts on a real S3-compatible server, and with workspaces."""

import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import urllib.request
from contextlib import contextmanager

import boto3
import pytest

from harness import free_port, running_server, steps_of, wait_for

LEAKING = """
import fitguard
kept = []
for epoch in range(8):
    kept.append(bytes([epoch]) * 2**21)
    fitguard.epoch(loss=1 / (epoch + 1))
"""


@contextmanager
def listening(command, port, **options):
    def accepts():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command, stderr=subprocess.DEVNULL, **options) as process:
        try:
            wait_for(lambda: accepts() or process.poll() is not None)
            yield
        finally:
            process.send_signal(signal.SIGINT)  # On SIGTERM, PostgreSQL waits for its clients.


@pytest.fixture(scope="module")
def postgres():
    """The part of its URI after the scheme."""
    port = free_port()
    # PostgreSQL refuses to run as root.
    as_user = {"user": "nobody", "cwd": "/"} if os.getuid() == 0 else {}
    with tempfile.TemporaryDirectory() as folder:
        if as_user:
            shutil.chown(folder, "nobody")
        subprocess.run(["initdb", "--auth=trust", "--username=team", "--no-sync", folder], check=True, **as_user)
        command = ["postgres", "-D", folder, "-h", "127.0.0.1", "-p", str(port), "-k", ""]
        with listening(command, port, **as_user):
            wait_for(lambda: subprocess.run(["pg_isready", "-h", "127.0.0.1", "-p", str(port)]).returncode == 0)
            yield f"://team:hunter2@127.0.0.1:{port}/postgres"


@pytest.fixture
def s3(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("s3")
    (folder / "bucket").mkdir()
    port = free_port()
    address = f"http://127.0.0.1:{port}"
    variables = {"AWS_ACCESS_KEY_ID": "team", "AWS_SECRET_ACCESS_KEY": "key", "AWS_EC2_METADATA_DISABLED": "true"}
    for name, value in (variables | {"MLFLOW_S3_ENDPOINT_URL": address, "AWS_DEFAULT_REGION": "us-east-1"}).items():
        monkeypatch.setenv(name, value)
    with listening(["rclone", "serve", "s3", "--addr", f"127.0.0.1:{port}", "--auth-key", "team,key", folder], port):
        yield boto3.client("s3", endpoint_url=address)


def without(project, module):
    """Variables under which a module seems not to be installed."""
    project.write(f"import sys; sys.modules[{module!r}] = None", name=f"no-{module}/sitecustomize.py")
    return {"PYTHONPATH": str(project.folder / f"no-{module}")}


def test_a_run_reaches_postgresql_and_its_report_reaches_s3(project, postgres, s3):
    project.write(LEAKING)
    client = project.mlflow(f"postgresql{postgres}")
    client.create_experiment("team", "s3://bucket/team")
    for scheme in ("postgresql", "postgresql+psycopg2"):
        result = project.run("--tracking-uri", scheme + postgres, "--experiment", "team", "train.py")
        assert result.code == 23 and "cannot log" not in result.stderr and "hunter2" not in result.stderr
        run_id = result.report["mlflow_run_id"]
        assert steps_of(client, run_id, "fitguard/script/loss") == list(range(8))
        assert client.get_run(run_id).data.tags["fitguard.verdict"] == "leak"
        page = s3.get_object(Bucket="bucket", Key=f"team/{run_id}/artifacts/fitguard/report.html")["Body"].read()
        assert b"Leak: memory grows" in page

    options = ["--tracking-uri", f"postgresql{postgres}", "--experiment", "team"]
    assert project.fitguard("env", "--connect", *options).code == 0
    refused = project.fitguard("env", "--connect", "--json", *options, env={"AWS_SECRET_ACCESS_KEY": "wrong"})
    tracking = json.loads(refused.stdout)["tracking"]
    assert (refused.code, tracking["writable"], tracking["stores_artifacts"]) == (1, True, False)
    assert len(client.search_runs([client.get_experiment_by_name("team").experiment_id])) == 2

    lacking = project.run(*options, "train.py", env=without(project, "boto3"))
    assert lacking.code == 23 and "`pip install boto3`" in lacking.stderr
    assert client.get_run(lacking.report["mlflow_run_id"]).data.tags["fitguard.verdict"] == "leak"


def test_sync_takes_a_steps_journal_from_kfps_store(project, postgres, s3):
    project.write(LEAKING)
    result = project.run("--tracking-uri", f"http://127.0.0.1:{free_port()}", "train.py")
    s3.upload_file(str(result.output / "journal.jsonl"), "bucket", "pipeline/train/journal")
    synced = project.fitguard(
        "sync", "minio://bucket/pipeline/train/journal", "--tracking-uri", f"postgresql{postgres}"
    )
    assert synced.code == 0, synced.stderr
    [run] = project.mlflow(f"postgresql{postgres}").search_runs(["0"])
    assert (run.info.status, run.data.tags["fitguard.verdict"]) == ("FAILED", "leak")
    assert "cannot read s3://bucket/nothing" in project.fitguard("sync", "s3://bucket/nothing").stderr


def test_a_workspace_has_no_experiment_0(project, tmp_path_factory):
    project.write(LEAKING)
    with running_server(tmp_path_factory.mktemp("server"), options=["--enable-workspaces"]) as uri:
        create = urllib.request.Request(f"{uri}/api/3.0/mlflow/workspaces", b'{"name": "vision"}')
        create.add_header("Content-Type", "application/json")
        urllib.request.urlopen(create)
        result = project.run("--tracking-uri", uri, "train.py", env={"MLFLOW_WORKSPACE": "vision"})
    assert result.code == 23 and "cannot log" not in result.stderr
    assert "/experiments/0/" not in result.report["mlflow_url"]
