"""The GPUs in the hardware, and what the driver says of this process's share of them."""

import os
from functools import cache
from pathlib import Path
from typing import Any

_VENDORS = {"0x10de": "NVIDIA", "0x1002": "AMD"}
_DISPLAY_AND_ACCELERATOR_CLASSES = ("0x03", "0x12")


class Card:
    """One GPU. Make it before TensorFlow starts, if possible: the processes that are there then are not ours."""

    def __init__(self, index: int) -> None:
        """`index` counts as CUDA does, among the devices that CUDA_VISIBLE_DEVICES leaves."""
        import pynvml

        ask(pynvml.nvmlInit)
        self._handle = _handle(index)
        memory = None if self._handle is None else ask(pynvml.nvmlDeviceGetMemoryInfo, self._handle)
        self.total: int | None = getattr(memory, "total", None)
        self._earlier = set(self._processes())
        self._pid: int | None = None

    def reserved(self) -> int | None:
        """This process's bytes. None where the driver will not say, or cannot tell us from another process."""
        processes = self._processes()
        # In a container the driver lists the host's pids. Ours is then the one that came with TensorFlow's start.
        candidates = set(processes) - self._earlier or set(processes)
        if self._pid is None and (os.getpid() in candidates or len(candidates) == 1):
            self._pid = os.getpid() if os.getpid() in candidates else candidates.pop()
        return None if self._pid is None else processes.get(self._pid)

    def _processes(self) -> dict[int, int | None]:
        import pynvml

        listed = None if self._handle is None else ask(pynvml.nvmlDeviceGetComputeRunningProcesses, self._handle)
        return {user.pid: user.usedGpuMemory for user in listed or ()}


@cache
def card(index: int) -> Card:
    return Card(index)


def ask(question: Any, *arguments: Any) -> Any:
    """NVML's answer, or None for "not supported", "no permission" and the like."""
    import pynvml

    try:
        return question(*arguments)
    except pynvml.NVMLError:
        return None


def handles() -> list[Any]:
    import pynvml

    found = (ask(pynvml.nvmlDeviceGetHandleByIndex, index) for index in range(ask(pynvml.nvmlDeviceGetCount) or 0))
    return [handle for handle in found if handle is not None]


def _handle(index: int) -> Any:
    import pynvml

    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    name = str(index) if visible is None else [*visible.split(","), *[""] * index][index].strip()
    if name.startswith("MIG-"):
        return ask(pynvml.nvmlDeviceGetHandleByUUID, name)
    if name.isdigit():
        whole = ask(pynvml.nvmlDeviceGetHandleByIndex, int(name))
    else:  # CUDA accepts the first few characters of a UUID.
        named = (
            handle for handle in handles() if name and (ask(pynvml.nvmlDeviceGetUUID, handle) or "").startswith(name)
        )
        whole = next(named, None)
    return None if whole is None else _first_instance(whole)


def _first_instance(whole: Any) -> Any:
    """What CUDA uses of a card: in MIG mode, the first instance that the container may see."""
    import pynvml

    mode = ask(pynvml.nvmlDeviceGetMigMode, whole)
    if not mode or mode[0] != pynvml.NVML_DEVICE_MIG_ENABLE:
        return whole
    slots = range(ask(pynvml.nvmlDeviceGetMaxMigDeviceCount, whole) or 0)
    instances = (ask(pynvml.nvmlDeviceGetMigDeviceHandleByIndex, whole, slot) for slot in slots)
    return next((handle for handle in instances if handle is not None), None)


def hardware() -> list[dict[str, Any]]:
    return _from_driver() or _from_pci_bus()


def _from_driver() -> list[dict[str, Any]]:
    import pynvml

    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:
        return []

    try:
        return [
            {
                "vendor": "NVIDIA",
                "name": ask(pynvml.nvmlDeviceGetName, handle),
                "memory_bytes": getattr(ask(pynvml.nvmlDeviceGetMemoryInfo, handle), "total", None),
                "driver": ask(pynvml.nvmlSystemGetDriverVersion),
            }
            for handle in handles()
        ]
    finally:
        pynvml.nvmlShutdown()


def _from_pci_bus(bus: Path = Path("/sys/bus/pci/devices")) -> list[dict[str, Any]]:
    """Cards that have no driver, or none that this container can reach."""
    vendors = [
        _VENDORS.get((device / "vendor").read_text().strip())
        for device in sorted(bus.glob("*"))
        if (device / "class").read_text().startswith(_DISPLAY_AND_ACCELERATOR_CLASSES)
    ]
    return [{"vendor": vendor, "name": None, "memory_bytes": None, "driver": None} for vendor in vendors if vendor]
