import json
import os
import re

import pytest
import yaml

from engine import IMAGE, INSIDE_URI, container, docker, exit_code, logs
from fitguard.sizes import GIB
from harness import ROOT, TINY_MODEL, journal_records, wait_for


def test_the_image_is_not_root_has_no_entry_point_and_names_no_address():
    config = json.loads(docker("image", "inspect", IMAGE).stdout)[0]["Config"]
    assert (config["User"], config.get("Entrypoint") or None) == ("1000:1000", None)
    assert config["Labels"]["org.opencontainers.image.title"] == "fitguard"
    assert "MLFLOW_DISABLE_TELEMETRY=true" in config["Env"]
    assert "/usr/local/nvidia/lib64" in next(line for line in config["Env"] if line.startswith("LD_LIBRARY_PATH="))
    assert int(docker("image", "inspect", "--format", "{{.Size}}", IMAGE).stdout) < 2e9
    assert "://" not in docker("history", "--no-trunc", IMAGE).stdout


def test_it_runs_under_any_uid_on_a_read_only_root_and_knows_its_limit(project):
    check = """
    import os, json, tensorboard
    import azure.identity, azure.storage.blob, azure.storage.filedatalake, boto3, google.cloud.storage, kubernetes
    import matplotlib.pyplot, pandas, psycopg, psycopg2, pyarrow.parquet, pymysql, sklearn.linear_model
    assert all(os.path.exists(module.__cached__) for module in (keras, json, tensorboard))
    model.fit(x, y, epochs=6)
    """
    project.write(TINY_MODEL, check)
    (project.folder / "mlflow.db").unlink()
    options = ["--network", "none", "--memory", "2g", "--read-only", "--user", "4321:4321"]
    with container(project.folder, "fitguard", "run", "train.py", options=options) as name:
        assert exit_code(name) == 0, logs(name)
        assert "memory limit 2 GiB" in logs(name)
    [path] = project.folder.glob("fitguard-runs/*/report.json")
    report = json.loads(path.read_text())
    assert (report["verdict"], report["environment"]["container"]["memory_bytes"]) == ("clean", 2 * GIB)
    assert report["mlflow_run_id"]
    assert {each.stat().st_uid for each in project.folder.rglob("*") if each.name != "train.py"} == {4321}


def test_the_readmes_command_works_on_a_users_own_folder(project):
    project.write("import fitguard\nfor _ in range(6): fitguard.epoch()")
    (project.folder / "mlflow.db").unlink()
    os.chown(project.folder, 4321, 4321)
    [command] = re.findall(r"^docker run .*", (ROOT / "README.md").read_text(), re.MULTILINE)
    result = project.call("bash", "-c", "id() { echo 4321; }; " + command.replace("fitguard:local", IMAGE))
    assert result.code == 0 and "Clean: " in result.stderr and "cannot" not in result.stderr, result.stderr
    assert next(project.folder.glob("fitguard-runs/*/report.html")).stat().st_uid == 4321


@pytest.mark.parametrize("writable", ["/tmp", "/scratch"])
def test_the_step_runs_as_in_a_restricted_pod_with_one_writable_folder(stack, writable):
    spec = yaml.safe_load((ROOT / "component/component.yaml").read_text())
    step = spec["deploymentSpec"]["executors"]["exec-train"]["container"]
    definitions = spec["components"]["comp-train"]
    values = {name: one["defaultValue"] for name, one in definitions["inputDefinitions"]["parameters"].items()}
    values |= {"source": TINY_MODEL + "model.fit(x, y, epochs=6)", "tracking_uri": INSIDE_URI}
    outputs = {
        kind: {name: make(name) for name in definitions["outputDefinitions"][kind]}
        for kind, make in (
            ("artifacts", lambda name: {"artifacts": [{"name": name, "uri": f"{writable}/{name}"}]}),
            ("parameters", lambda name: {"outputFile": f"{writable}/{name}"}),
        )
    }
    executor_input = {"inputs": {"parameterValues": values}, "outputs": outputs | {"outputFile": f"{writable}/out"}}
    words = [json.dumps(executor_input) if word == "{{$}}" else word for word in (*step["command"], *step["args"])]
    options = ["--read-only", "--user", "1000770000:0", "--cap-drop", "ALL", "--security-opt", "no-new-privileges"]
    options += ["--tmpfs", writable, "--env", "HOME=/", "--network", stack.network]
    done = docker("run", "--rm", *options, IMAGE, *words, check=False)
    assert done.returncode == 0 and "Clean: " in done.stderr and "MLflow: http" in done.stderr, done.stderr


@pytest.mark.parametrize(("command", "code"), [(["stop"], 143), (["kill", "--signal", "INT"], 130)])
def test_it_stops_on_docker_stop_and_ctrl_c(project, command, code):
    project.write("import time; time.sleep(600)")
    (project.folder / "mlflow.db").chmod(0o666)
    with container(project.folder, "fitguard", "run", "--output", "out", "train.py") as name:
        run_id = wait_for(lambda: journal_records(project.folder / "out", "tracked"))[0]["run_id"]
        docker(*command, name)
        assert exit_code(name) == code
    assert json.loads((project.folder / "out/report.json").read_text())["ending"] == "interrupted"
    assert project.mlflow().get_run(run_id).info.status == "KILLED"
