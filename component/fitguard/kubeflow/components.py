"""The steps' interfaces. KFP copies each body into the YAML, so the bodies only call into the package."""

from typing import NamedTuple

from kfp import dsl
from kfp.dsl import HTML, Output

DEFAULT_IMAGE = "fitguard:local"


@dsl.component(base_image=DEFAULT_IMAGE, install_kfp_package=False)
def train(
    report: Output[HTML],
    source: str = "",
    script: str = "",
    args: list = [],  # type: ignore[type-arg]  # noqa: B006
    tracking_uri: str = "",
    on_leak: str = "fail",
) -> NamedTuple("Outputs", [("verdict", str)]):  # type: ignore[valid-type]
    """Runs a TensorFlow training script, logs its memory to MLflow, and fails when it leaks.

    Args:
        source: The script's text.
        script: The script's path.
        args: The script's arguments.
        tracking_uri: The MLflow server.
        on_leak: fail, stop or warn.
    """
    inputs = dict(locals())
    from fitguard.kubeflow.train_step import run_train_step

    return run_train_step(**inputs)
