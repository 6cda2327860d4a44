"""The known causes of a high peak. Their names are stable, and docs/causes.md is generated from them."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from fitguard.journal.observations import Stack


class PeakCause(NamedTuple):
    name: str
    explanation: str
    fix: str
    # A pattern for the library's frames inside the user's line, each written as "file:function".
    calls: str = ""
    # A pattern for the user's statement. It counts where that calls compiled code, which leaves no frames.
    statement: str = ""
    # What else must hold.
    when: Callable[[Stack], bool] = lambda stack: True


IMPORTS = PeakCause("imports", "Python and the libraries that the job imports.", "Import only what the step uses.")
COPYING_WORKERS = PeakCause(
    "forked-copies",
    "Forked workers copy the Python objects that they read, since even reading one changes its reference count.",
    "Keep the rows in a NumPy or Arrow array instead of a list or dict of objects, or use fewer workers.",
)
GROWTH = PeakCause(
    "growth", "Memory that was kept as the job went on.", "Keep less of it, or write it to disk as it comes."
)
OTHER_PROGRAM = PeakCause(
    "other-program", "A program that the job started.", "Give it smaller inputs, or start fewer at once."
)
UNREAD = PeakCause("unread", "Memory that was taken while no stack could be read.", "")
ALLOCATION = PeakCause(
    "allocation",
    "This line allocates it.",
    "Work on the data in chunks, or `del` what is no longer needed before this line.",
)
STAGES = {
    "shuffle": PeakCause(
        "shuffle-buffer",
        "The buffer of a tf.data `shuffle` holds its elements as they are at that point of the pipeline.",
        "Shuffle the file names or indices before they are decoded, or use a smaller buffer.",
    ),
    "cache": PeakCause(
        "dataset-cache",
        "A tf.data `cache()` holds the whole data set in memory.",
        'Cache to a file, with `cache("path")`, or cache before the step that decodes or converts to floats.',
    ),
    "prefetch": PeakCause(
        "prefetch-buffer",
        "The buffer of a tf.data `prefetch` holds that many batches.",
        "Prefetch fewer: `prefetch(2)`.",
    ),
}
_LARGE_BATCH = PeakCause(
    "large-batch",
    "One step holds the activations of a whole batch, and in training their gradients too.",
    "Lower the batch size. Gradient accumulation keeps the effect of a large one.",
)
_TORCH_MODEL = r"torch/nn/modules/module\.py:_(wrapped_)?call_impl"
# The frames in which a tf.data pipeline is read.
READS_PIPELINE = re.compile(r"keras/\S*:(fit|evaluate|predict|adapt)\b|tensorflow/python/(data|eager|distribute)/")

# The first that matches wins, so the specific come before the general.
PEAK_CAUSES = (
    IMPORTS._replace(calls=r"<frozen importlib"),
    PeakCause(
        "gathered-logits",
        "The Trainer joins the logits of the whole evaluation set before it computes the metrics.",
        "Pass `preprocess_logits_for_metrics` to keep only the `argmax`, or set `batch_eval_metrics=True`.",
        calls=r"transformers/\S*:(nested_concat|\w+_pad_and_concatenate|nested_numpify|to_cpu_and_numpy)"
        r"|transformers/trainer_pt_utils\.py:add\b",
    ),
    PeakCause(
        "model-weights",
        "The model's weights, or its optimizer's state.",
        "Use a smaller model, 16-bit weights, or an optimizer with less state, such as SGD.",
        calls=r"keras/\S*:(build|add_weight|add_variable|load_model)\b|torch/(nn/\S*:__init__|optim/)|:from_pretrained",
    ),
    PeakCause(
        "copied-inputs",
        "TensorFlow makes its own copy of the arrays that it is given.",
        "Feed the data in batches from a `keras.utils.PyDataset` or from files, or convert it to a smaller type first.",
        calls=r"array_data_adapter|array_slicing|:from_tensor_slices",
    ),
    _LARGE_BATCH._replace(
        calls=r"keras/\S*:(fit|evaluate|predict|\w+_on_batch)\b|torch/autograd/|(transformers|lightning)\S*/trainer\.py"
        r"|:gradient\b|polymorphic_function\.py"
    ),
    _LARGE_BATCH._replace(
        calls=_TORCH_MODEL,
        when=lambda stack: stack.has_backward or any(frame.name == "training_step" for frame in stack.frames),
    ),
    PeakCause(
        "gradients-in-evaluation",
        "The model runs with autograd on and no backward pass, so the result keeps every layer's activations.",
        "Run it under `torch.no_grad()` or `torch.inference_mode()`, and in smaller batches.",
        calls=_TORCH_MODEL,
        when=lambda stack: (
            not stack.without_gradients and all(frame.name != "decorate_context" for frame in stack.frames)
        ),
    ),
    PeakCause(
        "whole-data-call",
        "The model is called on all of this data at once, so each layer's output is as long as the data.",
        "Call it on one batch at a time. In Keras, that is `model.predict(x, batch_size=256)`.",
        calls=rf"{_TORCH_MODEL}|keras/\S*:__call__",
    ),
    PeakCause(
        "made-dense",
        "A sparse matrix is made dense, which stores every zero.",
        "Stay sparse: drop the `toarray`, since `X.mean(axis=0)` and most estimators take a sparse matrix. For one-hot "
        "columns, ask for sparse output.",
        calls=r":(toarray|todense|get_dummies)\b",
        statement=r"\.to_?(array|dense)\(",
    ),
    PeakCause(
        "multiplying-join",
        "A join makes a row for every pair of rows with equal keys, so repeated or missing keys multiply the rows.",
        "Drop the rows with a missing key (`dropna`) or a repeated one from one side. "
        '`validate="many_to_one"` checks that.',
        calls=r"pandas/core/reshape/merge\.py",
    ),
    PeakCause(
        "all-combinations",
        "pandas makes a cell for every combination of the keys, also for those that never occur.",
        "Group with `observed=True`, and keep the result in its long form or as a sparse matrix. Do not pivot it.",
        calls=r"pandas/\S*:(unstack|pivot|pivot_table|crosstab|cartesian_product|from_product|_ob_index_and_ids)\b"
        r"|pandas/core/groupby/ops\.py:result_index_and_ids",
    ),
    PeakCause(
        "all-pairs",
        "A distance or a neighbour is stored for every pair of rows, so the memory grows with the square of the rows.",
        "Use `pairwise_distances_chunked` or `NearestNeighbors`. For clustering, lower `eps` or fit on a sample.",
        calls=r"sklearn/metrics/pairwise\.py|:(radius_neighbors|[cp]dist|distance_matrix)\b",
    ),
    PeakCause(
        "one-hot-labels",
        "One-hot labels take a number for every class.",
        "Keep the labels as integers, and use the loss `sparse_categorical_crossentropy`.",
        calls=r":(to_categorical|one_hot)\b",
    ),
    PeakCause(
        "padded-sequences",
        "Every sequence is padded to the length of the longest.",
        "Give a `maxlen`, or pad each batch by itself.",
        calls=r":pad_sequences?\b",
    ),
    PeakCause(
        "whole-file",
        "A whole file is read at once.",
        "Read it in chunks (`chunksize=`, or line by line), read only the columns that you need, or map it with "
        '`np.load(path, mmap_mode="r")`.',
        calls=r":(read_(csv|parquet|json|table|feather|pickle|excel|sql|text|bytes)|loadtxt|genfromtxt|loads?|read_array)\b",
        statement=r"\.(read|readlines|(?<!np\.)load|loads|fromfile|read_\w+)\(",
    ),
    PeakCause(
        "doubling-copy",
        "A concatenation or copy is made while the original is still there, so the data is held twice.",
        "Allocate the result once with `np.empty` and fill it piece by piece, or work in place.",
        calls=r":(concat|[vhd]?stack|append|block|copy|deepcopy|train_test_split)\b",
        statement=r"\b(concat(enate)?|cat|[vhd]?stack|copy|clone)\(",
    ),
    PeakCause(
        "padded-strings",
        "NumPy chooses a wide type for this array: float64 for numbers, and for strings it pads each to the longest.",
        'Keep strings in a list, or give the array `dtype=object`. For numbers, give it `dtype="float32"`.',
        statement=r"""(dtype=|astype\()(str\b|np\.str_|["']<?U)|np\.(as)?array\([\w.]+\)""",
    ),
    PeakCause(
        "silent-float64",
        "NumPy gives float64 here unless it is told otherwise. That is eight bytes a value, where uint8 has one.",
        'Ask for float32, as in `x.astype("float32") / 255` or `dtype="float32"`. Images can stay uint8, with a '
        "`Rescaling` layer in the model.",
        statement=r"/ *\d+(\.\d*)?(?![\w.])|astype\((float\)|\S*float64)"
        r"|(np|rng|random)\.(zeros|ones|empty|full|rand|randn|random|normal|uniform)\((?!.*(int|float|bool)\d)",
        when=lambda stack: "//" not in stack.statement and not re.search(r"float32\W+/|torch\.|tf\.", stack.statement),
    ),
)
ALL_PEAK_CAUSES = {
    cause.name: cause
    for cause in (*PEAK_CAUSES, *STAGES.values(), COPYING_WORKERS, GROWTH, OTHER_PROGRAM, ALLOCATION, UNREAD)
}


def calls_text(stack: Stack) -> str:
    return " ".join(f"{frame.file}:{frame.name}" for frame in stack.calls)


@lru_cache(maxsize=1024)
def peak_cause(stack: Stack) -> PeakCause:
    """The library's frames say most, so the statement is read only where they match no cause."""
    if not stack.frames:
        return UNREAD
    calls = calls_text(stack)
    possible = [cause for cause in PEAK_CAUSES if cause.when(stack)]
    by_calls = (cause for cause in possible if cause.calls and re.search(cause.calls, calls))
    by_statement = (cause for cause in possible if cause.statement and re.search(cause.statement, stack.statement))
    return next(by_calls, None) or next(by_statement, ALLOCATION)
