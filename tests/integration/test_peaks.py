"""A real job's peak gets its line, its cause and a fix that lowers it."""

import json
import os
import signal

import pytest

from harness import TINY_MODEL, journal_records, wait_for

MIB = 2**20
# The sleep holds the line until its stack has been read, however busy the machine is.
DIVIDING = """\
import sys, time
import numpy as np
raw = np.ones(40 * 2**20, "uint8"); time.sleep(1)
x = raw / 255.0; time.sleep(float(sys.argv[1]))
"""
DATA = """
import io, sys, multiprocessing, numpy as np, pandas as pd, scipy.sparse
fixed = sys.argv[1] == "fixed"
"""
IMAGES = (
    TINY_MODEL
    + """
import sys, tensorflow as tf
fixed = sys.argv[1] == "fixed"
net = keras.Sequential([keras.Input((64, 64, 1)), keras.layers.Conv2D(64, 3), keras.layers.GlobalAveragePooling2D()])
net.compile("sgd", "mse")
images = np.ones((512, 64, 64, 1), "float32")
indices = tf.data.Dataset.range(500)
decode = lambda index: tf.fill([2**18], tf.cast(index, tf.float32))
"""
)
# By cause: the words of its fix that `fixed` follows, and the script.
CASES = {
    "silent-float64": (
        "float32",
        DATA
        + """
raw = np.ones(2**27, "uint8")
if fixed:
    x = raw.astype("float32")
    x /= 255
else:
    x = raw / 255.0  # here
""",
    ),
    "padded-strings": (
        "dtype=object",
        DATA
        + """
texts = [str(number) * 100 for number in range(20_000)] + ["x" * 10_000]
if fixed:
    x = np.array(texts, dtype=object)
else:
    x = np.array(texts)  # here
""",
    ),
    "made-dense": (
        "X.mean(axis=0)",
        DATA
        + """
X = scipy.sparse.random(10_000, 10_000, 0.005, "csr", random_state=np.random.default_rng(0))
means = X.mean(axis=0) if fixed else X.toarray().mean(axis=0)  # here
""",
    ),
    "multiplying-join": (
        "dropna",
        DATA
        + """
table = pd.DataFrame({"key": [None] * 4000 + list(range(100)), "value": 1.0})
joined = table.merge(table.dropna() if fixed else table, on="key")  # here
""",
    ),
    "all-combinations": (
        "observed=True",
        DATA
        + """
table = pd.DataFrame({key: pd.Categorical(np.arange(1000) % 250) for key in "abc"}).assign(value=1.0)
totals = table.groupby(list("abc"), observed=fixed)["value"].sum()  # here
""",
    ),
    "all-pairs": (
        "pairwise_distances_chunked",
        DATA
        + """
from sklearn.metrics import pairwise_distances, pairwise_distances_chunked
x = np.random.rand(9000, 30)
parts = pairwise_distances_chunked(x, working_memory=32) if fixed else [pairwise_distances(x)]  # here
print(max(part.max() for part in parts))
""",
    ),
    "one-hot-labels": (
        "as integers",
        IMAGES + "labels = np.arange(2**22) % 16\nlabels if fixed else keras.utils.to_categorical(labels)  # here",
    ),
    "padded-sequences": (
        "`maxlen`",
        IMAGES + "keras.utils.pad_sequences([[1]] * 30_000 + [[1] * 5000], 50 if fixed else None, value=1)  # here",
    ),
    "doubling-copy": (
        "np.empty",
        DATA
        + """
if fixed:
    whole = np.empty((40, 2**22), "float32")
    for index in range(40):
        whole[index] = np.ones(2**22, "float32")
else:
    parts = [np.ones(2**22, "float32") for _ in range(20)]
    parts += [np.ones(2**22, "float32") for _ in range(20)]
    whole = np.stack(parts)  # here
""",
    ),
    "whole-file": (
        "line by line",
        DATA
        + """
with open("rows", "w") as file:
    file.writelines("x" * 999 + "\\n" for _ in range(400_000))
rows = sum(1 for _ in open("rows")) if fixed else len(open("rows").readlines())  # here
""",
    ),
    "forked-copies": (
        "NumPy",
        DATA
        + """
import time
rows = np.arange(4_000_000) if fixed else list(range(4_000_000))
def work(_):
    total = sum(1 for row in rows); time.sleep(2)  # here
with multiprocessing.get_context("fork").Pool(3) as pool:
    pool.map(work, range(3))
""",
    ),
    "whole-data-call": ("batch_size", IMAGES + "net.predict(images, batch_size=16) if fixed else net(images)  # here"),
    "large-batch": (
        "Lower the batch size",
        IMAGES + "net.fit(images, np.ones((512, 64)), batch_size=16 if fixed else 512)  # here",
    ),
    "shuffle-buffer": (
        "before they are decoded",
        IMAGES
        + """
data = indices.shuffle(500).map(decode) if fixed else indices.map(decode).shuffle(500)  # here
for item in data: pass
""",
    ),
    "dataset-cache": (
        "before the step that decodes",
        IMAGES
        + """
data = indices.cache().map(decode) if fixed else indices.map(decode).cache()  # here
for item in data: pass
""",
    ),
    "prefetch-buffer": (
        "prefetch(2)",
        IMAGES
        + """
import time
data = indices.map(decode).prefetch(2 if fixed else 500)  # here
for item in data: time.sleep(0.01)
""",
    ),
}


def largest(report):
    return next(part for part in report["at_peak"] if part["kind"] != "imports")


def test_the_parts_of_a_peak_reach_the_report_and_mlflow_without_any_value(project, server):
    project.write(DIVIDING + "token = str(6 * 7) * 8")
    result = project.run("--tracking-uri", server, "train.py", "1.5")
    part = largest(result.report)
    assert (part["kind"], part["locations"][0]["line"]) == ("silent-float64", 4)
    assert part["bytes"] == pytest.approx(320 * MIB, rel=0.15)
    run = project.mlflow(server).get_run(result.report["mlflow_run_id"])
    assert run.data.tags["fitguard.peak_location"] == "train.py:4" and "memory_by_time/mib" in run.data.metrics
    assert "42" * 8 not in (result.output / "journal.jsonl").read_text()


def test_the_line_survives_a_kill_of_the_whole_job(project):
    project.write(DIVIDING)
    out = project.folder / "out"
    with project.started("--memory-limit", "450MiB", "train.py", "100") as run:
        wait_for(lambda: any(peak["size"] > 350 * MIB for peak in journal_records(out, "peak")))
        wait_for(lambda: any("255.0" in rise["stack"].get("statement", "") for rise in journal_records(out, "rise")))
        os.killpg(run.pid, signal.SIGKILL)
    told = wait_for(lambda: (result := project.fitguard("report", out)).code != 2 and result)
    assert "Out of memory: train.py:4" in told.stdout + told.stderr
    assert json.loads((out / "report.json").read_text())["ending"] == "out_of_memory"


def test_a_memory_error_is_out_of_memory_with_its_line_and_size(project):
    project.write("import numpy as np\nx = np.ones(2**47)")
    result = project.run("train.py")
    assert (result.code, result.report["ending"]) == (1, "out_of_memory")
    assert any(line.startswith("fitguard: Out of memory: train.py:2 asked for") for line in result.ours)


@pytest.mark.slow
@pytest.mark.parametrize("cause", CASES)
def test_each_cause_is_named_with_its_line_and_its_fix_lowers_the_peak(project, server, cause):
    advice, script = CASES[cause]
    lines = project.write(script).read_text().splitlines()
    high, low = (project.run("--tracking-uri", server, "train.py", mode).report for mode in ("high", "fixed"))
    [part, *_] = [part for part in high["at_peak"][:3] if part["kind"] == cause] or [high["at_peak"]]
    assert advice in part["fix"] and lines[part["locations"][0]["line"] - 1].endswith("# here")
    assert low["ending"] == "finished" and low["peak_bytes"] < high["peak_bytes"] - 200 * MIB
