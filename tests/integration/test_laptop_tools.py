"""check, stress and tuning, through the examples in docs/tools.md."""

import re
import shlex

import pytest

from harness import ROOT


def blocks(heading, language):
    section = (ROOT / "docs/tools.md").read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)


@pytest.mark.slow
def test_the_check_page_holds_and_its_fixed_example_trains(project):
    project.write(blocks("Reviewing a script", "python")[0])
    found = project.fitguard("check", "train.py")
    assert (found.code, found.stdout) == (1, blocks("Reviewing a script", "text")[0])
    assert project.fitguard("check", "--fix", "train.py").code == 0
    trained = project.python("train.py")
    assert trained.code == 0, trained.stderr


@pytest.mark.slow
def test_the_stress_page_holds(project):
    step, test = blocks("Stressing a function", "python")
    project.write(step, name="steps.py")
    command = shlex.split(blocks("Stressing a function", "sh")[0])
    result = project.fitguard(*command[1:])
    assert (result.code, len(re.findall(r"round \d+/8: ", result.stdout))) == (23, 8), result.stderr
    assert (
        "total since round 1: +" in result.stdout and "held by steps.seen (list, +5 items per epoch)" in result.stderr
    )

    project.write(
        test, "\ndef test_healthy():\n    assert_no_leak(lambda: steps.model(steps.x), epochs=5)", name="test_it.py"
    )
    tested = project.python("-m", "pytest", "-q", "-p", "no:cacheprovider", "test_it.py")
    assert "1 failed, 1 passed" in tested.stdout and "Cause (kept-arrays)" in tested.stdout


@pytest.mark.slow
def test_stress_refuses_a_function_that_is_not_there(project):
    project.write("value = 1")
    for target, message in (("train.py", "does not name a function"), ("train.py:value", "has no function 'value'")):
        result = project.fitguard("stress", target)
        assert (result.code, message in result.stderr) == (2, True)


AVERAGING = """
import runpy, sys
import numpy as np, tensorflow as tf
assert applied == {"mixed_precision": "mixed_float16", "xla": True}
assert (model.jit_compile, keras.config.dtype_policy().name) == (True, "mixed_float16")
assert freed > 0 and usage["rss"] > usage["heap"] > 0

keras.config.set_dtype_policy("float32")
model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1)])
training = runpy.run_path(sys.argv[1])["AveragedTraining"](model, keras.optimizers.Adam(0.1), keras.losses.Huber())
snapshots = []
for _ in range(6):
    training.step(tf.random.uniform((8, 4)), tf.ones((8, 1)))
    training.update()
    snapshots.append(model.get_weights()[0])
for expected in (np.mean(snapshots, axis=0), snapshots[-1]):
    training.swap()
    np.testing.assert_allclose(model.get_weights()[0], expected, atol=1e-6)
assert [each.experimental_get_tracing_count() for each in (training.step, training.update, training.swap)] == [1] * 3
"""


@pytest.mark.slow
def test_the_tuning_page_holds_and_averaging_equals_the_numpy_mean(project):
    project.write(blocks("Tuning", "python")[0], AVERAGING)
    result = project.run("train.py", ROOT / "examples/weight_averaging.py")
    assert result.code == 0, result.stderr
    assert "float16 is slower than float32 on a CPU" in result.stderr
    assert result.report["environment"]["tuning"] == {"mixed_precision": "mixed_float16", "xla": True}
