"""Starts a guarded step in an image that may lack fitguard.

Its text is part of the step's command. So it imports only the standard library, runs on any Python 3, and has no
dollar signs or doubled braces, which Kubernetes and Argo would rewrite.
"""

import sys

if __name__ == "__main__" and sys.path[:1] == [""]:
    del sys.path[0]  # The project's modules must not stand in for ours.

import email
import glob
import os
import re
import subprocess
import tempfile

_EXIT_USAGE = 2
_VERSION = re.compile(
    r"(\d+!)?\d+(\.\d+)*([-_.]?(a|b|rc|alpha|beta|post|dev)[-_.]?\d*)*(\+[a-zA-Z0-9]+([-_.][a-zA-Z0-9]+)*)?"
)


def install_beside(requirements: "list[str]", folder: str, directory: str, *options: str) -> "dict[str, str]":
    """Installs into a folder, with each installed package pinned. Returns the variables that find the new ones."""
    from importlib import metadata

    prefix = os.path.join(folder, "packages")
    pins = os.path.join(folder, "installed.txt")
    texts = (one.read_text("METADATA") or one.read_text("PKG-INFO") or "" for one in metadata.distributions())
    headers = [email.message_from_string(text) for text in texts]
    # Reversed, so that of two copies of a package the one that Python imports has the last word.
    installed = {found.get("Name"): found.get("Version") for found in reversed(headers)}
    # pip refuses the whole file for one package without a name, or with a version that it cannot read.
    installed = {name: version for name, version in installed.items() if name and _VERSION.fullmatch(version or "")}
    with open(pins, "w") as file:
        file.writelines(f"{name}=={version}\n" for name, version in installed.items())
    command = [sys.executable, "-m", "pip", "install", "--no-input", "--prefix", prefix, "-c", pins, *options, "--"]
    done = subprocess.run([*command, *requirements], cwd=directory, capture_output=True, text=True, errors="replace")
    if done.returncode:
        errors = [line for line in done.stderr.splitlines() if line.startswith("ERROR")] or [done.stderr[-300:]]
        raise ValueError(
            f"{errors[0].replace('ERROR: ', '', 1)}. "
            "Check the names, that the step can reach a package index, and that the image's own versions fit."
        )
    variables = {}
    for name, pattern in (("PYTHONPATH", "lib*/python*/*-packages"), ("PATH", "bin")):
        found = glob.glob(os.path.join(glob.escape(prefix), "**", pattern), recursive=True)
        variables[name] = os.pathsep.join(filter(None, [*found, os.environ.get(name)]))
    return variables


def _install_fitguard(requirement: str) -> "dict[str, str]":
    """Leaves out MLflow if there is one. pip would put it over `mlflow-skinny`."""
    from importlib import metadata, util

    folder = tempfile.mkdtemp(prefix="fitguard-")
    path = install_beside([requirement], folder, ".", "--no-deps")["PYTHONPATH"].split(os.pathsep)
    needs = [need for package in metadata.distributions(name="fitguard", path=path) for need in package.requires or ()]
    if not needs:
        raise ValueError("that requirement is not fitguard. Name its package.")
    left_out = ("mlflow",) if util.find_spec("mlflow") else ()
    return install_beside(
        [need for need in needs if "extra ==" not in need and not need.startswith(left_out)], folder, "."
    )


def _refuse(message: str) -> None:
    print(f"fitguard: {message}", file=sys.stderr)
    sys.exit(_EXIT_USAGE)


def _start(requirement: str, words: "list[str]") -> None:
    if sys.version_info < (3, 10):  # noqa: UP036
        _refuse(f"this image has Python {sys.version.split()[0]}, and fitguard needs 3.10. Use a newer image.")
    try:
        from fitguard.kubeflow.guard_step import run_guarded
    except ImportError as error:
        if not requirement:
            _refuse(
                f"this image cannot import fitguard ({error}). Add `pip install fitguard` to the image, or name the "
                'package in guard(..., install="...") to have it installed when the step starts.'
            )
        try:
            variables = _install_fitguard(requirement)
        except ValueError as failure:
            _refuse(f"install: pip cannot install fitguard: {failure}")
        os.execve(sys.executable, [sys.executable, "-c", sys.orig_argv[2], "", *words], {**os.environ, **variables})
    run_guarded(words)


if __name__ == "__main__":
    _start(sys.argv[1], sys.argv[2:])
