"""A private name that a new release drops is reported, and takes nothing else with it."""

import json
from importlib.util import find_spec

import pytest

from fitguard.libraries import ADAPTERS
from harness import TINY_MODEL

pytestmark = pytest.mark.core

REMOVE_TWO_NAMES = """
import wrapt

wrapt.register_post_import_hook(
    lambda module: delattr(module.Context, "get_memory_info"), "tensorflow.python.eager.context"
)
wrapt.register_post_import_hook(lambda module: delattr(module.Server, "join"), "tensorflow.python.training.server_lib")
"""
BLIND = [
    "device memory (tensorflow.python.eager.context:Context.get_memory_info)",
    "serving (tensorflow:distribute.Server.join)",
]


def test_the_installed_releases_have_every_name_that_is_read_or_patched(project):
    libraries = [name for name in ADAPTERS if find_spec(name.partition(".")[0])]
    script = f"""
    import {", ".join(libraries)}
    from fitguard.frameworks.patching import blind_probes
    from fitguard.boot.current import recorder
    for library in {libraries}:
        print(*blind_probes(library, recorder.adapters.of(library)), sep="\\n")
    """
    result = project.python(project.write(script))
    assert (result.code, result.stdout.strip()) == (0, ""), result.stdout + result.stderr


@pytest.mark.slow
def test_a_lost_name_is_reported_the_other_hooks_work_and_the_run_is_not_clean(project):
    project.write(REMOVE_TWO_NAMES, TINY_MODEL, "model.fit(x, y, epochs=10, verbose=0)")
    result = project.run("--verbose", "train.py")
    report = result.report
    assert (result.code, report["verdict"], report["epochs"]) == (0, "inconclusive", 10)
    assert report["environment"]["blind_probes"] == BLIND
    [problem] = [problem for problem in report["environment"]["problems"] if BLIND[0] in problem["problem"]]
    assert "Upgrade fitguard" in problem["remedy"]
    assert "hooked keras:Model.fit" in result.stderr
    assert "sampled epoch 10" in result.stderr


@pytest.mark.slow
def test_env_lists_the_blind_probes(project):
    script = project.write(REMOVE_TWO_NAMES, "from fitguard.cli import main\nmain()\n")
    assert json.loads(project.python(script, "env", "--json").stdout)["blind_probes"] == BLIND
