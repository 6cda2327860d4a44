"""TensorFlow's adapter: its patches, and its runtime."""

import os
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

from fitguard.frameworks.exhaustion import exhausted_resource
from fitguard.frameworks.private_names import works
from fitguard.frameworks.tensorflow import devices
from fitguard.frameworks.tensorflow.devices import framework_facts
from fitguard.frameworks.tensorflow.event_hooks import EventHooks
from fitguard.frameworks.tensorflow.objects import TensorFlowObjects
from fitguard.frameworks.tensorflow.pipelines import DataPipelines
from fitguard.frameworks.tensorflow.stage_hooks import StageHooks
from fitguard.imports import own_imports
from fitguard.inspection.adapter import Buffers, DeviceMemory, LogicalGpu, Patch, When
from fitguard.inspection.objects import loaded
from fitguard.journal.records import Saved
from fitguard.probes.gpu import card
from fitguard.recorder.recorder import Recorder
from fitguard.redaction import redact

_TF = "tensorflow.python."
_FUNCTION = _TF + "eager.polymorphic_function.polymorphic_function:Function"
_CONCRETE = _TF + "eager.polymorphic_function.concrete_function:ConcreteFunction"
_STAGES = ("shuffle", "cache", "prefetch")
_INPUT = _TF + "distribute.input_lib:"


class LibraryAdapter(TensorFlowObjects):
    title = "TensorFlow"
    sees_steps = True

    def __init__(self, recorder: Recorder) -> None:
        super().__init__(recorder.adapters.events)
        self._recorder = recorder
        self._guard = recorder.reporter.guard
        self._has_started = False

    def patches(self, library: str) -> Iterable[Patch]:
        # Only now, since it imports TensorFlow.
        from fitguard.frameworks.tensorflow.loop_hooks import PassHooks, StepHooks

        steps = StepHooks(self._recorder, self)
        passes = PassHooks(self._recorder, self)
        events = EventHooks(self._recorder, self)
        stages = StageHooks(self._recorder.reporter)
        return [
            *(Patch("stages", f"tensorflow:data.Dataset.{kind}", partial(stages.add, kind)) for kind in _STAGES),
            Patch("runtime start", _TF + "eager.context:Context.ensure_initialized", self._start_runtime),
            Patch("steps", _FUNCTION + ".__call__", steps.call, When.TRAINING),
            Patch("steps", "tensorflow:GradientTape.gradient", steps.gradient, When.TRAINING),
            Patch("steps", "tensorflow:compat.v1.Session.__base__.run", steps.run, When.TRAINING),
            Patch("predictions", _CONCRETE + ".__call__", steps.signature),
            Patch("tapes", "tensorflow:GradientTape.__enter__", events.tape),
            Patch("py_functions", _TF + "ops.script_ops:FuncRegistry.insert", events.py_function),
            Patch("summaries", _TF + "ops.gen_summary_ops:write_summary", events.summary),
            Patch("exports", _TF + "saved_model.save:save_and_return_nodes", events.export),
            Patch("exports", _TF + "saved_model.load:load_partial", events.load),
            Patch("saved data sets", "tensorflow:data.Dataset.save", events.dataset_save),
            Patch("custom gradients", _TF + "ops.custom_gradient:_graph_mode_decorator", events.gradient),
            Patch("passes", "tensorflow:data.Dataset.__iter__", passes.begin, When.TRAINING),
            Patch("passes", _INPUT + "DistributedDataset.__iter__", passes.begin, When.TRAINING),
            Patch("passes", _INPUT + "DistributedDatasetsFromFunction.__iter__", passes.begin, When.TRAINING),
            Patch("passes", _TF + "data.ops.iterator_ops:OwnedIterator.__next__", passes.advance, When.TRAINING),
            Patch("passes", _INPUT + "DistributedIteratorBase.__next__", passes.advance, When.TRAINING),
            Patch("serving", "tensorflow:distribute.Server.join", self._serve, When.TRAINING),
            Patch("collectives", _TF + "distribute.cross_device_utils:CollectiveKeys.__init__", self._make_keys),
            Patch("generators", "tensorflow:data.Dataset._GeneratorState.__init__", self._make_generator_state),
            Patch("saves", "tensorflow:train.CheckpointManager.save", self._save, When.CHECKPOINTS),
            Patch("saves", "tensorflow:train.Checkpoint.save", self._save, When.CHECKPOINTS),
        ]

    def start(self) -> None:
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
        import tensorflow as tf

        if works("memory growth"):
            devices.default_to_memory_growth(sys.modules["tensorflow.python.eager.context"].context())
        tf.config.list_logical_devices()
        self._has_started = True
        with suppress(ImportError, AttributeError):
            tf.keras.Model  # noqa: B018 (imports the Keras that TensorFlow uses)

    def may_have_started(self) -> bool:
        return devices.may_have_started()

    def devices(self) -> dict[str, DeviceMemory | None]:
        return devices.read()

    def gpus(self) -> dict[str, LogicalGpu]:
        runtime = devices.started_runtime()
        return devices.logical_gpus(runtime) if runtime else {}

    def facts(self) -> dict[str, Any]:
        return framework_facts(sys.modules["tensorflow"]) if self._has_started else {}

    def exhausted_resource(self, error: BaseException) -> str | None:
        tf = sys.modules["tensorflow"]
        if not isinstance(error, tf.errors.ResourceExhaustedError):
            return None
        return exhausted_resource(error.message, bool(tf.config.get_visible_devices("GPU")))

    def is_tracing(self) -> bool:
        return not loaded("tensorflow", "executing_eagerly")()

    def new_buffers(self) -> Buffers:
        return DataPipelines(self)

    def _start_runtime(self, original: Callable[..., None], context: Any) -> None:
        """Acts as the runtime starts: after the script's device set-up, and before any allocation."""
        type(context).ensure_initialized = original  # Every eager operation calls it.
        if works("device memory") and not context._initialized:
            with self._guard("turning on GPU memory growth"):
                devices.default_to_memory_growth(context)
            with self._guard("asking the GPU's driver"), own_imports():
                for logical in devices.logical_gpus(context).values():
                    card(logical.cuda_index)
        original(context)
        self._has_started = True
        self._recorder.describe()

    def _serve(self, original: Callable[..., None], server: Any) -> None:
        self._recorder.reporter.note_workload(serves=True)
        self._recorder.clock.start()
        original(server)

    def _make_keys(self, original: Callable[..., None], keys: Any, /, *args: Any, **kwargs: Any) -> None:
        original(keys, *args, **kwargs)
        self.collective_keys.add(keys)

    def _make_generator_state(self, original: Callable[..., None], state: Any, /, *args: Any, **kwargs: Any) -> None:
        original(state, *args, **kwargs)
        self.generator_states.add(state)

    def _save(self, original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Notes a checkpoint of a custom loop, ours or the script's own: a restart is of use only after one."""
        path = original(*args, **kwargs)
        if isinstance(path, str):
            with self._guard("noting a checkpoint"):
                self._recorder.reporter.write(Saved(mark=redact(path)))
        return path
