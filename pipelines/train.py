"""The train step alone. A leak fails the step itself."""

from kfp import dsl

from fitguard.kubeflow import train
from pipelines import IMAGE, example


@dsl.pipeline(name="fitguard-train")
def pipeline(tracking_uri: str = "") -> str:
    task = train(source=example("healthy"), tracking_uri=tracking_uri)
    task.set_container_image(IMAGE).set_caching_options(False).set_memory_limit("2Gi")
    return task.outputs["verdict"]
