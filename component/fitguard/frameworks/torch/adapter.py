"""PyTorch's adapter."""

import os
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib import import_module
from typing import Any

from fitguard.frameworks.exhaustion import exhausted_resource
from fitguard.frameworks.private_names import works
from fitguard.frameworks.torch import graphs
from fitguard.inspection.adapter import Adapter, Buffer, DeviceMemory, LogicalGpu, Patch
from fitguard.inspection.events import Followed
from fitguard.inspection.objects import loaded
from fitguard.recorder.recorder import Recorder

# Each makes PyTorch count nothing.
_WITHOUT_CACHE = ("PYTORCH_NO_CUDA_MEMORY_CACHING", "PYTORCH_NO_HIP_MEMORY_CACHING")


class LibraryAdapter(Adapter):
    title = "PyTorch"
    kinds = (("tensors", "torch", "Tensor"),)
    attribute_tables = ("_modules", "_buffers", "_parameters")

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._events = recorder.adapters.events
        self._watching = recorder.reporter.guard("watching a PyTorch loop", loses_sample=True)
        self._guard = recorder.reporter.guard("noting a hook")
        # The tables that have had more than one hook.
        self._hook_tables = Followed()

    def patches(self, library: str) -> Iterable[Patch]:
        return [
            Patch("hooks", "torch.utils.hooks:RemovableHandle.__init__", self._register),
            Patch("passes", "torch.utils.data.dataloader:DataLoader.__iter__", self._begin_pass),
            Patch("passes", "torch.utils.data.dataloader:_BaseDataLoaderIter.__next__", self._advance),
        ]

    def listen(self) -> None:
        # Under `torch.compile` the hook runs only while the step is traced, so the clock ticks instead.
        import_module("torch.optim.optimizer").register_optimizer_step_post_hook(self._step)

    def _step(self, optimizer: Any, args: Any, kwargs: Any) -> None:
        if self.is_tracing():
            return
        loop = self._recorder.loop()
        if loop and not loop.count_quiet_step():
            with self._watching:
                loop.step()

    def _begin_pass(self, original: Callable[..., Any], loader: Any) -> Any:
        iterator = original(loader)
        with self._watching:
            loop = self._recorder.loop()
            if loop:
                loop.begin_pass(iterator, loader)
        return iterator

    def _advance(self, original: Callable[..., Any], iterator: Any) -> Any:
        """A batch that no optimizer's step follows counts as a prediction."""
        loop = self._recorder.loop()
        try:
            # The iterator knows its length also when nothing holds the loader any more.
            if loop and loop.trial and loop.cuts_pass(iterator, sys._getframe(2), lambda _: _length(iterator)):
                raise StopIteration
            batch = original(iterator)
        except StopIteration:
            with self._watching:
                if loop:
                    loop.end_pass(iterator)
            raise
        if loop:
            loop.scoring.count()
        return batch

    def _register(self, original: Callable[..., None], handle: Any, hooks: Any, /, *args: Any, **kwargs: Any) -> None:
        original(handle, hooks, *args, **kwargs)
        if not self.is_tracing() and hooks:  # Only those after the first pile up.
            with self._guard:
                self._hook_tables.add(hooks)
                self._events.note("hook")

    def start(self) -> None:
        import torch

        if torch.cuda.is_available():
            torch.zeros(1, device="cuda")

    def may_have_started(self) -> bool:
        return _has_started("cuda")

    def devices(self) -> dict[str, DeviceMemory | None]:
        found: dict[str, DeviceMemory | None] = {"xpu:0": None} if _has_started("xpu") else {}
        if not _has_started("cuda"):
            return found
        cuda = sys.modules["torch"].cuda
        if any(os.environ.get(name, "0") != "0" for name in _WITHOUT_CACHE):
            return found | {f"gpu:{cuda.current_device()}": None}
        for index in range(cuda.device_count()):
            memory = _memory(cuda, index)
            if memory is None or memory.peak:
                found[f"gpu:{index}"] = memory
        return found

    def gpus(self) -> dict[str, LogicalGpu]:
        return {name: LogicalGpu(int(name[4:]), None) for name in self.devices() if name.startswith("gpu:")}

    def facts(self) -> dict[str, Any]:
        torch = sys.modules["torch"]
        version = torch.version
        names = [f"{name} ({torch.cuda.get_device_name(gpu.cuda_index)})" for name, gpu in self.gpus().items()]
        return {
            "torch": str(torch.__version__),
            "backend": ("rocm" if version.hip else "cuda") if names else "cpu",
            "build": {"cuda": bool(version.cuda), "cuda_version": version.cuda, "rocm": bool(version.hip)},
            "devices": names or ["cpu"],
            # Whether a build for GPUs could use this one cannot be asked without starting it.
            "gpu_package": None if version.cuda or version.hip else "torch",
        }

    def exhausted_resource(self, error: BaseException) -> str | None:
        is_of_device = isinstance(error, sys.modules["torch"].cuda.OutOfMemoryError)
        if not is_of_device and "DefaultCPUAllocator" not in str(error):
            return None
        return exhausted_resource(str(error), has_gpu=is_of_device)

    def random_state(self) -> list[Any]:
        torch = sys.modules["torch"]
        on_gpus = torch.cuda.get_rng_state_all() if _has_started("cuda") else []
        return [state.numpy() for state in (torch.get_rng_state(), *on_gpus)]

    def set_random_state(self, arrays: list[Any]) -> None:
        torch = sys.modules["torch"]
        if arrays:
            on_cpu, *on_gpus = map(torch.from_numpy, arrays)
            torch.set_rng_state(on_cpu)
            torch.cuda.set_rng_state_all(on_gpus[: torch.cuda.device_count()] if _has_started("cuda") else [])

    def is_tracing(self) -> bool:
        is_compiling = loaded("torch.compiler", "is_compiling")  # From PyTorch 2.3.
        return is_compiling is not None and bool(is_compiling())

    def shape_of(self, value: Any) -> tuple[int, ...] | None:
        return tuple(value.shape) if _is_plain(value) and not value.is_nested else None

    def tensor_bytes(self, value: Any) -> int | None:
        if not _is_plain(value):
            return None
        is_dense = value.layout is sys.modules["torch"].strided and not value.is_meta
        return int(value.numel() * value.element_size()) if is_dense else 0

    def buffer_of(self, value: Any) -> Buffer | None:
        size = self.tensor_bytes(value)
        return Buffer(size, value.data_ptr(), value) if size and value.is_cpu and value.is_contiguous() else None

    def storage_of(self, value: Any) -> tuple[int, int] | None:
        if not self.tensor_bytes(value):
            return None
        with suppress(RuntimeError):  # A tensor inside `vmap` or `grad` has none.
            storage = value.untyped_storage()
            return storage.data_ptr(), storage.nbytes()
        return None

    def holds_graph(self, value: Any) -> bool:
        return _is_plain(value) and value.grad_fn is not None

    def graph_bytes(self, value: Any) -> int:
        return graphs.graph_bytes(value) if self.holds_graph(value) and works("autograd graphs") else 0

    def counts(self, reached: list[Any]) -> dict[str, int]:
        return {"hooks": sum(map(len, self._hook_tables.alive()))}


def _is_plain(value: Any) -> bool:
    """False for a subclass, whose every attribute may run the script's code."""
    return type(value) is loaded("torch", "Tensor") or type(value) is loaded("torch.nn", "Parameter")


def _has_started(device: str) -> bool:
    is_initialized = loaded(f"torch.{device}", "is_initialized")
    return is_initialized is not None and bool(is_initialized())


def _memory(cuda: Any, index: int) -> DeviceMemory | None:
    """What tensors take, and not what the allocator has cached. None under an allocator that keeps no figures."""
    try:
        allocated = cuda.memory_stats_as_nested_dict(index)["allocated_bytes"]["all"]
    except (RuntimeError, KeyError):
        return None
    return DeviceMemory(allocated["current"], allocated["peak"])


def _length(iterator: Any) -> int | None:
    with suppress(TypeError):
        return len(iterator)
    return None
