import pytest

from browser import chromium_page
from fitguard.sizes import MIB
from harness import TINY_MODEL

TWO_LEAKS = """
import hashlib
import tensorflow as tf
import fitguard

class Touchy(list):
    def __getattribute__(self, name):
        assert name == "append", name
        return super().__getattribute__(name)

    def refuse(self, *_):
        print("the user's code was run")

    __len__ = __iter__ = __repr__ = __sizeof__ = __reversed__ = __eq__ = refuse
    size = property(refuse)

arrays, tensors = Touchy(), {}

@fitguard.profile
def keep(epoch, logs):
    arrays.append(np.ones(3 * 2**17))  # <script>document.title = "markup ran"</script>

def keep_tensor(epoch, logs):
    tensors[bytes([115, 101, 99, 114, 101, 116]).decode() + str(epoch)] = tf.fill([2**18], 1.0) + 1

def main():
    settings = locals()
    with fitguard.profile("<b>block</b>"):
        np.ones(2**25).sum()
    hooks = [keras.callbacks.LambdaCallback(on_epoch_end=each) for each in (keep, keep_tensor)]
    history = model.fit(x, y, epochs=14, verbose=0, callbacks=hooks).history
    print(history, settings.keys(), hashlib.sha256(model.get_weights()[0].tobytes()).hexdigest(), np.random.rand())

main()
"""
MARKUP = "<img src=x onerror=document.title='markup ran'>[red]"


@pytest.mark.slow
def test_two_leaks_give_two_findings_and_looking_changes_nothing(project):
    name = f"{MARKUP}.py"
    project.write(TINY_MODEL, TWO_LEAKS, name=name)
    plain, result = project.python(name), project.run("--run-name", MARKUP, name, MARKUP)
    assert (result.stdout, result.report["faults"]) == (plain.stdout, [])
    found = [(each["kind"], each["holder"], round(each["bytes_per_epoch"] / MIB)) for each in result.report["findings"]]
    assert found == [
        ("kept-arrays", "arrays (list, +1 item per epoch)", 3),
        ("kept-tensors", "tensors (dict, +1 item per epoch)", 1),
    ]
    assert not any("secret" in path.read_text() for path in result.output.iterdir())

    profiled = {each["name"]: each for each in result.report["profile"]["functions"]}
    assert (profiled["keep"]["calls"], profiled["keep"]["retained_bytes"]) == (14, pytest.approx(42 * MIB, rel=0.1))
    assert profiled["<b>block</b>"]["peak_bytes"] == pytest.approx(256 * MIB, rel=0.1)
    run = project.mlflow().get_run(result.report["mlflow_run_id"])
    assert (run.data.metrics["profile/keep/calls"], run.info.run_name) == (14, MARKUP)

    assert f"Found at {name}:" in result.stderr
    for markdown in (run.data.tags["mlflow.note.content"], (result.output / "report.md").read_text()):
        assert "\\<img" in markdown and "<img" not in markdown.replace("\\<", "")
    with chromium_page() as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((result.output / "report.html").as_uri())
        assert (page.title(), page.locator("img, script").count(), len(requests)) == ("fitguard: leak", 0, 1)
        assert all(text in page.inner_text("body") for text in (MARKUP, "<b>block</b>", "<script>document.title"))
        header = page.locator("header")
        assert "del arrays[:-1]" in header.inner_text() and header.bounding_box()["height"] < 600


@pytest.mark.parametrize(
    "tool", ["import memray; memray.Tracker('own.bin').__enter__()", "import sys; sys.settrace(lambda *_: None)"]
)
@pytest.mark.slow
def test_under_memray_or_a_debugger_the_holder_is_still_found(project, tool):
    script = """
    import ctypes
    unheld = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ctypes.CDLL(None).malloc(10 * 2**20))
    model.fit(x, y, epochs=10, verbose=0, callbacks=[leak(20), unheld])
    """
    project.write(TINY_MODEL, tool, script)
    result = project.run("train.py")
    assert (result.code, result.report["faults"], result.report["findings"][0]["kind"]) == (23, [], "kept-arrays")
    assert not any(sample.get("traced") for sample in result.records("sample"))
