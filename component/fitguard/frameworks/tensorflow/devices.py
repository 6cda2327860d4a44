"""TensorFlow's build, devices and allocators. Nothing here imports TensorFlow or starts its runtime."""

import os
import platform
import sys
from typing import Any

from fitguard.frameworks.private_names import works
from fitguard.inspection.adapter import DeviceMemory, LogicalGpu
from fitguard.libraries import is_imported
from fitguard.sizes import MIB

_CONTEXT = "tensorflow.python.eager.context"


def started_runtime() -> Any:
    """TensorFlow's eager context, once the script has made it start."""
    context = sys.modules[_CONTEXT].context_safe() if works("device memory") else None
    return context if context is not None and context._initialized else None


def may_have_started() -> bool:
    is_blind = is_imported("tensorflow") and not works("device memory")
    return is_blind or started_runtime() is not None


def read() -> dict[str, DeviceMemory | None]:
    """Figures by device name, such as "cpu:0" and "gpu:1". A CPU has them only when oneDNN is on."""
    runtime = started_runtime()
    if runtime is None:
        return _unread_while_blind()
    devices: dict[str, DeviceMemory | None] = {}
    for name in ("CPU:0", *map(str.upper, logical_gpus(runtime))):
        try:
            info = runtime.get_memory_info(name)
            devices[name.lower()] = DeviceMemory(info["current"], info["peak"])
        except ValueError:
            devices |= {} if name == "CPU:0" else {name.lower(): None}
    return devices


def _unread_while_blind() -> dict[str, DeviceMemory | None]:
    """Without the private names, a visible GPU must be taken to be in use."""
    is_blind = is_imported("tensorflow") and not works("device memory")
    gpus = sys.modules["tensorflow"].config.get_visible_devices("GPU") if is_blind else ()
    return {f"gpu:{index}": None for index in range(len(gpus))}


def logical_gpus(runtime: Any) -> dict[str, LogicalGpu]:
    """This process's own GPUs, by name: a script may hide cards, or split one into several.

    Not from TensorFlow's list of logical devices, which in a cluster has those of the other tasks too.
    """
    found = [
        LogicalGpu(int(card.name.rpartition(":")[2]), round(part.memory_limit * MIB) if part else None)
        for card in runtime.get_visible_devices("GPU")
        for part in runtime.get_logical_device_configuration(card) or [None]
    ]
    return {f"gpu:{index}": gpu for index, gpu in enumerate(found)}


def default_to_memory_growth(context: Any) -> None:
    """Makes TensorFlow take GPU memory as it needs it, unless the script has made any choice about that."""
    if "TF_FORCE_GPU_ALLOW_GROWTH" in os.environ:
        return
    gpus = context.list_physical_devices("GPU")
    if any(context.get_memory_growth(gpu) is not None or context.get_logical_device_configuration(gpu) for gpu in gpus):
        return
    for gpu in gpus:
        context.set_memory_growth(gpu, True)


def framework_facts(tf: Any) -> dict[str, Any]:
    """Reads the facts. That fixes the devices' visibility: call it only once the script has set up its own."""
    build = tf.sysconfig.get_build_info()
    gpus = tf.config.get_visible_devices("GPU")
    return {
        "tensorflow": tf.__version__,
        "backend": _backend(build, gpus),
        "build": {
            "cuda": bool(build.get("is_cuda_build")),
            "cuda_version": build.get("cuda_version"),
            "cudnn_version": build.get("cudnn_version"),
            "rocm": bool(build.get("is_rocm_build")),
            "tensorrt": bool(build.get("is_tensorrt_build")),
        },
        "tensorflow_gpus": [gpu.name for gpu in tf.config.list_physical_devices("GPU")],
        "memory_growth": _memory_growth(tf, gpus),
        "cpu_tensor_pool": "cpu:0" in read() if started_runtime() else None,
    }


def _backend(build: dict[str, Any], gpus: list[Any]) -> str:
    if not gpus:
        return "cpu"
    if platform.system() == "Darwin":
        return "metal"
    if build.get("is_rocm_build"):
        return "rocm"
    return "cuda" if build.get("is_cuda_build") else "gpu"


def _memory_growth(tf: Any, gpus: list[Any]) -> bool | None:
    if not gpus:
        return None
    forced = os.environ.get("TF_FORCE_GPU_ALLOW_GROWTH")
    if forced:
        return forced == "true"
    return all(tf.config.experimental.get_memory_growth(gpu) for gpu in gpus)
