"""What the driver says of the GPUs that TensorFlow uses: their size, and this process's share."""

import os
from functools import cache
from typing import Any, NamedTuple


class GpuUsage(NamedTuple):
    total: int | None
    # None where the driver will not say, or knows this process under the host's pid instead of the container's.
    reserved: int | None


def read(index: int) -> GpuUsage:
    """`index` counts as CUDA does, among the devices that CUDA_VISIBLE_DEVICES leaves."""
    import pynvml

    handle = _handle(index)
    if handle is None:
        return GpuUsage(None, None)
    processes = ask(pynvml.nvmlDeviceGetComputeRunningProcesses, handle) or ()
    ours = next((each.usedGpuMemory for each in processes if each.pid == os.getpid()), None)
    return GpuUsage(getattr(ask(pynvml.nvmlDeviceGetMemoryInfo, handle), "total", None), ours)


def ask(question: Any, *arguments: Any) -> Any:
    """NVML's answer, or None for "not supported", "no permission" and the like."""
    import pynvml

    try:
        return question(*arguments)
    except pynvml.NVMLError:
        return None


@cache
def _handle(index: int) -> Any:
    import pynvml

    ask(pynvml.nvmlInit)
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    name = str(index) if visible is None else [*visible.split(","), *[""] * index][index].strip()
    if name.isdigit():
        return ask(pynvml.nvmlDeviceGetHandleByIndex, int(name))
    return ask(pynvml.nvmlDeviceGetHandleByUUID, name) if name else None  # "GPU-..." or "MIG-...".
