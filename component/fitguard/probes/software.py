"""The packages that this Python has, and the environment variables that bear on memory."""

import os
import sys
from contextlib import suppress

from fitguard.redaction import redact

_SUFFIX = ".dist-info"
# Only these are ever read: any other variable may hold a secret.
_VARIABLES = (
    "CUDA_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "KERAS_BACKEND",
    "LD_PRELOAD",
    "MALLOC_ARENA_MAX",
    "MLFLOW_TRACKING_URI",
    "NVIDIA_VISIBLE_DEVICES",
    "OMP_NUM_THREADS",
    "PYTHONMALLOC",
    "PYTORCH_ALLOC_CONF",
    "PYTORCH_CUDA_ALLOC_CONF",
    "TF_ENABLE_ONEDNN_OPTS",
    "TF_FORCE_GPU_ALLOW_GROWTH",
    "TF_GPU_ALLOCATOR",
    "TF_USE_LEGACY_KERAS",
    "TF_XLA_FLAGS",
    "XLA_PYTHON_CLIENT_ALLOCATOR",
    "XLA_PYTHON_CLIENT_MEM_FRACTION",
    "XLA_PYTHON_CLIENT_PREALLOCATE",
)


def installed_packages() -> dict[str, str]:
    """Versions by name, from the names of folders alone: reading their metadata takes a tenth of a second."""
    versions: dict[str, str] = {}
    for folder in sys.path:
        with suppress(OSError):
            for entry in os.listdir(folder or "."):
                name, _, version = entry.removesuffix(_SUFFIX).partition("-")
                if entry.endswith(_SUFFIX) and entry.isascii():
                    versions.setdefault(name.lower().replace("_", "-"), version)
    return versions


def named_variables() -> dict[str, str]:
    return {name: redact(os.environ[name]) for name in _VARIABLES if name in os.environ}
