"""The tensors that a tf.data pipeline starts from: its arrays, and the names of its files."""

import os
from typing import Any

from fitguard.frameworks.tensorflow.events import tensor_type
from fitguard.frameworks.tensorflow.objects import stages_of


def source_tensors(dataset: Any) -> list[Any]:
    """Those of each stage, with the values that its function has captured. Seeds and buffer sizes are left out."""
    tensors: list[Any] = []
    stages = stages_of([dataset])
    # A reader of files gives no inputs, but is built on a pipeline of its own.
    stages += stages_of([vars(stage)["_impl"] for stage in stages if "_impl" in vars(stage)])
    for stage in stages:
        fields = vars(stage)
        tensors += fields.get("_tensors", ())
        tensors += [fields.get("_filenames")]
        for function in stage._functions():
            tensors += [value for value in function.function.captured_inputs if value.shape.rank]
    return [tensor for tensor in tensors if type(tensor) is tensor_type() and tensor.dtype.is_numpy_compatible]


def file_names(dataset: Any) -> list[str]:
    """All the texts among its sources. Those that name no file are passed over later."""
    texts = [tensor.numpy() for tensor in source_tensors(dataset) if tensor.dtype.name == "string"]
    return [os.fsdecode(name) for text in texts for name in ([text] if isinstance(text, bytes) else text.flat)]
