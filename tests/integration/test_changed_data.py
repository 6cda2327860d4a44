"""A run never resumes over other data, and still resumes over the same data that was fetched again."""

import pytest

from harness import TINY_MODEL

READING = """
import os, sys, fitguard
from fitguard.journal.records import Saved
from fitguard.boot.current import recorder

open("../data/rows.bin", "rb").read()
fitguard.epoch()
recorder.reporter.write(Saved(mark="first epoch"))
sys.exit(int(os.environ.get("STATUS", 0)))
"""
LONG = bytes(range(256)) * 2**14


def test_a_change_far_into_a_file_outside_the_project_is_refused(project, server):
    project.write(READING, name="job/train.py")
    data = project.write("", name="data/rows.bin")
    data.write_bytes(LONG)
    project.folder /= "job"

    def start(**variables):
        return project.run("--tracking-uri", server, "--checkpoint-dir", "saved", "train.py", env=variables)

    assert start(STATUS="9").code == 9
    data.write_bytes(LONG[:-1] + b"x")
    refused = start()
    assert refused.code == 2 and f"{data} changed after" in refused.stderr
    data.write_bytes(LONG)
    assert start().code == 0


SOURCES = """
import os, sys
import tensorflow as tf

slope = float(os.environ["SLOPE"])
if sys.argv[1] == "arrays":
    data = [x, slope * y]
elif sys.argv[1] == "tf.data":
    data = [tf.data.TextLineDataset("rows.txt").map(lambda line: (x, y * tf.strings.to_number(line)))]
else:
    np.save("download.npy", slope * y)
    rows = np.load("download.npy")
    data = [tf.data.Dataset.from_generator(lambda: [(x, rows)], (tf.float32,) * 2, (x.shape, y.shape))]
model.fit(*data, epochs=3, verbose=0)
sys.exit(int(os.environ["STATUS"]))
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "name"), [("arrays", "`fit` as `y`"), ("tf.data", "rows.txt"), ("download", "download.npy")]
)
def test_a_fit_is_not_replayed_over_new_data(project, server, source, name):
    project.write(TINY_MODEL, SOURCES)

    def night(slope, status):
        project.write(f"{slope}\n" * 4, name="rows.txt")
        options = ["--tracking-uri", server, "--checkpoint-dir", "saved"]
        return project.run(*options, "train.py", source, env={"SLOPE": str(slope), "STATUS": str(status)})

    assert night(2, status=1).code == 1
    refused = night(5, status=0)
    assert refused.code == 2 and f"{name} changed after" in refused.stderr, refused.stderr
    resumed = night(2, status=0)
    assert (resumed.code, resumed.report["faults"]) == (0, []) and "are not trained again" in resumed.stderr
