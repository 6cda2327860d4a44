"""For each known cause: a script that has it is told so, and following the advice removes nine tenths of its growth."""

import msgspec
import pytest

from cause_cases import ADVICE, LIBRARY, SCRIPT
from fitguard.analysis.causes import CAUSES
from fitguard.journal.records import Sample
from harness import TINY_MODEL, with_changes

pytestmark = pytest.mark.slow

# The first takes two workers, and is in test_jobs.py. Of the second, TensorFlow 2.22 keeps too little to be found.
WITHOUT_CASE = ("collectives", "summaries", "bounded-buffer", "unknown")
# These are in tests/backends.
WITHOUT_CASE += ("recompilation", "kept-device-arrays", "kept-graphs", "piled-up-hooks", "metric-never-reset")
# It is no growth under fitguard, and is in test_cycles.py.
WITHOUT_CASE += ("reference-cycles",)
NAMES = [cause.name for cause in CAUSES if cause.name not in WITHOUT_CASE]
# These show in a count, and never fail a run.
COUNTED = {"log-handlers": "files", "open-files": "files", "threads": "threads"}
ONEDNN = {"TF_ENABLE_ONEDNN_OPTS": "1"}


def run_cases(project, script, mode, names):
    """The findings and the samples of each case."""
    project.write(script)
    for name, text in LIBRARY.items():
        project.write(text, name=f"vendor/{name}")
    options = ["--strict", "--allow-growth", "256KiB", "--tolerance", "16KiB"]
    cases = [name.replace("-", "_") for name in names]
    result = project.run(*options, "train.py", mode, *cases, env=ONEDNN | {"PYTHONPATH": "vendor"})
    assert (result.report["ending"], result.report["faults"]) == ("finished", []), result.stderr
    samples = msgspec.convert(result.records("sample"), list[Sample])
    return {
        name: (
            [finding for finding in result.report["findings"] if finding["process"].startswith(f"{pid}-")],
            [sample for sample in samples if sample.process.startswith(f"{pid}-") and not sample.traced],
        )
        for name, pid in zip(names, result.stdout.split(), strict=True)
    }


def growth(name, samples):
    """For each step, after warm-up. It is read from the samples, so that it does not rest on the verdict."""
    samples = [sample for sample in samples if sample.ends_epoch] or samples
    first, last = samples[len(samples) // 3], samples[-1]
    if name in COUNTED:
        return (getattr(last, COUNTED[name]) - getattr(first, COUNTED[name])) / (last.steps - first.steps)
    return (last.held - last.overhead - first.held + first.overhead) / (last.epochs - first.epochs or last.steps)


@pytest.mark.parametrize("names", [NAMES[::2], NAMES[1::2]], ids=["first", "second"])
def test_each_cause_is_named_with_its_line_and_cured_by_its_advice(project, names, subtests):
    before = run_cases(project, SCRIPT, "leaking", names)
    worst = {}
    for name, (findings, _) in before.items():
        with subtests.test(name):
            finding = next(one for one in findings if one["kind"] == name or name not in COUNTED)
            assert (finding["kind"], finding["severity"]) == (name, "minor" if name in COUNTED else "leak"), findings
            lines = [SCRIPT.split("\n")[place["line"] - 1] for place in finding["locations"][:2]]
            assert name in ("open-files", "threads") or any(line.endswith(f"# {name}") for line in lines), finding
            assert ADVICE[name] in finding["fix"] if name in ADVICE else finding["change"], finding
            worst[name] = finding

    changed = with_changes(SCRIPT, [finding for name, finding in worst.items() if name not in ADVICE])
    for name, (findings, samples) in run_cases(project, changed, "fixed", names).items():
        with subtests.test(f"{name}, fixed"):
            if name == "oversized-buffer":
                assert [finding["severity"] for finding in findings] == ["bounded"]
            else:
                assert growth(name, samples) < 0.1 * growth(name, before[name][1]), findings


SEARCH = """
import sys

for trial in range(20):
    keras.backend.clear_session()
    layers = [keras.layers.Dense(64 + 8 * trial, "relu"), keras.layers.Dense(32 + trial, "relu"), keras.layers.Dense(1)]
    model = keras.Sequential(layers)
    model.compile("sgd", "mse")
    history = model.fit(x, y, verbose=0)
    kept.append({"nothing": None, "arrays": np.ones(2**17), "histories": history}[sys.argv[1]])
"""


@pytest.mark.parametrize(
    ("keeps", "leaks"), [("nothing", []), ("arrays", ["kept-arrays"]), ("histories", ["kept-histories"])]
)
def test_a_search_may_warm_up_each_architecture_but_not_keep_things(project, keeps, leaks):
    project.write(TINY_MODEL, SEARCH)
    result = project.run("--on-leak", "stop", "train.py", keeps, env=ONEDNN)
    findings = result.report["findings"]
    assert [each["kind"] for each in findings if each["severity"] == "leak"] == leaks
    if not leaks:
        assert (result.code, findings[0]["kind"]) == (0, "new-architectures")
        assert findings[0]["total"] > 4 * 2**20 and findings[0]["bytes_per_epoch"] > 256 * 2**10
