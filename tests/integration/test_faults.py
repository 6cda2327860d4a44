"""Outages, signals and kills."""

import json
import os
import resource
import signal
import threading
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

from harness import epoch_samples, free_port, journal_records, steps_of, wait_for

# Marks its own epochs, so that no test here has to wait for TensorFlow. Each line of its input is one epoch.
EPOCHS_ON_DEMAND = """
import sys, fitguard
kept = []
for _ in sys.stdin:
    kept.append(b"x" * 2**21 + bytes(1))
    fitguard.epoch(loss=float("nan"), done=len(kept))
print("finished")
"""


@contextmanager
def unreliable(server):
    """A proxy for a real server. It answers with `fault["status"]` while that is set, or not at all for "silent"."""
    fault, released = {"status": None, "requests": 0}, threading.Event()

    class Proxy(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, content = fault["status"], b"{}"
            if status == "silent":
                released.wait()
                return
            if status in (None, "lost answer"):
                request = urllib.request.Request(server + self.path, body or None, self.headers, method=self.command)
                try:
                    code, content = 200, urllib.request.urlopen(request).read()
                except urllib.error.HTTPError as error:
                    code, content = error.code, error.read()
                status = 500 if status else code
            fault["requests"] += 1
            fault["refused"] = fault.get("refused", 0) + (status == 429)
            self.send_response(status)
            if status == 429:
                self.send_header("Retry-After", fault.get("retry_after", "3600"))
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_PUT = relay

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_port}", fault
        finally:
            released.set()
            proxy.shutdown()


def train(run, epochs):
    run.stdin.write("\n" * epochs)
    run.stdin.flush()


def tracked_id(project):
    return next((each["run_id"] for each in journal_records(project.folder / "out", "tracked") if each["run_id"]), None)


@pytest.mark.parametrize("status", [401, 403, 429, pytest.param("silent", marks=pytest.mark.slow), "closed"])
@pytest.mark.slow
def test_an_outage_changes_no_exit_code_and_sync_makes_up_for_it(project, server, status):
    project.write(EPOCHS_ON_DEMAND)
    with unreliable(server) as (uri, fault):
        fault["status"] = status
        uri = f"http://127.0.0.1:{free_port()}" if status == "closed" else uri
        result = project.run("--tracking-uri", uri, "train.py", stdin="\n" * 8)
    assert (result.code, result.stdout, result.report["mlflow_run_id"]) == (23, "finished\n", None)
    [warning] = [line for line in result.ours if "cannot log to MLflow" in line]
    assert {"silent": "timed out", "closed": "refused"}.get(status, str(status)) in warning
    assert warning.endswith("fitguard sync out1")
    if status == "closed":
        assert project.fitguard("sync", "out1").code == 1
        assert [project.fitguard("sync", "out1", "--tracking-uri", server).code for _ in range(2)] == [0, 0]
        client, run_id = project.mlflow(server), result.report["mlflow_run_id"]
        assert [steps_of(client, run_id, key) for key in ("fitguard/script/loss", "memory/live_mib")] == [
            list(range(8))
        ] * 2
        assert steps_of(client, run_id, "summary/mean_mib") == [0]
        assert client.get_run(run_id).info.status == "FAILED"


@pytest.mark.slow
def test_a_server_that_is_busy_at_the_end_is_left_alone_as_long_as_it_asks_and_then_gets_the_verdict(project, server):
    project.write(EPOCHS_ON_DEMAND)
    client = project.mlflow(server)
    with unreliable(server) as (uri, fault), project.started("--tracking-uri", uri, "train.py") as run:
        train(run, 3)
        run_id = wait_for(lambda: tracked_id(project))
        wait_for(lambda: "fitguard.verdict_so_far" in client.get_run(run_id).data.tags)
        fault.update(status=429, retry_after="6", refused=0)
        train(run, 5)
        run.stdin.close()
        wait_for(lambda: fault["refused"])
        time.sleep(5)
        fault["status"] = None
        assert (run.wait(), fault["refused"]) == (23, 1)
    assert (client.get_run(run_id).info.status, steps_of(client, run_id, "fitguard/script/loss")) == (
        "FAILED",
        list(range(8)),
    )


@pytest.mark.slow
def test_a_missing_driver_is_named_before_the_script_starts(project):
    project.write("import sys; print('started', file=sys.stderr)")
    result = project.run("--tracking-uri", "mssql+pymssql://localhost:1/db", "train.py")
    assert result.code == 0 and result.stderr.index("`pip install pymssql`") < result.stderr.index("started")


@pytest.mark.slow
def test_env_tries_mlflow_only_when_asked(project, server):
    with unreliable(server) as (uri, fault):
        plain = project.fitguard("env", "--json", "--tracking-uri", uri, env={"KUBERNETES_SERVICE_HOST": "127.0.0.1"})
        assert (plain.code, fault["requests"], json.loads(plain.stdout)["memory_guard"]["on"]) == (0, 0, True)
        fault["status"] = 403
        refused = project.fitguard("env", "--connect", "--tracking-uri", uri)
    assert refused.code == 1 and "cannot be reached: HTTP 403" in refused.stdout


@pytest.mark.slow
def test_every_point_arrives_once_when_the_server_returns(project, server):
    project.write(EPOCHS_ON_DEMAND)
    client = project.mlflow(server)
    with unreliable(server) as (uri, fault), project.started("--tracking-uri", uri, "train.py") as run:
        train(run, 3)
        run_id = wait_for(lambda: tracked_id(project))
        wait_for(lambda: steps_of(client, run_id, "fitguard/script/done") == [0, 1, 2])
        fault["status"] = "lost answer"
        train(run, 3)
        wait_for(lambda: len(steps_of(client, run_id, "fitguard/script/done")) > 3)
        requests = fault["requests"]
        wait_for(lambda: fault["requests"] > requests)
        fault["status"] = None
        _, stderr = run.communicate("\n" * 2)
    assert (run.returncode, stderr.count("cannot log to MLflow")) == (23, 1)
    assert [steps_of(client, run_id, key) for key in ("fitguard/script/done", "fitguard/script/loss")] == [
        list(range(8))
    ] * 2


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
@pytest.mark.slow
def test_a_signal_to_the_whole_group_reaches_the_script_once(project, number):
    script = """
    import signal, sys
    caught = []
    signal.signal(int(sys.argv[1]), lambda number, _: caught.append(number))
    print("ready", flush=True)
    input()
    print(len(caught))
    sys.exit(128 + caught[0])
    """
    project.write(script)
    with project.started("train.py", int(number), preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as run:
        run.stdout.readline()
        run_id = wait_for(lambda: tracked_id(project))
        os.killpg(run.pid, number)
        wait_for(lambda: project.mlflow().get_run(run_id).info.status == "KILLED")
        stdout, _ = run.communicate("\n")
    assert (stdout, run.returncode) == ("1\n", 128 + number)
    assert journal_records(project.folder / "out", "end")[0]["ending"] == "interrupted"


@pytest.mark.slow
def test_nothing_outlives_a_killed_supervisor_and_its_journal_recovers_the_run(project):
    orphan = (
        "import subprocess; print(subprocess.Popen(['sleep', '600'], start_new_session=True, env={}).pid, flush=True)"
    )
    project.write(orphan, EPOCHS_ON_DEMAND)
    with project.started("train.py") as run:
        grandchild = psutil.Process(int(run.stdout.readline()))
        family = psutil.Process(run.pid).children(recursive=True)
        train(run, 8)
        wait_for(lambda: len(epoch_samples(project.folder / "out")) == 8 and tracked_id(project))
        run.kill()
        assert grandchild in family
        wait_for(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in family))
    assert (project.fitguard("report", "out").code, project.fitguard("sync", "out").code) == (137, 0)
    report = json.loads((project.folder / "out/report.json").read_text())
    assert (report["verdict"], report["ending"], report["epochs"]) == ("leak", "interrupted", 8)
    assert steps_of(project.mlflow(), tracked_id(project), "fitguard/script/done") == list(range(8))


def test_files_that_cannot_grow_cost_the_report_and_not_the_training(project, server):
    project.write(EPOCHS_ON_DEMAND.replace("2**21", "1"))

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))

    with project.started("--tracking-uri", server, "train.py", preexec_fn=limit_file_size) as run:
        stdout, stderr = run.communicate("\n" * 20)
    assert (run.returncode, stdout) == (0, "finished\n")
    assert "Inconclusive" in stderr and "cannot write the report" in stderr and "Traceback" not in stderr
    assert "The script finished. " in stderr
