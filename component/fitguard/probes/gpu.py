"""The GPUs in the hardware, whether or not TensorFlow can use them."""

from pathlib import Path
from typing import Any

from fitguard.probes.gpu_usage import ask, handles

_VENDORS = {"0x10de": "NVIDIA", "0x1002": "AMD"}
_DISPLAY_AND_ACCELERATOR_CLASSES = ("0x03", "0x12")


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
