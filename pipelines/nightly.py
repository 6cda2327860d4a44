"""Three guarded steps under one MLflow run. The second needs 700 MiB and gets 500, so it is tried again with more."""

from kfp import dsl

from fitguard.kubeflow import add_training, guard
from pipelines import IMAGE


@dsl.component(base_image=IMAGE, install_kfp_package=False)
def prepare(rows: int, data: dsl.Output[dsl.Dataset]):
    import numpy as np

    pixels = np.random.default_rng(0).integers(0, 255, (rows, 1024), dtype="uint8")
    with open(data.path, "wb") as file:
        np.save(file, pixels)


@dsl.component(base_image=IMAGE, install_kfp_package=False)
def fit(data: dsl.Input[dsl.Dataset], model: dsl.Output[dsl.Model]):
    import numpy as np

    x = np.load(data.path) / 255.0
    weights = np.linalg.solve(x.T @ x, x.T @ x.mean(axis=1))
    with open(model.path, "wb") as file:
        np.save(file, weights)


@dsl.component(base_image=IMAGE, install_kfp_package=False)
def evaluate(data: dsl.Input[dsl.Dataset], model: dsl.Input[dsl.Model]):
    import numpy as np

    x = np.load(data.path)[:30_000] / 255.0
    print(f"The error is {np.abs(x @ np.load(model.path) - x.mean(axis=1)).mean():.2g}.")


@dsl.pipeline(name="fitguard-nightly")
def pipeline(tracking_uri: str = ""):
    options = {"tracking_uri": tracking_uri, "experiment": "nightly"}
    data = guard(prepare, **options)(rows=72_000).outputs["data"]
    # kfp.local ignores `memory`, so `memory_limit` stands in for it there.
    fitting = guard(fit, memory_limit="500MiB", **options)
    training = add_training(fitting, data=data, memory="500Mi", retry_memory="2Gi")
    guard(evaluate, **options)(data=data, model=training.outputs["model"]).after(training.gate)
