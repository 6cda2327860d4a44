"""Docker and Compose, driven as a user would."""

import os
import secrets
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass

from harness import ROOT, answers, wait_for

IMAGE = os.environ.get("FITGUARD_IMAGE", "fitguard:local")
INSIDE_URI = "http://mlflow:5000"


def docker(*arguments, check=True):
    return subprocess.run(["docker", *map(str, arguments)], capture_output=True, text=True, check=check, timeout=600)


@contextmanager
def container(folder, *command, options=("--network", "none")):
    """The name of a running container that has `folder` as its working directory."""
    name = f"fitguard-test-{secrets.token_hex(4)}"
    folder.chmod(0o777)
    docker("run", "--detach", "--name", name, "--volume", f"{folder}:/work", *options, IMAGE, *command)
    try:
        yield name
    finally:
        docker("rm", "--force", "--volumes", name)


def exit_code(name):
    return int(docker("wait", name).stdout)


def logs(name):
    done = docker("logs", name)
    return done.stdout + done.stderr


@dataclass
class Stack:
    name: str
    port: int

    @property
    def uri(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def network(self):
        return f"{self.name}_default"

    def compose(self, *arguments):
        tool = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
        variables = os.environ | {"MLFLOW_PORT": str(self.port), "FITGUARD_IMAGE": IMAGE}
        command = [*tool, "--project-name", self.name, *arguments]
        return subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True, timeout=600)

    def start_server(self):
        started = self.compose("up", "--detach", "mlflow")
        assert started.returncode == 0, started.stderr
        wait_for(lambda: answers(self.uri))
