"""The settings that a training task needs, whichever component it is of."""

from typing import Any

from kfp import dsl, kubernetes

from fitguard.sizes import as_quantity, parse_size

KFP_NAMES = {
    "kfp_run_id": dsl.PIPELINE_JOB_ID_PLACEHOLDER,
    "kfp_run_name": dsl.PIPELINE_JOB_NAME_PLACEHOLDER,
    "kfp_task_name": dsl.PIPELINE_TASK_NAME_PLACEHOLDER,
}
_SECRET_KEYS = {key: f"MLFLOW_TRACKING_{key.upper()}" for key in ("username", "password", "token")}


def is_auto(memory: Any) -> bool:
    return isinstance(memory, str) and memory.strip().lower() == "auto"


def configure(task: Any, memory: Any = None, mlflow_secret: Any = None) -> None:
    # The cache key ignores the content behind an image tag or a path, and would replay an old verdict.
    task.set_caching_options(False)
    if memory is not None:
        quantity = as_quantity(parse_size(memory, "memory")) if isinstance(memory, (str, int)) else memory
        task.set_memory_request(quantity).set_memory_limit(quantity)
    if mlflow_secret is not None:
        kubernetes.use_secret_as_env(task, mlflow_secret, _SECRET_KEYS, optional=True)
