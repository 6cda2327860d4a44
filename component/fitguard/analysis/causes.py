"""The known causes. Their names are stable, and docs/causes.md is generated from them."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from fitguard.analysis.observed import Observed
from fitguard.journal.observations import GRAPHS, Event, Holder, Location, Reading
from fitguard.sizes import KIB, MIB

# A search ends by training its best again. Each of those may hold a second model inside.
_WINNERS = 4
# For training and for validation, each with a shorter last batch.
_PROGRAMS_IN_A_FIT = 4
_FED_BY_HOOKS = ("closures", "tensors", GRAPHS)
_ISSUES = "https://github.com/tensorflow/tensorflow/issues/"


class Match(NamedTuple):
    """The evidence of a cause."""

    event: Event | None = None
    locations: Sequence[Location] = ()
    # The most growth between the inspections that it can account for.
    most_bytes: float = math.inf
    # Set where a cause that is usually a mistake was seen in ordinary use.
    ordinary: bool = False


class Cause(NamedTuple):
    name: str
    explanation: str
    fix: str
    # Tells it by a holder.
    holds: Callable[[Holder, Observed], object] | None = None
    # Tells it by what else the inspections saw.
    find: Callable[[Observed], Match | None] | None = None
    # Set for a framework's own state in ordinary use, which is let through while it is small.
    ordinary: bool = False
    # For a holder: it pins far more than is ever read from it.
    is_defect: bool = False
    # Where the leak is a framework's: its report, and the versions that have it.
    upstream: str = ""


def _reported(issue: int, since: str) -> str:
    return f"It is TensorFlow's own leak, from {since} to 2.22 at least: {_ISSUES}{issue}"


def _match(events: Sequence[Event], most_bytes: float = math.inf) -> Match:
    locations = [event.location for event in events if event.location]
    return Match(events[0] if events else None, list(dict.fromkeys(locations)), most_bytes)


def _recurs(kind: str, most_bytes_each: float = math.inf) -> Callable[[Observed], Match | None]:
    """Finds an event that happened again and again."""

    def find(observed: Observed) -> Match | None:
        count = observed.times(kind)
        return _match(observed.noted(kind), count * most_bytes_each) if count >= 2 else None

    return find


def _piles_up(kind: str, event: str = "", most_bytes_each: float = math.inf) -> Callable[[Observed], Match | None]:
    """Finds objects whose number grew. The event gives the line."""

    def find(observed: Observed) -> Match | None:
        most_bytes = observed.counts[kind] * most_bytes_each
        return _match(observed.noted(event), most_bytes) if observed.piles_up(kind) else None

    return find


def _signal(name: str, event: str = "") -> Callable[[Observed], Match | None]:
    return lambda observed: _match(observed.noted(event)) if observed.measured.signal.name == name else None


def _contains(kind: str) -> Callable[[Holder, Observed], bool]:
    return lambda holder, observed: holder.contents[0] == kind


def _new_architectures(observed: Observed) -> Match | None:
    """Only for a search that does all it can: it clears the session, and its old models are gone."""
    count = observed.times("new architecture") + observed.times("new model")
    is_tidy = observed.counts["models"] <= _WINNERS + count / 2 and not observed.recurring("new model")
    return _recurs("new architecture", 64 * MIB)(observed) if is_tidy else None


def _recompilation(observed: Observed) -> Match | None:
    """Stages that each give `fit` a new shape, as a curriculum does, are ordinary."""
    match = _recurs("compilation")(observed)
    fits = {event.location for event in observed.noted("fit")}
    stages = min(observed.times("fit"), observed.times("new shape"))
    is_staged = observed.times("compilation") <= _PROGRAMS_IN_A_FIT * stages
    return match and match._replace(ordinary=is_staged and fits.issuperset(match.locations))


def _native_allocation(observed: Observed) -> Match | None:
    allocating = {site.location for site in observed.sites}
    calls = [event for event in observed.noted("foreign call") if event.location in allocating]
    events = observed.noted("foreign allocation") + calls
    return _match(events) if events else None


def _random_operations(observed: Observed) -> Match | None:
    return Match() if observed.allocated_in("tensorflow/python/ops/random_ops") else None


BOUNDED_BUFFER = Cause(
    "bounded-buffer", "A buffer is still filling, and will stop at a cap that fits the limit.", "Nothing."
)
OVERSIZED_BUFFER = Cause(
    "oversized-buffer",
    "A buffer has a cap, but the cap is too large: it would not fit the memory limit when full.",
    "Lower the cap, store smaller items (`uint8` frames, say), or raise the limit.",
)
REFERENCE_CYCLES = Cause(
    "reference-cycles",
    "Objects that refer to each other keep their arrays or tensors until a garbage collection. fitguard collects "
    "between steps or epochs, but Python alone does so seldom, and takes no notice of their size.",
    "Make the reference back a `weakref.ref`, or set it to None when done with the object.",
)
UNKNOWN = Cause(
    "unknown",
    "Memory grows, and no holder or known cause accounts for it.",
    "Take parts out of the loop in turn (each callback, the input pipeline, the evaluation), and see which run is "
    "flat. `memray run --native` shows allocations inside compiled code.",
)

# The first that matches wins, so the specific come before the general.
CAUSES = (
    Cause(
        "worker-process",
        "A long-lived worker process keeps more and more.",
        "Bound or remove what the worker's code keeps between tasks, or renew the workers with "
        "`Pool(maxtasksperchild=...)`.",
        holds=lambda holder, observed: observed.measured.signal.name == "workers",
        find=_signal("workers"),
    ),
    Cause(
        "log-handlers",
        "A logging handler is added again and again, and the logger keeps each with its open file.",
        "Add the handler once, or call `logger.removeHandler(handler)` and `handler.close()` when done with it.",
        holds=_contains("log handlers"),
        is_defect=True,
    ),
    Cause(
        "open-files",
        "Files or sockets are opened and never closed.",
        "Open them in a `with` block, or close each when done with it.",
        find=_signal("files"),
    ),
    Cause(
        "threads",
        "Threads are started and never end, and each keeps what it refers to.",
        "Start one thread or pool and reuse it, or tell each to stop and `join` it.",
        holds=lambda holder, observed: holder.in_threads,
        find=_signal("threads", "new thread"),
        is_defect=True,
    ),
    Cause(
        "unclosed-figures",
        "pyplot keeps every figure until it is closed.",
        'Call `plt.close(figure)` after saving it, or `plt.close("all")` if a library opened it, and keep no '
        "reference to it.",
        holds=_contains("figures"),
        find=_piles_up("figures"),
        is_defect=True,
    ),
    Cause(
        "piled-up-hooks",
        "A PyTorch hook is registered again and again. Each stays, runs at every call, and keeps what it has captured.",
        "Register it once, before the loop, or keep the handle and call `handle.remove()` when done with it.",
        holds=lambda holder, observed: observed.piles_up("hooks") and holder.contents[0] in _FED_BY_HOOKS,
        find=_piles_up("hooks", "hook"),
        is_defect=True,
    ),
    Cause(
        "kept-graphs",
        "A PyTorch loss or output is kept with its autograd graph, and so with what that has saved for `backward`.",
        "Keep `loss.item()` or `output.detach()` instead, and evaluate under `torch.no_grad()`.",
        holds=_contains(GRAPHS),
        is_defect=True,
    ),
    Cause(
        "kept-histories",
        "Each History that `fit` returns refers to its model, so keeping one keeps that model alive.",
        "Keep `history.history`, which is a plain dict, instead of the History object.",
        holds=_contains("histories"),
        is_defect=True,
    ),
    Cause(
        "search-keeps-models",
        "A search keeps every model that it has tried, though only the best is used.",
        "Keep only the best model so far, and call `keras.backend.clear_session()` after each trial.",
        holds=lambda holder, observed: holder.contents[0] == "models" and holder.reading == Reading.BEST,
    ),
    Cause(
        "kept-models",
        "Models are kept after their training, each with its weights, optimizer and graphs.",
        "Save each model to a file and keep the path, then call `keras.backend.clear_session()`.",
        holds=_contains("models"),
    ),
    Cause(
        "memo-never-hits",
        "A memo never hits: its keys do not repeat, so it stores every result and saves no work.",
        "Remove the memo, or key it by something that repeats.",
        holds=lambda holder, observed: holder.reading == Reading.BY_KEY and holder.hits is False,
    ),
    Cause(
        "kept-closures",
        "Functions or generators are kept, and each keeps the variables that it uses.",
        "Register one function once, or remove each when the next replaces it.",
        holds=_contains("closures"),
        is_defect=True,
    ),
    Cause(
        "kept-exceptions",
        "Exceptions are kept, and the traceback of each keeps every variable of the functions that it passed.",
        "Keep `str(error)` instead of the exception.",
        holds=_contains("exceptions"),
        is_defect=True,
    ),
    Cause(
        "kept-views",
        "Slices of arrays are kept, and each keeps the whole array that it was cut from.",
        "Keep a `.copy()` of the slice, or in PyTorch a `.clone()`.",
        holds=_contains("views"),
        is_defect=True,
    ),
    Cause(
        "unclosed-mappings",
        "Memory is mapped again and again, and never unmapped.",
        "Close each `mmap` or shared memory block when done with it, or reuse one.",
        holds=_contains("mappings"),
        find=_signal("shared"),
    ),
    Cause(
        "growing-dataset",
        "A tf.data data set is rebuilt or extended in a loop, and each version keeps the one before it.",
        "Build the pipeline once. If the data changes, build it from the source each time, and drop the old one.",
        holds=lambda holder, observed: holder.contents[0] == "datasets" and observed.piles_up("datasets"),
        find=_piles_up("datasets"),
    ),
    Cause(
        "metric-never-reset",
        "A metric stores every batch that it is given, and is never reset.",
        "Call its `reset()` at the end of each epoch.",
        # Within one pass it must keep them all. It copies them at each call, so they always count as read.
        holds=lambda holder, seen: holder.library and holder.is_of_metric and seen.measured.evidence.per == "epoch",
        is_defect=True,
    ),
    Cause(
        "library-holder",
        "A library keeps something of every call.",
        "Empty or reset what the library keeps after each epoch, or pass it a summary instead of the data.",
        holds=lambda holder, observed: holder.library,
    ),
    Cause(
        "kept-tensors",
        "Tensors are kept, and more are added as training goes on.",
        "Keep a running figure (`float(tensor)`, or a `keras.metrics.Mean`) or only the last few, in a "
        "`deque(maxlen=...)`.",
        holds=_contains("tensors"),
    ),
    Cause(
        "kept-device-arrays",
        "JAX arrays are kept, each with its buffer on the device, and more are added as training goes on.",
        "Keep a running figure (`float(array)`) or only the last few, in a `deque(maxlen=...)`.",
        holds=_contains("device arrays"),
    ),
    Cause(
        "kept-arrays",
        "NumPy arrays are kept, and more are added as training goes on.",
        "Keep only what is needed: the last few in a `deque(maxlen=...)`, a running figure, or files on disk.",
        holds=lambda holder, observed: holder.contents[0] in ("arrays", "tables"),
    ),
    Cause(
        "kept-objects",
        "Python objects are kept, and more are added as training goes on.",
        "Write the records to a file, or keep a summary or only the last few.",
        holds=lambda holder, observed: True,
    ),
    Cause(
        "open-tape",
        "One GradientTape stays open across the steps, and keeps the tensors of all that it has recorded.",
        "Open a new `tf.GradientTape()` for each step, inside the loop, or call `tape.reset()` before each step.",
        find=_recurs("open tape"),
    ),
    Cause(
        "eager-py-function",
        "Called eagerly, `tf.py_function` keeps the inputs and outputs of every call for a gradient.",
        "Call the Python function directly on `tensor.numpy()`, or use `tf.numpy_function` instead of `py_function`.",
        find=_piles_up("py_function tapes", "py_function"),
        upstream=_reported(35010, since="2.0"),
    ),
    Cause(
        "graph-growth",
        "Operations are added to a graph inside the loop, and a graph never lets go of one.",
        "Build every operation before the loop. `session.graph.finalize()` then raises at any line that adds one.",
        find=_piles_up("graph operations", "newest operation"),
    ),
    Cause(
        "xla-cache",
        "XLA keeps every program that it has compiled, and `clear_session` does not empty that cache.",
        "Reuse one compiled model and reset its weights, compile with `jit_compile=False`, or train each in a child "
        "process.",
        find=_recurs("new XLA model"),
        upstream=_reported(64170, since="2.16"),
    ),
    Cause(
        "rebuilt-models",
        "A new model is built for each round, and Keras and TensorFlow keep the graphs of the old ones.",
        "Call `keras.backend.clear_session()` after each model.",
        find=lambda observed: _match(observed.recurring("new model")) if observed.recurring("new model") else None,
    ),
    Cause(
        "compiled-again",
        "A model is compiled again and again, and TensorFlow keeps the training graph of each time.",
        "Call `compile` once, before the loop. Each model's training function keeps the trainable state that it was "
        "first run with.",
        find=_recurs("compiled again"),
        ordinary=True,
    ),
    Cause(
        "retracing",
        "A `tf.function` is traced again and again, and TensorFlow keeps every graph.",
        "Pass changing numbers as tensors (`tf.constant(value)`), and give changing shapes an `input_signature`.",
        find=_recurs("trace"),
    ),
    Cause(
        "recompilation",
        "JAX compiles anew for each new shape, static argument or function, and keeps every program.",
        "Call `jax.jit` once, before the loop, take changing numbers out of `static_argnames`, and pad the inputs to a "
        "few fixed shapes. Else call `jax.clear_caches()` after each epoch.",
        find=_recompilation,
    ),
    Cause(
        "seeded-random-ops",
        "With a global seed set, each eager random operation gets a seed of its own, and TensorFlow keeps a kernel "
        "for each.",
        "Draw from a `tf.random.Generator`, or move the operation into a `tf.function`.",
        find=_random_operations,
        upstream=_reported(37252, since="2.0"),
    ),
    Cause(
        "custom-gradients",
        "A `tf.custom_gradient` is traced again and again. TensorFlow keeps each gradient function, and with it the "
        "graph of the tensors that it uses.",
        "Create the `tf.function` once, before the loop, or write the gradient with `tf.stop_gradient`.",
        find=_recurs("custom gradient"),
        upstream=_reported(27492, since="1.13"),
    ),
    Cause(
        "dataset-saves",
        "Each `Dataset.save` leaves memory behind, the data set's own tensors among it.",
        "Write the data with `np.save` or a `tf.io.TFRecordWriter`, or save in a child process.",
        find=_recurs("dataset save"),
        upstream=_reported(56177, since="2.8"),
    ),
    Cause(
        "native-memory",
        "Memory that compiled code allocates for this line is never freed.",
        "Free what the call hands out, or reuse one buffer. If a library keeps it, close or reset that library.",
        find=_native_allocation,
    ),
    Cause(
        "collectives",
        "Under MultiWorkerMirroredStrategy, TensorFlow keeps a record of about 1 KiB for each collective in each call "
        "of a `tf.function`, and never frees it.",
        "Run many steps in each call: `steps_per_execution` in `compile`, or a `tf.range` loop in the function. If "
        "the forecast lies far beyond the end of training, `--accept collectives` will do.",
        find=_piles_up("collectives", most_bytes_each=4 * KIB),
        upstream=_reported(42616, since="2.3"),
    ),
    Cause(
        "larger-inputs",
        "`fit` is given more data in each round, and holds a copy of it while it runs.",
        "Stream the data from disk with tf.data or a `PyDataset`, or raise the limit.",
        find=_piles_up("bytes given to fit", "fit", most_bytes_each=3),
        ordinary=True,
    ),
    Cause(
        "new-architectures",
        "A search tries layers of new sizes, and TensorFlow keeps the kernels that it prepares for each.",
        "Run each trial in a child process, or try fewer sizes.",
        find=_new_architectures,
        ordinary=True,
    ),
    Cause(
        "repeated-saving",
        "Keras and TensorFlow keep a little native memory each time that they save, export or load a model.",
        "Save less often (`save_best_only=True`), or use `tf.train.Checkpoint`.",
        find=_recurs("save", 1 * MIB),
        ordinary=True,
    ),
    Cause(
        "reloaded-models",
        "A SavedModel is loaded again and again, and TensorFlow keeps parts of each copy, such as its lookup tables.",
        "Load it once, before the loop. If its weights change, restore only those, with `tf.train.Checkpoint`.",
        find=_recurs("load again"),
        upstream=_reported(61866, since="2.12"),
    ),
    Cause(
        "summaries",
        "TensorFlow keeps a little memory for each summary that it writes for TensorBoard.",
        "Write histograms and images less often: raise `histogram_freq`, or leave `write_images` off.",
        find=_recurs("summary", 64 * KIB),
        ordinary=True,
    ),
    Cause(
        "growing-shapes",
        "Batches arrive in new shapes, and TensorFlow's kernels keep state for each shape.",
        "Pad or resize the inputs to a few fixed shapes, and keep the batch size fixed. On a CPU, "
        "TF_ENABLE_ONEDNN_OPTS=0 shrinks that state tenfold.",
        find=_recurs("new shape", 64 * MIB),
        ordinary=True,
    ),
    Cause(
        "py-function-anew",
        "A `tf.py_function`, `tf.numpy_function` or `from_generator` is built anew in a loop, and TensorFlow keeps "
        "each Python function with all that it refers to.",
        "Build the pipeline or the `tf.function` once, before the loop, and pass what changes as an argument.",
        find=_piles_up("py_functions", "py_function"),
    ),
    BOUNDED_BUFFER,
    OVERSIZED_BUFFER,
    REFERENCE_CYCLES,
    UNKNOWN,
)


def holder_cause(holder: Holder, observed: Observed) -> tuple[Cause, Match]:
    cause = next(cause for cause in CAUSES if cause.holds and cause.holds(holder, observed))
    found = cause.find(observed) if cause.find else None
    return cause, found or _match(observed.noted("new thread") if holder.in_threads else [])


def causes_at_work(observed: Observed) -> Iterator[tuple[Cause, Match]]:
    """Those that need no holder. Of a count of files or threads, only its own cause can be at work."""
    signal = observed.measured.signal
    for cause in CAUSES:
        match = cause.find(observed) if cause.find else None
        if match and (signal.in_bytes or cause.name.endswith(signal.name)):
            yield cause, match
