"""Prepares data, trains, and registers the model in MLflow unless the training leaked."""

from kfp import dsl
from kfp.dsl import Dataset, Input, Model, Output

from fitguard.kubeflow import add_training
from pipelines import IMAGE, example


@dsl.component(base_image=IMAGE, install_kfp_package=False)
def prepare_digits(digits: Output[Dataset]):
    import numpy as np
    from sklearn.datasets import load_digits

    x, y = load_digits(return_X_y=True)
    with open(digits.path, "wb") as file:
        np.savez(file, x=(x / 16).astype("float32"), y=y)


@dsl.component(base_image=IMAGE, install_kfp_package=False)
def register_model(model: Input[Model], name: str, run_id: str, tracking_uri: str) -> str:
    import sys
    from pathlib import Path

    if not any(path.is_file() and path.stat().st_size for path in Path(model.path).rglob("*")):
        sys.exit("The model is empty. Make the script save into $FITGUARD_MODEL, or set model_path.")

    import mlflow

    mlflow.set_tracking_uri(tracking_uri)
    client = mlflow.MlflowClient()
    client.log_artifacts(run_id, model.path, "model")
    try:
        client.create_registered_model(name)
    except mlflow.MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    return str(client.create_model_version(name, f"{client.get_run(run_id).info.artifact_uri}/model", run_id).version)


@dsl.pipeline(name="fitguard-register")
def pipeline(tracking_uri: str, model_name: str = "digits", leak: str = "no") -> str:
    training = add_training(
        source=example("pipeline_step"),
        dataset=prepare_digits().outputs["digits"],
        args=["--data", "{dataset}", "--leak", leak],
        tracking_uri=tracking_uri,
        experiment=model_name,
        memory="2Gi",
    )
    register_model(
        model=training.train.outputs["model"],
        name=model_name,
        run_id=training.train.outputs["mlflow_run_id"],
        tracking_uri=tracking_uri,
    ).after(training.gate)
    return training.train.outputs["verdict"]
