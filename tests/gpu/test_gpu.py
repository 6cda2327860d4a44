"""The GPU verdict on a real NVIDIA GPU, under the backend that KERAS_BACKEND names. `make test-gpu` runs each."""

import shutil
import statistics
import subprocess

import pytest

from fitguard.sizes import MIB
from harness import TINY_MODEL, epoch_samples

pytestmark = pytest.mark.gpu

RESNET = """
import subprocess, keras, numpy as np

x = np.random.rand(256, 224, 224, 3).astype("float32")
model = keras.applications.ResNet50(weights=None, classes=10)
model.compile("adam", "sparse_categorical_crossentropy")
model.fit(x, np.arange(256) % 10, batch_size=32, epochs=12, verbose=0)
query = ["nvidia-smi", "--query-compute-apps=used_memory", "--format=csv,noheader,nounits"]
print(subprocess.check_output(query, text=True))
"""
LEAK = """
import sys

on_device = []

class Keep(keras.callbacks.Callback):
    def on_epoch_end(self, epoch, logs):
        on_device.append(keras.ops.ones([int(sys.argv[1]), 2**18]) + epoch)  # here
        float(on_device[-1][0, 0])

model.fit(x, y, epochs=int(sys.argv[2]), verbose=0, callbacks=[Keep()])
"""


@pytest.fixture(scope="module", autouse=True)
def card_mib():
    assert shutil.which("nvidia-smi"), "these tests need an NVIDIA GPU"
    query = ["nvidia-smi", "--query-gpu=memory.total", "--format=csv,noheader,nounits"]
    return int(subprocess.check_output(query, text=True).split()[0])


def test_a_healthy_resnet50_is_clean_and_agrees_with_nvidia_smi(project):
    project.write(RESNET)
    result = project.run("train.py")
    report = result.report
    assert (result.code, report["verdict"], report["faults"], report["environment"]["backend"]) == (
        0,
        "clean",
        [],
        "cuda",
    )
    samples = epoch_samples(result.output)
    in_use, peak = samples[-1]["gpus"]["gpu:0"]
    reserved = [sample["gpu_reserved"]["gpu:0"] for sample in samples if sample.get("gpu_reserved")][-1]
    # The weights and Adam's two moments take 270 MiB.
    assert 270 * MIB < in_use < peak <= reserved
    assert reserved / MIB in [pytest.approx(int(mib), rel=0.02) for mib in result.stdout.split()]
    pause, seconds = (statistics.median(sample[name] for sample in samples) for name in ("pause", "seconds"))
    print(f"an epoch takes {seconds:.2f} s, and its pause {1000 * pause:.1f} ms")


def test_50_mib_an_epoch_on_the_device_are_its_leak(project):
    lines = project.write(TINY_MODEL, LEAK).read_text().splitlines()
    result = project.run("train.py", 50, 12)
    leak = result.report["findings"][0]
    assert (result.code, leak["resource"]) == (23, "gpu:0")
    assert leak["bytes_per_epoch"] == pytest.approx(50 * MIB, rel=0.1)
    assert lines[leak["locations"][0]["line"] - 1].endswith("# here")


def test_a_leak_that_exhausts_the_device_is_named(project, card_mib):
    project.write(TINY_MODEL, LEAK)
    result = project.run("train.py", card_mib // 20, 30)
    report = result.report
    assert (result.code, report["exhausted"], report["findings"][0]["resource"]) == (23, "gpu:0", "gpu:0")
