"""Writes the files that derive from the code. A test fails when one of them has drifted."""

import tempfile
from pathlib import Path

import tomllib
from kfp import compiler

from fitguard import kubeflow

ROOT = Path(__file__).parent.parent


def component_yaml(component: object) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "component.yaml")
        compiler.Compiler().compile(component, str(path))
        return path.read_text()


def image_requirements() -> str:
    """The package's dependencies, without TensorFlow: the image's build chooses that."""
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    kept = [each for each in dependencies if not each.startswith("tensorflow")]
    return "# Generated from pyproject.toml. constraints.txt pins the versions.\n" + "\n".join(kept) + "\n"


def generated_files() -> dict[str, str]:
    return {
        "component/component.yaml": component_yaml(kubeflow.train),
        "component/gate.yaml": component_yaml(kubeflow.gate),
        "image/requirements.txt": image_requirements(),
    }


if __name__ == "__main__":
    for name, text in generated_files().items():
        (ROOT / name).write_text(text)
