"""JAX's adapter."""

import sys
from collections.abc import Iterable
from typing import Any

from fitguard.frameworks.exhaustion import exhausted_resource
from fitguard.frameworks.jax.steps import StepHooks
from fitguard.frameworks.private_names import works
from fitguard.inspection.adapter import Adapter, Buffer, DeviceMemory, LogicalGpu, Patch
from fitguard.inspection.objects import loaded
from fitguard.libraries import is_imported
from fitguard.recorder.recorder import Recorder

_ARRAY = "jax._src.array", "ArrayImpl"
_LOWERED = "/jax/core/compile/jaxpr_to_mlir_module_duration"
_COMPILED = "/jax/core/compile/backend_compile_duration"


class LibraryAdapter(Adapter):
    title = "JAX"
    kinds = (("device arrays", *_ARRAY),)

    def __init__(self, recorder: Recorder) -> None:
        self._events = recorder.adapters.events
        self._steps = StepHooks(recorder)

    def patches(self, library: str) -> Iterable[Patch]:
        return [Patch("steps", "jax._src.interpreters.ad:linearize", self._steps.linearize)]

    def listen(self) -> None:
        sys.modules["jax"].monitoring.register_event_duration_secs_listener(self._note_event)

    def _note_event(self, event: str, seconds: float, **details: Any) -> None:
        name = str(details.get("fun_name", "a function")).removeprefix("jit(").removesuffix(")")
        if event == _LOWERED:
            self._steps.note_lowered(name)
        # The first compilation of each function is left out, since a script has only so many.
        if event == _COMPILED and not self._events.is_new(("compiled", name)):
            self._events.note("compilation", detail=f"`{name}` was compiled again")

    def start(self) -> None:
        import jax

        jax.local_devices()

    def may_have_started(self) -> bool:
        is_blind = is_imported("jax") and not works("jax devices")
        return is_blind or bool(loaded("jax._src.xla_bridge", "_backends"))

    def _accelerators(self) -> dict[str, Any]:
        """This process's own, by name. Asking JAX for them would start them."""
        clients = list(loaded("jax._src.xla_bridge", "_backends").values()) if works("jax devices") else []
        found = [device for client in clients for device in client.local_devices() if device.platform != "cpu"]
        return {f"{device.platform.lower()}:{index}": device for index, device in enumerate(found)}

    def devices(self) -> dict[str, DeviceMemory | None]:
        if not works("jax devices"):
            return {"any device of JAX's": None}
        return {name: _memory(_statistics(device)) for name, device in self._accelerators().items()}

    def gpus(self) -> dict[str, LogicalGpu]:
        return {
            name: LogicalGpu(device.local_hardware_id or 0, _statistics(device).get("bytes_limit") or None)
            for name, device in self._accelerators().items()
        }

    def facts(self) -> dict[str, Any]:
        if not (works("jax devices") and self.may_have_started()):
            return {}
        devices = self._accelerators()
        runtime = next((device.client.platform_version for device in devices.values()), "")
        kinds = [kind for kind in ("cuda", "rocm") if kind in runtime.lower()]
        plugins = " ".join(name for name in list(sys.modules) if name.startswith("jax_plugins."))
        return {
            "jax": sys.modules["jax"].__version__,
            "jaxlib": loaded("jaxlib", "__version__"),
            "backend": next(iter([*kinds, *(name.partition(":")[0] for name in devices)]), "cpu"),
            "build": {
                "cuda": "cuda" in plugins,
                "rocm": "rocm" in plugins,
                "runtime": " ".join(runtime.split()) or None,
            },
            "devices": [f"{name} ({device.device_kind})" for name, device in devices.items()] or ["cpu"],
            "gpu_package": None if devices else "jax[cuda12]",
        }

    def exhausted_resource(self, error: BaseException) -> str | None:
        if "RESOURCE_EXHAUSTED" not in str(error):
            return None
        resource = exhausted_resource(str(error), has_gpu=False)
        # The message names no device, so it is taken to be the fullest.
        used = {name: memory.peak if memory else 0 for name, memory in self.devices().items()}
        return resource and max(used, key=used.__getitem__, default=resource)

    def shape_of(self, value: Any) -> tuple[int, ...] | None:
        return tuple(value.shape) if type(value) is loaded(*_ARRAY) else None

    def tensor_bytes(self, value: Any) -> int | None:
        if type(value) is not loaded(*_ARRAY):
            return None
        return 0 if value.is_deleted() else int(value.nbytes)

    def buffer_of(self, value: Any) -> Buffer | None:
        size = self.tensor_bytes(value)
        is_on_host = size and [device.platform for device in value.devices()] == ["cpu"] and value.is_ready()
        return Buffer(size, value.unsafe_buffer_pointer(), value) if size and is_on_host else None


def _statistics(device: Any) -> dict[str, int]:
    """Empty where the allocator keeps none, as with XLA_PYTHON_CLIENT_ALLOCATOR=platform."""
    try:
        return device.memory_stats() or {}
    except RuntimeError:
        return {}


def _memory(statistics: dict[str, int]) -> DeviceMemory | None:
    """What is in use. JAX reserves most of a GPU at once, so what is reserved would show nothing."""
    in_use = statistics.get("bytes_in_use")
    return None if in_use is None else DeviceMemory(in_use, statistics.get("peak_bytes_in_use", in_use))
