"""Writes the files that derive from the code. A test fails when one of them has drifted."""

import tempfile
from pathlib import Path

from kfp import compiler

from fitguard import kubeflow

ROOT = Path(__file__).parent.parent


def component_yaml(component: object) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "component.yaml")
        compiler.Compiler().compile(component, str(path))
        return path.read_text()


def generated_files() -> dict[str, str]:
    return {"component/component.yaml": component_yaml(kubeflow.train)}


if __name__ == "__main__":
    for name, text in generated_files().items():
        (ROOT / name).write_text(text)
