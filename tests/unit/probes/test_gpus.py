"""No GPU is at hand. NVML is faked after its documentation, and so is the part of TensorFlow's context that is read."""

import os
from types import SimpleNamespace

import pynvml
import pytest

from fitguard.frameworks.exhaustion import exhausted_resource
from fitguard.frameworks.tensorflow import devices
from fitguard.inspection.adapter import Adapters
from fitguard.journal.records import Stop
from fitguard.probes import gpu
from fitguard.reports import sentences
from fitguard.reports.sections import Topic, lines_of
from fitguard.sizes import GIB, MIB
from fitguard.tracking.metrics import memory_metrics
from recorders import sampled
from traces import report_of, samples


def refuse(code):
    raise pynvml.NVMLError(code)


@pytest.fixture
def cards(monkeypatch):
    """Two plain cards, and one in MIG mode of whose instances a container may see the third."""
    instance = SimpleNamespace(uuid="MIG-c0ffee", total=10 * GIB, processes={})
    found = [
        SimpleNamespace(uuid="GPU-aaaa-1111", total=16 * GIB, processes={}, instances=None),
        SimpleNamespace(uuid="GPU-bbbb-2222", total=24 * GIB, processes={}, instances=None),
        SimpleNamespace(uuid="GPU-cccc-3333", total=None, processes=None, instances={2: instance}),
    ]

    def processes(card):
        if card.processes is None:
            refuse(pynvml.NVML_ERROR_NOT_SUPPORTED)
        return [SimpleNamespace(pid=pid, usedGpuMemory=size) for pid, size in card.processes.items()]

    missing, forbidden = pynvml.NVML_ERROR_NOT_FOUND, pynvml.NVML_ERROR_NO_PERMISSION
    fakes = {
        "Init": lambda: None,
        "Shutdown": lambda: None,
        "SystemGetDriverVersion": lambda: "550.54",
        "DeviceGetName": lambda card: "A100",
        "DeviceGetCount": lambda: len(found),
        "DeviceGetUUID": lambda card: card.uuid,
        "DeviceGetHandleByIndex": lambda index: found[index] if index < len(found) else refuse(missing),
        "DeviceGetHandleByUUID": lambda name: instance if name == instance.uuid else refuse(missing),
        "DeviceGetMemoryInfo": lambda card: SimpleNamespace(total=card.total or refuse(forbidden)),
        "DeviceGetComputeRunningProcesses": processes,
        "DeviceGetMigMode": lambda card: [1, 1] if card.instances else refuse(pynvml.NVML_ERROR_NOT_SUPPORTED),
        "DeviceGetMaxMigDeviceCount": lambda card: 7,
        "DeviceGetMigDeviceHandleByIndex": lambda card, slot: card.instances.get(slot) or refuse(missing),
    }
    for name, fake in fakes.items():
        monkeypatch.setattr(pynvml, f"nvml{name}", fake)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    yield found
    gpu.card.cache_clear()


@pytest.mark.parametrize(
    ("visible", "gib"),
    [
        (None, [16, 24]),
        ("1, 0", [24, 16]),
        ("GPU-bbbb", [24, None]),
        ("MIG-c0ffee", [10, None]),
        ("2,7", [10, None]),
        ("-1", [None, None]),
        ("", [None, None]),
    ],
)
def test_cards_are_counted_as_cuda_counts_them(cards, monkeypatch, visible, gib):
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert [gpu.Card(index).total for index in range(2)] == [size and size * GIB for size in gib]


@pytest.mark.parametrize(
    ("before", "after", "ours"),
    [
        ({}, {os.getpid(): 7, 5: 9}, 7),
        ({5: 9}, {5: 9, 6: 7}, 7),
        ({os.getpid(): 9}, {os.getpid(): 9, 6: 7}, 7),
        ({6: 7}, {6: 7}, 7),
        ({}, {5: 9, 6: 7}, None),
        ({}, {os.getpid(): None}, None),
        (None, None, None),
    ],
    ids=["own pid", "host's pid", "pid of another", "made late", "two at once", "not available", "not supported"],
)
def test_our_share_is_told_from_that_of_other_processes(cards, before, after, ours):
    cards[0].processes = before
    card = gpu.Card(0)
    cards[0].processes = after
    assert card.reserved() == ours


def test_the_environment_has_driver_model_and_size_or_null(cards):
    described = [(each["name"], each["driver"], each["memory_bytes"]) for each in gpu.hardware()]
    assert described == [("A100", "550.54", 16 * GIB), ("A100", "550.54", 24 * GIB), ("A100", "550.54", None)]


def test_each_logical_device_is_sampled_with_its_own_limit(cards, monkeypatch):
    first, second = (SimpleNamespace(name=f"/physical_device:GPU:{index}") for index in range(2))
    runtime = SimpleNamespace(
        get_visible_devices=lambda kind: [first, second],
        get_logical_device_configuration=lambda card: [SimpleNamespace(memory_limit=512)] * 2 * (card is first),
        get_memory_info=lambda name: {"current": (1 + int(name[-1])) * MIB, "peak": 9 * MIB},
    )
    monkeypatch.setattr(devices, "started_runtime", lambda: runtime)
    monkeypatch.setattr(Adapters, "imported", lambda adapters: [adapters.of("tensorflow")])
    cards[1].processes = {os.getpid(): GIB}
    sample = sampled()
    assert sample.gpu_limits == {"gpu:0": 512 * MIB, "gpu:1": 512 * MIB, "gpu:2": 24 * GIB}
    logged = memory_metrics(sample)
    assert [logged[f"memory/gpu2_{name}"] for name in ("mib", "peak_mib", "reserved_mib")] == [3, 9, 1024]


def on_gpu(mib):
    records = samples([0] * len(mib), gpu_limits={"gpu:0": 4 * GIB})
    for record, size in zip(records, mib, strict=True):
        record.gpus = {"gpu:0": (size * MIB, (size + 96) * MIB)}
    return records


def test_growth_on_a_device_is_a_leak_with_the_devices_limit_in_its_forecast():
    report = report_of(on_gpu(range(100, 1100, 100)))
    [leak] = report.findings
    assert (report.exit_code, leak.resource, leak.bytes_per_epoch) == (23, "gpu:0", 100 * MIB)
    assert "limit of gpu:0 at epoch 40" in sentences.forecast_sentence(leak)


@pytest.mark.parametrize(
    ("mib", "code", "advice"), [([1000, 2000, 3000], 23, "The leak used up gpu:0"), ([3000] * 6, 137, "batch size")]
)
def test_a_device_that_ran_out_is_named(mib, code, advice):
    stop = Stop(process="", reason="memory", unwinds=False, resource="gpu:0")
    report = report_of([*on_gpu(mib), stop], ending="out_of_memory", status=1)
    assert (report.exit_code, report.exhausted) == (code, "gpu:0")
    assert "gpu:0" in sentences.headline(report) and advice in lines_of(report, Topic.PAST, Topic.ENDING)[1]


@pytest.mark.parametrize(
    ("message", "has_gpu", "resource"),
    [
        ("OOM when allocating tensor with shape[9] on /job:localhost/replica:0/task:0/device:GPU:1 by", True, "gpu:1"),
        ("{{function_node __wrapped__Mul_device_/job:w/task:0/device:GPU:0}} failed to allocate memory", True, "gpu:0"),
        ("OOM when allocating tensor with shape[9] on /job:localhost/replica:0/task:0/device:CPU:0 by", True, "memory"),
        ("Out of memory while trying to allocate 99 bytes.", True, "gpu:0"),
        ("Out of memory while trying to allocate 99 bytes.", False, "memory"),
        ("/data/zoom.tfrecord; Too many open files", True, None),
    ],
)
def test_the_error_tells_which_device(message, has_gpu, resource):
    assert exhausted_resource(message, has_gpu) == resource
