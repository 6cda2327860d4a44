from types import SimpleNamespace

import pytest

from fitguard.frameworks.tensorflow import devices as framework
from fitguard.reports.environment import environment_report

HOST = {"tensorflow": "2.22.0", "hardware_gpus": [], "allocator": "glibc", "variables": {}}
NVIDIA = {"vendor": "NVIDIA", "name": "T4", "driver": "550"}


@pytest.mark.parametrize(
    ("facts", "remedy"),
    [
        ({"hardware_gpus": [NVIDIA]}, "tensorflow[and-cuda]"),
        ({"hardware_gpus": [NVIDIA | {"driver": None}]}, "--gpus all"),
        ({"hardware_gpus": [NVIDIA], "variables": {"CUDA_VISIBLE_DEVICES": "-1"}}, "CUDA_VISIBLE_DEVICES"),
        ({"apple_silicon": True}, "tensorflow-metal"),
        ({"tensorflow": "2.9.1"}, "2.15 or later"),
        ({"allocator": "unknown"}, "glibc"),
    ],
)
def test_each_problem_comes_with_its_remedy(facts, remedy):
    [problem] = environment_report(HOST | facts, {"tensorflow_gpus": []})["problems"]
    assert remedy in problem["remedy"]


def test_the_backend_is_unknown_if_there_is_a_gpu_and_tensorflow_never_ran():
    assert environment_report(HOST | {"hardware_gpus": [NVIDIA]}, {})["backend"] is None
    assert environment_report(HOST, {})["backend"] == "cpu"


@pytest.mark.parametrize(
    ("build", "gpus", "system", "backend"),
    [
        ({"is_cuda_build": True}, [], "Linux", "cpu"),
        ({"is_cuda_build": True}, ["gpu"], "Linux", "cuda"),
        ({"is_rocm_build": True}, ["gpu"], "Linux", "rocm"),
        ({}, ["gpu"], "Darwin", "metal"),
        ({}, ["gpu"], "Linux", "gpu"),
    ],
)
def test_backend_in_use(build, gpus, system, backend, monkeypatch):
    monkeypatch.setattr(framework, "platform", SimpleNamespace(system=lambda: system))
    assert framework._backend(build, gpus) == backend
