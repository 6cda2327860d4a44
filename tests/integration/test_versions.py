"""What depends on the versions of Python, TensorFlow, Keras and MLflow. `make test-versions` runs it on several."""

import json
import sys
from importlib.util import find_spec
from urllib.request import urlopen

import pytest

from fitguard.sizes import MIB
from harness import TINY_MODEL, steps_of

pytestmark = pytest.mark.core

IMPORTS = {"keras": "import keras", "tf_keras": "import tf_keras as keras"}


@pytest.fixture(params=IMPORTS)
def tiny_model(request):
    if not find_spec(request.param):
        pytest.skip(f"{request.param} is not installed")
    script = TINY_MODEL.replace("import keras", IMPORTS[request.param])
    if request.param == "tf_keras":  # Its own way to seed breaks it on Python 3.12, in version 2.16.
        seeds = "import random, tensorflow; random.seed(0); np.random.seed(0); tensorflow.random.set_seed(0)"
        return script.replace("keras.utils.set_random_seed(0)", seeds)
    return script


EVERY_KIND_OF_TRAINING = """
import tensorflow as tf

data = tf.data.Dataset.from_tensor_slices((x, y)).cache().batch(16)
print(model.fit(x, y, 16, 3, 0, [keras.callbacks.TerminateOnNaN()], validation_split=0.25).history)
print(model.fit(data, epochs=3, verbose=0).history)

@tf.function
def step(xb, yb):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((model(xb) - yb) ** 2)
    model.optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_weights), model.trainable_weights))

for train in (step, model.train_on_batch):
    for batch in data:
        train(*batch)
print([each.tobytes() for each in model.get_weights()], sorted({"keras", "tf_keras"} & set(sys.modules)))
model.fit(x, y, verbose=0, callbacks=[keras.callbacks.LambdaCallback(on_epoch_begin=lambda *_: 1 / 0)])
"""


@pytest.mark.slow
def test_training_is_watched_and_unchanged(project, tiny_model):
    project.write("import sys", tiny_model, EVERY_KIND_OF_TRAINING)
    plain, guarded = project.python("train.py"), project.run("train.py")
    report = guarded.report
    assert plain.theirs[-1] == "ZeroDivisionError: division by zero"
    assert (guarded.code, guarded.stdout, guarded.theirs[-1]) == (1, plain.stdout, plain.theirs[-1])
    assert (report["verdict"], report["epochs"], report["faults"]) == ("clean", 8, [])
    assert ("fitguard/frameworks" in guarded.stderr) == (sys.version_info < (3, 11))
    assert steps_of(project.mlflow(), report["mlflow_run_id"], "fitguard/script/loss") == list(range(6))


@pytest.mark.slow
def test_a_leak_is_named_on_the_server_and_survives_restarts(project, server, tiny_model):
    fit = """
    from fitguard.probes import process
    import os
    ballast = np.ones((int(os.environ["ROOM"]) - process.unreclaimable(os.getpid())) // 8)
    model.compile("adam", "mse")
    model.fit(x, y, epochs=12, verbose=0, shuffle=False, callbacks=[leak(60)])
    print(model.get_weights())
    """
    project.write(tiny_model, fit)
    variables = {"ROOM": str(900 * MIB)}
    plain = project.python("train.py", env=variables)
    options = ["--tracking-uri", server, "--on-leak", "restart", "--memory-limit", "1500MiB"]
    guarded = project.run(*options, "train.py", env=variables)
    report, client = guarded.report, project.mlflow(server)
    assert (guarded.code, guarded.stdout, report["faults"]) == (0, plain.stdout, []), guarded.stderr
    assert report["restarts"] >= 1
    assert (report["findings"][0]["kind"], report["findings"][0]["locations"][0]["line"]) == ("kept-arrays", 13)
    assert client.get_run(report["mlflow_run_id"]).data.tags["fitguard.verdict"] == "leak"
    assert steps_of(client, report["mlflow_run_id"], "memory/live_mib") == list(range(12))
    # As the UI asks for it: a client of version 3 cannot list the artifacts on a server of version 2.
    with urlopen(f"{server}/get-artifact?run_uuid={report['mlflow_run_id']}&path=fitguard/report.html") as page:
        assert b"kept-arrays" in page.read()


@pytest.mark.slow
def test_memray_and_the_review_name_the_line(project):
    script = """
    import tensorflow as tf

    for epoch in range(16):
        model.fit(x, y, verbose=0)
        for step in range(150):
            tf.random.normal([4])
    """
    project.write(TINY_MODEL, script)
    result = project.run("train.py")
    worst = result.report["findings"][0]
    assert (result.code, worst["kind"], result.report["faults"]) == (23, "seeded-random-ops", [])
    remarks = [(remark["name"], remark["line"]) for remark in result.report["review"]]
    assert worst["stack"] and (worst["kind"], worst["locations"][0]["line"]) in remarks


@pytest.mark.parametrize("onednn", ["0", "1"])
@pytest.mark.slow
def test_tensors_are_seen_with_and_without_onednn_and_the_report_says_which(project, onednn):
    script = """
    import tensorflow as tf
    keep = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: kept.append(tf.fill([2**19], 1.0) + 1))
    model.fit(x, y, epochs=30, verbose=0, callbacks=[keep])
    """
    project.write(TINY_MODEL, script)
    result = project.run("train.py", env={"TF_ENABLE_ONEDNN_OPTS": onednn, "FITGUARD_ON_LEAK": "WARN"})
    assert (result.code, result.report["verdict"]) == (0, "leak")
    assert result.report["findings"][0]["bytes_per_epoch"] == pytest.approx(2 * MIB, rel=0.1)
    points = project.mlflow().get_metric_history(result.report["mlflow_run_id"], "memory/live_mib")
    live = [point.value for point in sorted(points, key=lambda point: point.step)]
    assert live[-1] - live[1] == pytest.approx(2 * 28, rel=0.1)
    assert ("oneDNN off" in json.dumps(result.report["environment"]["problems"])) == (onednn == "0")


def test_the_command_line_answers(project):
    project.write("import keras\nkeras.callbacks.ModelCheckpoint('a.keras', max_to_keep=3)\n")
    assert "--on-leak" in project.fitguard("run", "--help").stdout
    assert project.fitguard("run", "--tolerance", "1 banana", "train.py").code == 2
    assert [project.fitguard("check", *option, "train.py").code for option in ([], ["--fix"], [])] == [1, 0, 0]
