"""The environment report: the facts, and then the problems found in them with a remedy for each."""

import re
from collections.abc import Iterator
from typing import Any

from fitguard.sizes import format_size

_OLDEST_TENSORFLOW = (2, 15)
_DEFAULT_FRAMEWORK = "TensorFlow"
_UNKNOWN_WITHOUT_A_FRAMEWORK = dict.fromkeys(
    ("keras_backend", "backend", "build", "tensorflow_gpus", "memory_growth", "cpu_tensor_pool")
)


def environment_report(host: dict[str, Any], framework: dict[str, Any]) -> dict[str, Any]:
    facts = {**host, **_UNKNOWN_WITHOUT_A_FRAMEWORK, "blind_probes": [], **framework}
    if facts["backend"] is None and facts.get("hardware_gpus") == [] and not facts.get("apple_silicon"):
        facts["backend"] = "cpu"
    return {**facts, "problems": [{"problem": problem, "remedy": remedy} for problem, remedy in _problems(facts)]}


def flattened(facts: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The facts under dotted names, without the problems."""
    for name, value in facts.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{name}.")
        elif isinstance(value, list) and value and isinstance(value[0], dict) and name != "problems":
            yield from flattened({str(index): item for index, item in enumerate(value)}, f"{prefix}{name}.")
        elif name != "problems":
            yield prefix + name, value


def readable_rows(facts: dict[str, Any]) -> list[tuple[str, str]]:
    return [(name.removesuffix("_bytes"), _readable(name, value)) for name, value in flattened(facts)]


def _readable(name: str, value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(value) or "none"
    return format_size(value) if name.endswith("_bytes") else str(value)


def _problems(facts: dict[str, Any]) -> Iterator[tuple[str, str]]:
    framework = facts.get("framework", _DEFAULT_FRAMEWORK)
    if framework == _DEFAULT_FRAMEWORK:
        yield from _tensorflow_problems(facts)
    elif facts.get("hardware_gpus") and facts.get("gpu_package"):
        yield f"This machine has a GPU that {framework} cannot use.", _gpu_remedy(facts, facts["gpu_package"])
    if facts.get("import_error"):
        yield f"{framework} cannot be imported: {facts['import_error']}", "Install it in a fresh environment."
    if facts["blind_probes"]:
        yield (
            f"These probes are blind, because a name that they rely on is gone: {', '.join(facts['blind_probes'])}.",
            "Upgrade fitguard, or install an earlier release of that library.",
        )
    if facts.get("allocator") == "unknown":
        yield (
            "The heap cannot be read with this allocator, so the verdict rests on coarser figures and can miss leaks.",
            "Run on Linux, with glibc 2.33 or later and its own allocator, or with tcmalloc or jemalloc preloaded.",
        )
    yield from _limit_problems(facts)
    yield from _tracking_problems(facts.get("tracking", {}))


def _tensorflow_problems(facts: dict[str, Any]) -> Iterator[tuple[str, str]]:
    version = facts.get("tensorflow")
    if version and tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_TENSORFLOW:
        yield f"TensorFlow {version} is not supported.", "Install TensorFlow 2.15 or later."
    if facts.get("hardware_gpus") and facts["tensorflow_gpus"] == []:
        remedy = _gpu_remedy(facts, "tensorflow[and-cuda]", for_amd="tensorflow-rocm")
        yield "This machine has a GPU that TensorFlow cannot use.", remedy
    if version and facts.get("apple_silicon") and not facts.get("tensorflow_metal"):
        yield "TensorFlow cannot use this Mac's GPU.", "Run `pip install tensorflow-metal`."
    if facts["cpu_tensor_pool"] is False:
        yield (
            "TensorFlow counts no CPU tensor bytes with oneDNN off, so memory/tensors_mib is not logged.",
            "The verdict sees those tensors in the heap. For the separate figure, set TF_ENABLE_ONEDNN_OPTS=1.",
        )


def _limit_problems(facts: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if facts.get("memory_guard", {}).get("on") is False:
        yield (
            "The memory guard is off: no limit can be read here, so a job that runs out of memory gets no report.",
            "On Linux, give the limit as --memory-limit.",
        )
    if facts.get("in_pod") and facts["container"]["memory_bytes"] is None:
        yield (
            "This pod has no memory limit, so a leak can get it evicted without a report.",
            "Give the step one, with `memory=`.",
        )


def _tracking_problems(tracking: dict[str, Any]) -> Iterator[tuple[str, str]]:
    steps = {
        "reachable": ("cannot be reached", "Check the address, the network policy and the server's --allowed-hosts."),
        "writable": ("cannot be written to", "Check the MLFLOW_TRACKING_* credentials, and the experiment."),
        "stores_artifacts": ("cannot store artifacts", "Check the credentials for the experiment's artifact store."),
    }
    failed = next((name for name in steps if tracking.get(name) is False), None)
    if tracking.get("missing_driver"):
        yield f"MLflow at {tracking['uri']} cannot be used.", tracking["missing_driver"]
    elif failed:
        problem, remedy = steps[failed]
        yield f"MLflow at {tracking['uri']} {problem}: {tracking['error'] or 'the file was not there'}", remedy


def _gpu_remedy(facts: dict[str, Any], package: str, for_amd: str = "the framework's build for it") -> str:
    gpu = facts["hardware_gpus"][0]
    if facts["variables"].get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return "CUDA_VISIBLE_DEVICES hides it. Unset the variable if that is not intended."
    if gpu["vendor"] == "AMD":
        return f"Install ROCm and {for_amd}."
    if gpu["driver"] is None:
        return "Install NVIDIA's driver, and give the container the GPU (`docker run --gpus all`, or a GPU limit)."
    return f"Install the build with CUDA's libraries: `pip install '{package}'`."
