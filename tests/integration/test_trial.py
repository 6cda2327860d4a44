"""`--trial` forecasts a long job from a short run, and leaves the user's files alone."""

import pytest

from harness import TINY_MODEL

LONG = (
    TINY_MODEL
    + """
import sys, tensorflow as tf
def keep(when, size):
    if sys.argv[1] == when:
        kept.append(np.ones(size))  # here
log = keras.callbacks.LambdaCallback(
    on_train_batch_end=lambda *_, **__: keep("step", 2**13), on_epoch_end=lambda *_: keep("epoch", 2**22)
)
data = tf.data.Dataset.from_tensors((x, y)).repeat()
saver = keras.callbacks.ModelCheckpoint("last.keras")
model.fit(data, epochs=50, steps_per_epoch=10**6, verbose=0, callbacks=[log, saver])
model.save("final.keras")
"""
)
WRITING = """
import os, pathlib, pickle, shutil, time, fitguard, mlflow, numpy as np
mlflow.start_run()
for epoch in fitguard.epochs(range(8)):
    np.save("weights.npy", np.ones(3))
    assert np.load("weights.npy").shape == (3,)
    pathlib.Path("draft").write_bytes(pickle.dumps(epoch))
    os.replace("draft", "model.pkl")
    shutil.rmtree("old", ignore_errors=True)
    os.makedirs("old")
    print(epoch, file=open("log.txt", "a"))
open("exported", "w").write("model")
print("after training")
"""


def files_in(project):
    ours = ("out", "mlflow", "mlruns", "saved", "train.py", "__pycache__")
    paths = [path.relative_to(project.folder) for path in project.folder.rglob("*") if path.is_file()]
    return {str(path): (project.folder / path).read_bytes() for path in paths if not str(path).startswith(ours)}


@pytest.mark.parametrize("mode", ["step", *(pytest.param(mode, marks=pytest.mark.slow) for mode in ("epoch", "none"))])
def test_a_fit_with_endless_epochs_is_judged_and_scaled_and_saves_nothing(project, mode):
    lines = project.write(LONG).read_text().splitlines()
    project.write("good", name="last.keras")
    result = project.run("--trial", "40s", "--memory-limit", "1500MiB", "--checkpoint-dir", "saved", "train.py", mode)
    report = result.report
    assert (result.code, report["ending"]) == (0 if mode == "none" else 23, "trial"), result.stderr
    assert files_in(project) == {"last.keras": b"good"} and not list(project.folder.glob("saved/fitguard-*"))
    assert (report["trial"]["epochs"], report["trial"]["steps_per_epoch"]) == (50, 10**6)
    if mode != "none":
        leak = report["findings"][0]
        assert leak["per"] == mode and lines[leak["locations"][0]["line"] - 1].endswith("# here")
        assert leak["bytes_per_epoch"] == pytest.approx({"step": 2**16 * 10**6, "epoch": 2**25}[mode], rel=0.3)
        assert "reaches its limit" in result.stderr


def test_a_loops_own_saves_replace_nothing_and_its_runs_are_marked_and_never_a_baseline(project):
    project.write(WRITING)
    for name in ("weights.npy", "model.pkl", "old/best", "log.txt"):
        project.write("good", name=name)
    before = files_in(project)
    result = project.run("--trial", "1m", "train.py")
    assert (result.code, result.stdout, files_in(project)) == (0, "", before), result.stderr
    assert all("trial" in (result.output / name).read_text() for name in ("report.md", "report.html"))
    for run_id in (result.report["mlflow_run_id"], *result.report["script_mlflow_run_ids"]):
        assert project.mlflow().get_run(run_id).data.tags["fitguard.trial"] == "true"
    project.write("pass")
    real = project.run("--baseline", "last", "train.py").report
    assert (real["comparison"], len(real["history"])) == (None, 1)


def test_any_other_job_is_watched_for_that_long(project):
    project.write("import time\ntime.sleep(200)\nopen('exported', 'w')")
    result = project.run("--trial", "3s", "train.py")
    assert (result.code, result.report["ending"], files_in(project)) == (0, "trial", {})
