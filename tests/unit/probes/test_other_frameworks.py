"""No GPU is at hand, so the parts of JAX and PyTorch that tell of one are faked after their sources."""

import sys
from types import SimpleNamespace as Fake

import pytest

from fitguard.frameworks.jax import adapter as jax_framework
from fitguard.reports.environment import environment_report
from fitguard.sizes import GIB, MIB
from recorders import new_recorder, sampled
from traces import growing, judge, samples


@pytest.fixture
def jax_gpu(monkeypatch):
    figures = {"bytes_in_use": 3 * MIB, "peak_bytes_in_use": 9 * MIB, "bytes_limit": 60 * GIB, "pool_bytes": 60 * GIB}
    client = Fake(platform_version="PJRT C API\ncuda 12090", local_devices=lambda: [gpu])
    gpu = Fake(platform="gpu", device_kind="H100", local_hardware_id=0, client=client, memory_stats=lambda: figures)
    clients = {"cpu": Fake(local_devices=lambda: [Fake(platform="cpu")]), "cuda": client}
    monkeypatch.setitem(sys.modules, "jax", Fake(__version__="0.10.2"))
    monkeypatch.setitem(sys.modules, "jax._src.xla_bridge", Fake(_backends=clients))
    monkeypatch.setattr(jax_framework, "works", lambda probe: True)
    return gpu


@pytest.fixture
def cuda(monkeypatch):
    def figures(index):
        allocated = {"all": {"current": 2 * MIB * index, "peak": 5 * MIB * index}}
        return {"allocated_bytes": allocated, "reserved_bytes": {"all": {"current": GIB, "peak": GIB}}}

    cuda = Fake(is_initialized=lambda: True, device_count=lambda: 2, current_device=lambda: 0)
    cuda.memory_stats_as_nested_dict = figures
    cuda.get_device_name = lambda index: "H100"
    cuda.OutOfMemoryError = type("OutOfMemoryError", (RuntimeError,), {})
    monkeypatch.setitem(sys.modules, "torch", Fake(__version__="2.12", cuda=cuda, version=Fake(cuda="13.0", hip=None)))
    monkeypatch.setitem(sys.modules, "torch.cuda", cuda)
    return cuda


def test_jax_is_judged_by_the_bytes_in_use_within_its_own_limit(jax_gpu):
    sample = sampled()
    assert (sample.gpus, sample.gpu_limits) == ({"gpu:0": (3 * MIB, 9 * MIB)}, {"gpu:0": 60 * GIB})
    facts = new_recorder().adapters.facts()
    assert (facts["framework"], facts["backend"], facts["devices"]) == ("JAX", "cuda", ["gpu:0 (H100)"])
    error = RuntimeError("RESOURCE_EXHAUSTED: Out of memory while trying to allocate 4294967296 bytes.")
    assert new_recorder().adapters.of("jax").exhausted_resource(error) == "gpu:0"


def test_pytorch_is_read_only_on_the_devices_that_it_uses(cuda):
    assert sampled().gpus == {"gpu:1": (2 * MIB, 5 * MIB)}
    facts = new_recorder().adapters.facts()
    assert (facts["framework"], facts["backend"], facts["devices"]) == ("PyTorch", "cuda", ["gpu:1 (H100)"])
    error = cuda.OutOfMemoryError("CUDA out of memory. Tried to allocate 4.00 GiB. GPU 1 has a total capacity of")
    assert new_recorder().adapters.of("torch").exhausted_resource(error) == "gpu:1"


def test_two_frameworks_on_one_device_add_up(jax_gpu, cuda):
    cuda.memory_stats_as_nested_dict = lambda index: {"allocated_bytes": {"all": {"current": MIB, "peak": MIB}}}
    assert sampled().gpus == {"gpu:0": (4 * MIB, 10 * MIB), "gpu:1": (MIB, MIB)}


def test_a_device_of_jax_without_figures_is_unread(jax_gpu):
    jax_gpu.memory_stats = lambda: None
    assert (sampled().gpus, sampled().unread_devices) == ({}, ["gpu:0"])


def test_a_device_of_pytorch_without_figures_is_unread(cuda, monkeypatch):
    monkeypatch.setenv("PYTORCH_NO_CUDA_MEMORY_CACHING", "1")
    assert (sampled().gpus, sampled().unread_devices) == ({}, ["gpu:0"])


def test_an_unread_device_is_never_clean_and_hides_no_leak():
    doubtful = judge(samples([0] * 20, unread_devices=["gpu:0"]))
    assert doubtful.verdict == "inconclusive" and "gpu:0 cannot be read" in doubtful.reason
    assert judge(growing(unread_devices=["gpu:0"])).verdict == "leak"


def test_another_framework_misses_its_own_gpu_build_and_not_tensorflow():
    host = {"tensorflow": None, "hardware_gpus": [{"vendor": "NVIDIA", "driver": "550"}], "variables": {}}
    [problem] = environment_report(host, {"framework": "JAX", "gpu_package": "jax[cuda12]"})["problems"]
    assert "JAX cannot use" in problem["problem"] and "jax[cuda12]" in problem["remedy"]
