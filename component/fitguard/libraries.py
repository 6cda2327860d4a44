"""The libraries that fitguard has an adapter for. Any Python 3 must be able to run this file."""

import sys

# What Keras can run on, the default first.
RUNTIMES = ("tensorflow", "jax", "torch")
# By the name that a script imports: the package of `frameworks/` that adapts it.
ADAPTERS = {**{name: name for name in RUNTIMES}, "keras": "keras", "tf_keras": "keras", "mlflow": "mlflow"}
FRAMEWORKS = tuple(name for name in ADAPTERS if name != "mlflow")


def is_imported(library: str) -> bool:
    """Whether the library's import has come to its end."""
    module = sys.modules.get(library)
    return module is not None and not getattr(getattr(module, "__spec__", None), "_initializing", False)
