"""Example pipelines. `python -m pipelines --help` runs, compiles or submits them."""

import os
from pathlib import Path

IMAGE = os.environ.get("FITGUARD_IMAGE", "fitguard:local")


def example(name: str) -> str:
    return (Path(__file__).parent.parent / "examples" / f"{name}.py").read_text()
