import json

import pytest

from fitguard.sizes import MIB
from harness import ROOT, TINY_MODEL, epoch_samples, journal_records, steps_of, wait_for


def test_a_leaking_script_fails_with_its_rate_in_every_output(project):
    result = project.run("--experiment", "digits", ROOT / "examples/leaking.py", "--lr", "0.01", "--epochs", "10")
    report = result.report
    assert (result.code, report["verdict"], report["ending"], report["epochs"]) == (23, "leak", "finished", 10)
    assert report["findings"][0]["bytes_per_epoch"] == pytest.approx(1797 * 256 * 4, rel=0.1)
    assert [each["name"] for each in report["review"]] == ["kept-tensors"]
    assert report["peak_bytes"] > 100 * MIB
    assert report["environment"]["backend"] == "cpu"

    assert "Epoch 10/10" in result.stdout and "fitguard" not in result.stdout
    assert result.ours[0].startswith("fitguard: watching")
    for expected in (
        "▁",
        "█",
        "MiB per epoch",
        "held by ActivationLog.history",
        "report.html",
        "mlflow ui --backend-store-uri sqlite:///",
    ):
        assert expected in result.stderr
    assert "\x1b" not in result.stderr

    client = project.mlflow()
    run = client.get_run(report["mlflow_run_id"])
    assert client.get_experiment(run.info.experiment_id).name == "digits"
    assert (run.info.status, run.data.tags["fitguard.verdict"]) == ("FAILED", "leak")
    assert len(run.data.tags["mlflow.note.content"].splitlines()) == 2
    assert run.data.params["fitguard.env.backend"] == "cpu"
    figures = "live_mib rss_mib anonymous_mib python_blocks epoch_peak_mib cgroup_used_mib threads open_files"
    for key in (
        "fitguard/script/loss",
        "fitguard/script/val_accuracy",
        "memory/epoch_seconds",
        "memory/cleanup_freed_mib",
    ):
        assert steps_of(client, run.info.run_id, key) == list(range(10))
    assert {f"memory/{name}" for name in figures.split()} <= set(run.data.metrics)


@pytest.mark.slow
def test_metrics_reach_a_server_during_training_and_no_secret_does(project, server):
    script = """
    model.fit(x, y, epochs=4)
    input()
    spike = keras.callbacks.LambdaCallback(on_epoch_begin=lambda epoch, _: epoch == 2 and np.ones(2**25).sum())
    odd = keras.callbacks.LambdaCallback(on_epoch_end=lambda _, logs: logs.update({"top@5 %": np.nan}))
    model.fit(x, y, epochs=4, verbose=0, callbacks=[spike, odd])
    """
    project.write(TINY_MODEL, script)
    client = project.mlflow(server)
    uri = server.replace("//", "//ann:hunter2@")
    with project.started("--tracking-uri", uri, "--run-name", "live", "train.py", "--token", "hunter2") as run:
        run_id = wait_for(lambda: journal_records(project.folder / "out", "tracked"))[0]["run_id"]
        wait_for(lambda: steps_of(client, run_id, "memory/live_mib") == [0, 1, 2, 3])
        assert client.get_run(run_id).info.status == "RUNNING"
        stdout, stderr = run.communicate("\n")
    logged = client.get_run(run_id)
    assert (run.returncode, logged.info.status, logged.data.tags["fitguard.verdict"]) == (0, "FINISHED", "clean")
    assert "━━━" in stdout
    assert steps_of(client, run_id, "fitguard/script/loss") == list(range(8))
    assert steps_of(client, run_id, "fitguard/script/top_5 _") == [4, 5, 6, 7]
    peaks = [sample["peak"] for sample in epoch_samples(project.folder / "out")]
    assert peaks[6] - peaks[7] > 200 * MIB
    names = {artifact.path for artifact in client.list_artifacts(run_id, "fitguard")}
    assert names >= {"fitguard/environment.json", "fitguard/report.json", "fitguard/report.html"}
    stored = [path.read_text() for path in (project.folder / "out").iterdir()]
    assert not any("hunter2" in text for text in (stderr, str(logged), *stored))


STOPPED_SCRIPTS = {
    "except Exception": """
    import atexit
    atexit.register(print, "at exit")
    try:
        model.fit(x, y, epochs=50, verbose=0, callbacks=[leak(10)])
    except Exception:
        pass
    """,
    "bare except": """
    try:
        model.fit(x, y, epochs=50, verbose=0, callbacks=[leak(10)])
    except:
        pass
    """,
    "thread": """
    from concurrent.futures import ThreadPoolExecutor
    ThreadPoolExecutor().submit(model.fit, x, y, epochs=50, verbose=0, callbacks=[leak(10)]).exception()
    """,
}


@pytest.mark.parametrize(
    "shape", [name if name == "thread" else pytest.param(name, marks=pytest.mark.slow) for name in STOPPED_SCRIPTS]
)
@pytest.mark.slow
def test_stop_ends_the_whole_script(project, shape):
    project.write(TINY_MODEL, STOPPED_SCRIPTS[shape], "model.save('final.keras')\n")
    result = project.run("--on-leak", "stop", "train.py")
    assert (result.code, result.report["verdict"], result.report["ending"]) == (23, "leak", "stopped")
    assert result.report["epochs"] <= 10
    assert not (project.folder / "final.keras").exists()
    assert "Traceback" not in result.stderr
    assert ("at exit" in result.stdout) == (shape == "except Exception")


@pytest.mark.core
@pytest.mark.slow
def test_env_describes_the_machine_and_holds_no_secret(project):
    variables = {"MLFLOW_TRACKING_URI": "http://ann:hunter2@localhost:1", "MLFLOW_TRACKING_TOKEN": "hunter2"}
    result = project.fitguard("env", "--json", env=variables)
    facts = json.loads(result.stdout)
    assert (facts["backend"], facts["allocator"], facts["tensorflow_gpus"]) == ("cpu", "glibc", [])
    assert facts["variables"]["MLFLOW_TRACKING_URI"] == "http://localhost:1"
    assert "hunter2" not in result.stdout
