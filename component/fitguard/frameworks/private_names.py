"""The private names that each probe reads, and whether the installed release still has them."""

import inspect
import pkgutil
import re
import sys
from functools import cache
from typing import Any

from fitguard.libraries import is_imported

_CONTEXT = "tensorflow.python.eager.context:"
_DATA = "tensorflow.python.data.ops."
_DATASET = _DATA + "dataset_ops:DatasetV2."
_POST_HOOK = "jax._src.api:_post_hook_state."
_FRAMEWORK = "tensorflow.python.framework."

# As "module:Class.attribute". Of names that are joined by " or ", each release has one.
PRIVATE_NAMES = {
    "device memory": (
        _CONTEXT + "context_safe",
        _CONTEXT + "Context._initialized",
        _CONTEXT + "Context.get_memory_info",
        _CONTEXT + "Context.get_visible_devices",
        _CONTEXT + "Context.get_logical_device_configuration",
    ),
    "memory growth": (
        _CONTEXT + "context",
        _CONTEXT + "Context.get_memory_growth",
        _CONTEXT + "Context.set_memory_growth",
    ),
    "tensors": (_FRAMEWORK + "ops:EagerTensor._shape_tuple", _FRAMEWORK + "ops:EagerTensor._tensor_shape"),
    "graphs": (_FRAMEWORK + "ops:Graph", _FRAMEWORK + "func_graph:FuncGraph"),
    "variables": ("tensorflow.python.ops.variables:Variable",),
    "traces": ("tensorflow.python.eager.polymorphic_function.polymorphic_function:Function._name",),
    "datasets": (
        _DATASET + "_inputs",
        _DATASET + "_functions",
        _DATA + "from_tensor_slices_op:_TensorSliceDataset._tensors",
        _DATA + "readers:TextLineDatasetV2._impl",
    ),
    "caches": (
        _DATASET + "_inputs",
        _DATASET + "_flat_shapes",
        _DATASET + "_flat_types",
        _DATA + "cache_op:CacheDataset._filename",
        _DATA + "batch_op:_BatchDataset._batch_size",
        _DATA + "unbatch_op:_UnbatchDataset",
    ),
    "prefetching": (
        _DATASET + "_options_attr",
        _DATA + "iterator_ops:OwnedIterator._dataset",
        _DATA + "iterator_ops:OwnedIterator._iterator_resource",
        "tensorflow.python.ops.gen_experimental_dataset_ops:iterator_get_model_proto",
        "tensorflow.core.framework.model_pb2:ModelProto",
    ),
    "tapes": ("tensorflow:GradientTape._recording",),
    "py_functions": (
        "tensorflow.python.ops.script_ops:tape_cache",
        "tensorflow.python.ops.script_ops:_py_funcs._funcs",
    ),
    "generators": ("tensorflow:data.Dataset._GeneratorState._iterators",),
    "collectives": ("tensorflow.python.distribute.cross_device_utils:CollectiveKeys._instance_key_table",),
    "jax devices": ("jax._src.xla_bridge:_backends",),
    "jax steps": tuple(_POST_HOOK + name for name in ("get_global", "set_global", "get_local", "set_local")),
    "device arrays": ("jax._src.array:ArrayImpl",),
    "autograd graphs": ("torch.autograd.graph:Node._sequence_nr",),
    "keras models": (
        "keras:Model._flatten_layers",
        "keras.src.backend.common.global_state:GLOBAL_STATE_TRACKER or keras.src.backend:PER_GRAPH_OBJECT_NAME_UIDS",
    ),
    "tf_keras models": ("tf_keras:Model._flatten_layers", "tf_keras.src.backend:PER_GRAPH_OBJECT_NAME_UIDS"),
}
# A release before this one never had the probe's names, so it has lost nothing.
_SINCE = {"prefetching": (2, 17)}


def library_of(name: str) -> str:
    return name.partition(":")[0].partition(".")[0]


def works(probe: str) -> bool:
    """Whether the script has imported the probe's library, and that has all of the probe's names."""
    return is_imported(library_of(PRIVATE_NAMES[probe][0])) and not _missing(probe)


def lost_names(library: str) -> list[tuple[str, str]]:
    """Each probe and name that an imported library should have and has not."""
    version = tuple(map(int, re.findall(r"\d+", getattr(sys.modules[library], "__version__", ""))[:2]))
    probes = [probe for probe, names in PRIVATE_NAMES.items() if library_of(names[0]) == library]
    return [(probe, name) for probe in probes if version >= _SINCE.get(probe, ()) for name in _missing(probe)]


def exists(name: str) -> bool:
    """Whether a module or class has the attribute, or the class gives it to its instances."""
    try:
        owner, attribute = owner_of(name)
    except (ImportError, AttributeError):
        return False
    if hasattr(owner, attribute):
        return True
    makers = [inspect.unwrap(vars(base).get("__init__", object)) for base in getattr(owner, "__mro__", ())]
    makers += [member for member in vars(owner).values() if makers and inspect.isfunction(member)]
    return any(attribute in maker.__code__.co_names for maker in makers if inspect.isfunction(maker))


def owner_of(name: str) -> tuple[Any, str]:
    """The module or class that the last part of a name belongs to, and that part."""
    module, _, path = name.partition(":")
    owner, _, attribute = path.rpartition(".")
    return pkgutil.resolve_name(f"{module}:{owner}"), attribute


@cache
def _missing(probe: str) -> list[str]:
    return [name for name in PRIVATE_NAMES[probe] if not any(map(exists, name.split(" or ")))]
