"""Facts about the machine and the installed packages. None of them needs a framework to be imported."""

import getpass
import os
import platform
from importlib import metadata
from typing import Any

import psutil

from fitguard.probes import gpu, heap, process
from fitguard.probes.cgroup import Cgroup, memory_cgroup
from fitguard.probes.pressure import read_limits
from fitguard.probes.software import named_variables

_TENSORFLOW_BUILDS = ("tensorflow", "tensorflow-cpu", "tensorflow-rocm", "tensorflow-macos", "tf-nightly")


def host_facts(chosen_limit: int | None = None) -> dict[str, Any]:
    cgroup = memory_cgroup()
    limits = read_limits(chosen_limit)
    return {
        "platform": platform.platform(),
        "apple_silicon": platform.system() == "Darwin" and platform.machine() == "arm64",
        "python": platform.python_version(),
        "fitguard": _version("fitguard"),
        "tensorflow": _version(*_TENSORFLOW_BUILDS),
        **{name: _version(name) for name in ("torch", "jax", "lightning", "transformers", "pandas", "numpy")},
        "keras": _version("keras"),
        "tf_keras": _version("tf-keras"),
        "tensorflow_metal": _version("tensorflow-metal"),
        "mlflow": _version("mlflow", "mlflow-skinny"),
        "hardware_gpus": gpu.hardware(),
        "host": {"cpus": os.cpu_count(), "memory_bytes": psutil.virtual_memory().total},
        "container": {
            "cgroup_version": cgroup.version,
            "cpus": Cgroup("cpu").cpu_limit(),
            "memory_bytes": cgroup.memory_limit(),
        },
        "memory_guard": {
            "on": limits.script_ceiling is not None and bool(process.tells_anonymous() or process.sandbox_anonymous()),
            "limit_bytes": limits.limit,
            "swap_bytes": limits.swap,
            "stops_at_bytes": limits.script_ceiling,
        },
        "in_pod": "KUBERNETES_SERVICE_HOST" in os.environ,
        "allocator": heap.allocator(),
        "variables": named_variables(),
    }


def user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's uid may have no name.
        return str(os.getuid())


def memory_limit() -> int:
    """The cgroup's limit, else the machine's memory."""
    return read_limits().limit


def _version(*distributions: str) -> str | None:
    for name in distributions:
        try:
            return metadata.version(name)
        except metadata.PackageNotFoundError:
            continue
    return None
