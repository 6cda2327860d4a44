"""Notebooks, and the callbacks added by hand."""

import nbformat
import pytest

from harness import TINY_MODEL, epoch_samples, steps_of

BY_HAND = """
import copy, gc, pickle
import fitguard, mlflow, pytest

keras.config.set_dtype_policy("mixed_bfloat16")
monitor = fitguard.MemoryMonitor()
assert monitor.verdict == "inconclusive"
with mlflow.start_run() as run:
    for _ in range(2):
        model.fit(x, y, epochs=4, verbose=0, callbacks=copy.deepcopy([fitguard.MemoryCleanup(), monitor]))
assert (monitor.verdict, gc.get_freeze_count(), keras.config.dtype_policy().name) == ("clean", 0, "mixed_bfloat16")
assert pickle.loads(pickle.dumps(monitor)).verdict == "inconclusive"

monitor = fitguard.MemoryMonitor(on_leak="fail", tolerance="1 MiB")
with pytest.raises(fitguard.LeakError, match="MiB per epoch"):
    model.fit(x, y, epochs=8, verbose=0, callbacks=[leak(4), fitguard.MemoryCleanup(), monitor])
assert monitor.findings[0].bytes_per_epoch == pytest.approx(4 * 2**20, rel=0.1)

kept.clear()
with pytest.raises(fitguard.LeakError):
    model.fit(x, y, epochs=50, verbose=0, callbacks=[leak(10), fitguard.MemoryMonitor(on_leak="stop")])
assert len(kept) <= 10 and mlflow.active_run() is None
print(run.info.run_id)
"""

# No GPU is at hand, so TensorFlow's real context is told of two that do not exist.
GROWTH = """
import os
from tensorflow.python.eager import context
from fitguard.frameworks.tensorflow.devices import default_to_memory_growth

def growth_after(script):
    runtime = context.Context()
    runtime.list_physical_devices()
    gpus = [context.PhysicalDevice(f"/physical_device:GPU:{index}", "GPU") for index in range(2)]
    runtime._physical_devices += gpus
    runtime._memory_growth_map.update(dict.fromkeys(gpus))
    script(runtime, gpus[0])
    default_to_memory_growth(runtime)
    return [runtime.get_memory_growth(gpu) for gpu in gpus]

halves = [context.LogicalDeviceConfiguration(memory_limit=512)] * 2
assert growth_after(lambda runtime, gpu: None) == [True, True]
assert growth_after(lambda runtime, gpu: runtime.set_memory_growth(gpu, False)) == [False, None]
assert growth_after(lambda runtime, gpu: runtime.set_logical_device_configuration(gpu, halves)) == [None, None]
assert growth_after(lambda *_: os.environ.update(TF_FORCE_GPU_ALLOW_GROWTH="false")) == [None, None]
"""


@pytest.mark.slow
def test_the_callbacks_work_without_a_supervisor(project):
    project.write(TINY_MODEL, BY_HAND)
    result = project.python("train.py")
    assert result.code == 0, result.stderr
    assert steps_of(project.mlflow(), result.stdout.strip(), "memory/live_mib") == list(range(8))


@pytest.mark.slow
def test_a_callback_added_by_hand_replaces_the_injected_one(project):
    script = """
    import fitguard
    monitor = fitguard.MemoryMonitor()
    model.fit(x, y, epochs=6, verbose=0, callbacks=[monitor])
    print(monitor.verdict)
    """
    project.write(TINY_MODEL, script)
    result = project.run("train.py")
    assert (result.stdout, len(epoch_samples(result.output))) == ("clean\n", 6)
    assert all(sample["cleanup"] for sample in epoch_samples(result.output))


@pytest.mark.slow
def test_a_leak_under_papermill_is_named_by_its_cell(project):
    sources = [TINY_MODEL, "%env GREETING=hello\nmodel.fit(x, y, epochs=12, verbose=0, callbacks=[leak(4)])"]
    cells = [nbformat.v4.new_code_cell(each.strip()) for each in sources]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), project.folder / "in.ipynb")
    result = project.run("-m", "papermill", "--kernel", "python3", "--language", "python", "in.ipynb", "out.ipynb")
    assert result.code == 23, result.stderr
    [finding] = result.report["findings"]
    assert finding["locations"][0] == {"file": "Cell In[1]", "line": 12}
    assert "kept.append" in result.report["source"]["Cell In[1]"]["12"]


@pytest.mark.slow
def test_gpu_memory_growth_is_the_default_and_the_script_wins(project):
    project.write(GROWTH)
    result = project.python("train.py")
    assert result.code == 0, result.stderr
