"""A sweep over learning rates, with one MLflow run for each."""

from kfp import dsl

from fitguard.kubeflow import add_training
from pipelines import example


@dsl.pipeline(name="fitguard-sweep")
def pipeline(tracking_uri: str = "", experiment: str = "sweep"):
    with dsl.ParallelFor(["0.001", "0.01"], parallelism=2) as rate:
        add_training(
            source=example("healthy"),
            args=["--lr", rate, "--epochs", "6"],
            tracking_uri=tracking_uri,
            experiment=experiment,
            run_name=rate,
            memory="2Gi",
        )
