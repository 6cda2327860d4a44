"""The libraries that fitguard has an adapter for. Any Python 3 must be able to run this file."""

import sys

# What Keras can run on, the default first.
RUNTIMES = ("tensorflow", "jax", "torch")
# By the module whose import is waited for: the package of `frameworks/` that adapts it.
ADAPTERS = {name: name for name in (*RUNTIMES, "keras", "mlflow", "pyarrow")}
ADAPTERS["tf_keras"] = "keras"
ADAPTERS["lightning.pytorch.loops.fit_loop"] = "lightning"
ADAPTERS["pytorch_lightning.loops.fit_loop"] = "lightning"
ADAPTERS["transformers.trainer_callback"] = "transformers"
FRAMEWORKS = (*RUNTIMES, "keras", "tf_keras")


def is_imported(library: str) -> bool:
    """Whether the library's import has come to its end."""
    module = sys.modules.get(library)
    return module is not None and not getattr(getattr(module, "__spec__", None), "_initializing", False)
