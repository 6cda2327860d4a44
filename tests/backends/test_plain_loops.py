"""Loops without Keras: each framework's own causes are named with their line, and their advice cures them."""

import os

import pytest

from harness import epoch_samples

FRAMES = {
    "jax": """
import sys, fitguard, jax, jax.numpy as jnp, numpy as np
fixed = sys.argv[1] == "fixed"
weights = jnp.zeros((64, 64))
x = np.ones((512, 64), "float32")
kept = []

def descend(weights, x, rate=0.001):
    return weights - rate * jax.grad(lambda weights: jnp.tanh(x @ weights - 1).var())(weights)

step = jax.jit(descend)
static = jax.jit(descend, static_argnums=2)
static_function = jax.jit(lambda weights, x, decay: decay(descend(weights, x)), static_argnums=2)
for epoch in range(12):
""",
    "torch": """
import sys, fitguard, torch
fixed = sys.argv[1] == "fixed"
model = torch.nn.Sequential(*(layer for _ in range(4) for layer in (torch.nn.Linear(64, 64), torch.nn.Tanh())))
optimizer = torch.optim.SGD(model.parameters(), 0.01)
x = state = torch.ones(512, 64)
kept = []
total = 0

def step():
    optimizer.zero_grad()
    loss = model(x[:8]).var()
    loss.backward()
    optimizer.step()
    return loss

def recorder():
    outputs = []
    return lambda module, inputs, output: outputs.append(output.detach())

for epoch in range(12):
""",
}
# The framework, the cause, the words of its advice that `fixed` follows, and the loop's body.
CASES = {
    "new shapes": (
        "jax",
        "recompilation",
        "pad the inputs",
        """
    for rows in range(8 + 4 * epoch, 12 + 4 * epoch):
        weights = step(weights, np.pad(x[:rows], ((0, (64 - rows) * fixed), (0, 0))))  # here
""",
    ),
    "new static values": (
        "jax",
        "recompilation",
        "out of `static_argnames`",
        """
    for part in range(4):
        weights = (step if fixed else static)(weights, x, 0.001 / (1 + epoch + part / 4))  # here
""",
    ),
    "new functions": (
        "jax",
        "recompilation",
        "Call `jax.jit` once",
        """
    for part in range(4):
        weights = step(weights, x) if fixed else static_function(weights, x, lambda weights: weights * 0.5)  # here
""",
    ),
    "kept arrays": (
        "jax",
        "kept-device-arrays",
        "keep the latest",
        """
    for _ in range(8):
        weights = step(weights, x)
        kept.append(x @ weights)  # here
    if fixed:
        del kept[:-1]
""",
    ),
    "kept outputs": (
        "torch",
        "kept-graphs",
        "output.detach()",
        """
    for _ in range(4):
        step()
        score = model(x).mean()
        kept.append(score.detach() if fixed else score)  # here
""",
    ),
    "summed losses": (
        "torch",
        "kept-graphs",
        "loss.item()",
        """
    for _ in range(100):
        total += step().item() if fixed else step()  # here
""",
    ),
    "recurrent state": (
        "torch",
        "kept-graphs",
        "detach",
        """
    for _ in range(4):
        step()
        state = model(state).detach() if fixed else model(state)  # here
""",
    ),
    "views": (
        "torch",
        "kept-views",
        "`.clone()`",
        """
    step()
    first = torch.rand(2**10, 2**10)[0]
    kept.append(first.clone() if fixed else first)  # here
""",
    ),
    "metrics": (
        "torch",
        "metric-never-reset",
        "reset()",
        """
    if not epoch:
        from torchmetrics.classification import BinaryAveragePrecision
        curve = BinaryAveragePrecision()
    for _ in range(8):
        step()
        curve(torch.rand(2**15), torch.ones(2**15, dtype=int))  # here
    if fixed:
        curve.reset()
""",
    ),
    "hooks": (
        "torch",
        "piled-up-hooks",
        "handle.remove()",
        """
    handle = model[0].register_forward_hook(recorder())  # here
    with torch.no_grad():
        model(x.repeat(8, 1))
    if fixed:
        handle.remove()
    step()
""",
    ),
}


def pytest_generate_tests(metafunc):
    if "case" in metafunc.fixturenames:
        metafunc.parametrize(
            "case", [name for name, case in CASES.items() if case[0] == os.environ.get("KERAS_BACKEND")]
        )


def growth(result):
    samples = [sample for sample in epoch_samples(result.output) if not sample.get("traced")]
    first, last = (sample["heap"] - sample.get("overhead", 0) for sample in (samples[3], samples[-1]))
    return last - first


def test_the_cause_is_named_with_its_line_and_cured_by_its_advice(project, backend, case):
    _, cause, advice, body = CASES[case]
    lines = project.write(FRAMES[backend] + body + "    fitguard.epoch()").read_text().splitlines()
    leaking = project.run("train.py", "leaking")
    assert (leaking.code, leaking.report["faults"]) == (23, []), leaking.stderr
    leak = leaking.report["findings"][0]
    assert leak["kind"] == cause and advice in leak["fix"], leaking.stderr
    assert lines[leak["locations"][0]["line"] - 1].endswith("# here"), leaking.stderr
    fixed = project.run("train.py", "fixed")
    assert (fixed.code, fixed.report["verdict"]) == (0, "clean") and growth(fixed) < 0.1 * growth(leaking)


def test_a_loop_that_marks_no_epochs_is_judged_too(project, backend):
    step = {"jax": "weights = step(weights, x)", "torch": "step()"}[backend]
    project.write(FRAMES[backend] + f"    for _ in range(50):\n        {step}\n        __import__('time').sleep(0.005)")
    result = project.run("train.py", "fixed")
    report = result.report
    assert (report["verdict"], report["faults"]) == ("clean", [])
    trained = [sample for sample in result.records("sample") if not sample.get("phase", {}).get("number")]
    assert trained[-1]["steps"] > 400
    assert (report["environment"]["keras_backend"], report["environment"]["devices"]) == (None, ["cpu"])


NAN_SEARCH = """
    for _ in range(10):
        weights = step(weights, x)
print(np.asarray(weights).sum().tobytes(), step.lower(weights, x).as_text())
with jax.debug_nans(True):
    step(weights, x)
    step(weights, x * np.nan)
"""


@pytest.mark.skipif(os.environ.get("KERAS_BACKEND") != "jax", reason="it needs JAX")
def test_jax_gives_the_same_weights_and_program_and_still_finds_nans(project):
    project.write(FRAMES["jax"] + NAN_SEARCH)
    plain, watched = project.python("train.py", "fixed"), project.run("train.py", "fixed")
    assert any(line.startswith("FloatingPointError") for line in plain.theirs)
    assert (watched.code, watched.stdout, watched.theirs) == (1, plain.stdout, plain.theirs)


@pytest.mark.skipif(os.environ.get("KERAS_BACKEND") != "torch", reason="it needs PyTorch")
def test_tensors_in_a_cycle_are_named_and_freed_at_once_by_the_advice(project):
    body = """
    class Batch:
        def __init__(self):
            self.images = torch.ones(2**22)
            self.owner = __import__("weakref").ref(self) if fixed else self  # here
    Batch()
    step()
    fitguard.epoch()
    """
    lines = project.write(FRAMES["torch"] + body).read_text().splitlines()
    [finding] = project.run("train.py", "cyclic").report["findings"]
    assert (finding["kind"], finding["bytes_per_epoch"]) == ("reference-cycles", pytest.approx(2**24, rel=0.05))
    assert "weakref.ref" in finding["fix"] and lines[finding["locations"][0]["line"] - 1].endswith("# here")
    assert project.run("train.py", "fixed").report["findings"] == []


def test_the_frameworks_own_objects_are_spared_our_collections(project, backend):
    project.write(f"import gc, {backend}\nprint(gc.get_freeze_count(), len(gc.get_objects()))")
    frozen, others = map(int, project.run("train.py").stdout.split())
    assert frozen > 100 * others
