import json
import textwrap

import pytest
from typer.testing import CliRunner

from fitguard.cli import app
from fitguard.lint.check import check_file
from fitguard.lint.documents import LARGEST_CODE

HEAD = """\
import gc
import tensorflow as tf
import matplotlib.pyplot as plt
from tensorflow import keras as K
from tensorflow.keras.callbacks import ModelCheckpoint as Saver
data = tf.data.Dataset.range(9)
"""
STEPS = "for e in range(9):\n    for b in data:\n        m.train_on_batch("
SUMMING = "total = 0\nfor x in loader:\n    loss = criterion(model(x))\n    loss.backward()\n    "
LIGHTNING = """\
class Net(Module):
    def __init__(self):
        self.outputs = []
    def training_step(self, batch):
        self.outputs.append(self(batch))"""


@pytest.fixture
def check(tmp_path):
    def run(code, fix=False):
        (tmp_path / "train.py").write_text(HEAD + textwrap.dedent(code))
        return check_file(tmp_path / "train.py", fix=fix)

    return run


@pytest.mark.parametrize(
    ("code", "names"),
    [
        ("Alias = Saver\nAlias('a.keras', max_to_keep=3)", ["invalid-checkpoint-argument"]),
        ("def f(Saver):\n    Saver('a', max_to_keep=3)", []),
        ("tf.train.CheckpointManager(c, 'd', max_to_keep=3)\n'Saver(max_to_keep=3)'", []),
        ("m.fit(data, epochs=5)\ngc.collect()", ["late-collection"]),
        ("gc.collect()\nm.fit(data, epochs=5)", []),
        (SUMMING + "total += loss", ["kept-graphs"]),
        (SUMMING + "total += loss.item()", []),
        (SUMMING + "total += loss\ntotal.backward()", []),
        (LIGHTNING, ["uncleared-outputs"]),
        (LIGHTNING + "\n    def on_train_epoch_end(self):\n        self.outputs.clear()", []),
        ("import jax\nfor e in es:\n    for b in bs:\n        jax.jit(lambda w: w - b)(w)", ["recompilation"]),
        ("import jax\nfor rate in rates:\n    step = jax.jit(lambda w: w - rate)", []),
        ("more = data.repeat()\nmore.batch(2).cache()", ["cache-after-repeat"]),
        ("data.shuffle(9).cache()", ["cache-after-randomness"]),
        ("data.map(lambda x: tf.image.random_flip_left_right(x)).cache()", ["cache-after-randomness"]),
        ("data.map(lambda x: tf.random.stateless_normal([1], [x, 0])).cache().shuffle(9).repeat()", []),
        ("def load(p):\n    return tf.io.decode_png(p)\ndata.map(load).cache()", ["cache-of-decoded-data"]),
        ("data.map(lambda p: tf.io.decode_png(p)).cache('file')", []),
        ("data.batch(2).prefetch(1000)", ["large-prefetch"]),
        ("data.prefetch(1000).batch(2)", ["early-prefetch"]),
        ("data.prefetch(1000).batch(2).prefetch(tf.data.AUTOTUNE)", []),
        ("data.batch(2).shuffle(1000)", ["shuffled-batches"]),
        ("import pandas\npandas.read_csv('a').repeat(2).cache()", []),
        ("for e in range(9):\n    data = data.map(f).shuffle(9)\n    m.fit(data)", ["growing-dataset"]),
        ("for e in range(9):\n    mixed = data.shuffle(9)\n    mixed = mixed.batch(2)\n    m.fit(mixed)", []),
        ("for name in files:\n    data = data.concatenate(name)\nm.fit(data)", []),
        ("for e in range(9):\n    step = tf.function(f)", ["function-in-loop"]),
        ("step = tf.function(f)\nfor e in range(9):\n    rate = 0.9**e\n    step(rate)", ["retracing"]),
        ("@tf.function\ndef f(n): ...\nn = 0\nwhile True:\n    n += 1\n    f(n)", ["retracing"]),
        ("step = tf.function(f)\nfor e in range(9):\n    step(tf.constant(e), 0.1, e % 2)", []),
        ("def f():\n    with tf.GradientTape(): ...\nfor b in data:\n    f()", ["eager-step"]),
        ("def f():\n    with tf.GradientTape(): ...\ng = tf.function(f)\nfor b in data:\n    g()", []),
        ("def f():\n    return K.Sequential()\nfor k in range(9):\n    f().fit(data)", ["rebuilt-models"]),
        ("for k in range(9):\n    K.Sequential().fit(data)\n    K.backend.clear_session()", []),
        ("seen = []\nfor e in range(9):\n    m.fit(data)\n    seen.append(m.predict(data))", ["kept-tensors"]),
        ("seen = []\nfor b in data:\n    seen.append(m.predict(b))", []),
        ("for e in range(9):\n    m.fit(data)\n    seen = []\n    seen.append(m.predict(data))", []),
        ("class C:\n    def on_epoch_end(self):\n        plt.figure()", ["unclosed-figures"]),
        ("class C:\n    def on_epoch_end(self):\n        plt.figure()\n        plt.close()", []),
        ("import numpy\nseen = {}\ndef on_epoch_end(epoch):\n    seen[epoch] = numpy.ones(9)", ["kept-arrays"]),
        ("import numpy\nseen = {}\ndef on_epoch_end(epoch):\n    seen[0] = numpy.ones(9)", []),
        ("import numpy\nseen = []\ndef on_epoch_end():\n    seen.append(numpy.mean(x))", []),
        ("import mmap\nseen = []\ndef on_epoch_end():\n    seen.append(mmap.mmap(-1, 9))", ["unclosed-mappings"]),
        ("def on_epoch_end():\n    log.addHandler(h)", ["log-handlers"]),
        ("def on_epoch_end():\n    log.addHandler(h)\n    log.removeHandler(h)", []),
        ("with tf.GradientTape(persistent=True):\n    for b in data:\n        o.apply(g)", ["open-tape"]),
        ("with tf.GradientTape(True) as t:\n    for b in data:\n        t.reset()\n        o.apply(g)", []),
        ("s = tf.compat.v1.Session()\nfor e in range(9):\n    s.run(tf.argmax(tf.cast(a)))", ["graph-growth"]),
        ("s = tf.compat.v1.Session()\nfor e in range(9):\n    a = tf.matmul(a, a)\ns.run(a)", []),
        (f"tf.random.set_seed(0)\n{STEPS}tf.random.normal([1]))", ["seeded-random-ops"]),
        (f"{STEPS}tf.random.normal([1]))", []),
        (
            "for b in data:\n    with tf.GradientTape():\n        tf.py_function(f, [b], float)",
            ["eager-step", "eager-py-function"],
        ),
        ("data.map(lambda b: tf.py_function(f, [b], float))", []),
        ("for k in range(9):\n    m = K.Sequential()\n    m.compile(jit_compile=True)\n    m.fit(data)", ["xla-cache"]),
        ("for k in range(9):\n    K.utils.clear_session()\n    h.append(K.Sequential().fit(data))", ["kept-histories"]),
        ("for k in range(9):\n    K.utils.clear_session()\n    h.append(K.Sequential().fit(data).history)", []),
        ("data.shuffle(9).cache()  # NOQA", []),
        ("data.shuffle(9).cache()  # noqa: E501, fg202", []),
        ("data.shuffle(9).cache()  # noqa: cache-after-randomness", []),
        ("data.shuffle(9).cache()  # noqa: FG101", ["cache-after-randomness"]),
    ],
)
def test_what_is_found(check, code, names):
    assert [remark.name for remark in check(code).remarks] == names


@pytest.mark.parametrize(("later", "advice"), [("", False), ("print(seen[-1], len(seen))", False), ("sum(seen)", True)])
def test_results_that_are_read_later_get_only_advice(check, later, advice):
    remarks = check(
        f"seen = []\nfor e in range(9):\n    m.fit(data)\n    seen.append(m.predict(data))\n{later}"
    ).remarks
    assert [remark.advice for remark in remarks] == [advice]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("Saver('a', max_to_keep=3)", "Saver('a')"),
        ("Saver(max_to_keep=1, filepath='a', last=2)", "Saver(filepath='a', last=2)"),
        ("Saver(\n  'a',  # one\n  max_to_keep=3,  # two\n)", "Saver(\n  'a',  # one\n  # two\n)"),
        ("Saver('a', max_to_keep=f())", None),
        ("data.repeat(3).cache()  # note", "data.cache().repeat(3)  # note"),
        ("data.map(f).repeat().cache()", None),
        ("data.batch(2).prefetch(1_000)", "data.batch(2).prefetch(2)"),
        (
            "for k in range(9):\n  K.Sequential().fit(data)",
            "for k in range(9):\n  K.backend.clear_session()\n  K.Sequential().fit(data)",
        ),
        ("K.utils.set_random_seed(0)\nfor k in range(9):\n  K.Sequential().fit(data)", None),
        (
            "def on_epoch_end():\n  fig, ax = plt.subplots()\n  fig.savefig('a')",
            "def on_epoch_end():\n  fig, ax = plt.subplots()\n  fig.savefig('a')\n  plt.close(fig)",
        ),
    ],
)
def test_what_is_fixed(check, before, after):
    assert check(before + "\n", fix=True).after == HEAD + (after or before) + "\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", ", callbacks=[fitguard.MemoryCleanup()]"),
        (", callbacks=[a]", ", callbacks=[a, fitguard.MemoryCleanup()]"),
        (", callbacks=mine", ", callbacks=[*mine, fitguard.MemoryCleanup()]"),
        (", callbacks=[\n  a,  # one\n]", ", callbacks=[\n  a, fitguard.MemoryCleanup(),  # one\n]"),
    ],
)
def test_the_cleanup_callback_is_added_with_one_import(check, before, after):
    script = "mine = [a]\nm.fit(data, epochs=5{0})\nm.fit(data, epochs=6{0})\ngc.collect()\n"
    fixed = check(script.format(before), fix=True)
    expected = HEAD.replace("data =", "import fitguard\ndata =") + script.format(after)
    assert (fixed.after, fixed.remarks) == (expected, [])


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: ("# coding: latin-1\n" + text).encode("latin-1"),
        lambda text: text.rstrip().encode(),
    ],
)
def test_a_fix_keeps_line_ends_encoding_and_mode_and_is_made_once(tmp_path, encode):
    path = tmp_path / "train.py"
    script = HEAD + "for k in range(9):  # café\n{}\tK.Sequential().fit(data)\n"
    path.write_bytes(encode(script.format("")))
    path.chmod(0o750)
    for _ in range(2):
        assert CliRunner().invoke(app, ["check", "--fix", str(path)]).exit_code == 0
        assert path.read_bytes() == encode(script.format("\tK.backend.clear_session()\n"))
    assert (path.stat().st_mode & 0o777, len(list(tmp_path.iterdir()))) == (0o750, 1)


def test_a_notebook_is_checked_across_cells_and_only_its_sources_change(tmp_path):
    def notebook(size):
        sources = ["%%bash\nls -l", "%matplotlib inline\n" + HEAD, f"!ls\n# é\ndata.batch(2).prefetch({size})"]
        cells = [{"cell_type": "code", "source": each.splitlines(keepends=True), "outputs": []} for each in sources]
        return json.dumps({"cells": [{"cell_type": "markdown", "source": "x"}, *cells]}, indent=1, ensure_ascii=False)

    path = tmp_path / "train.ipynb"
    path.write_text(notebook(500))
    assert str(check_file(path).remarks[0]).startswith(f"{path}:cell 4:3:15 FG204")
    assert check_file(path, fix=True).content.decode() == notebook(2)


def test_the_command_goes_on_past_bad_files_and_advice_does_not_fail_it(tmp_path):
    files = {
        "a.py": "x = 1\ndef broken(:\n",
        "b.py": "x = " + "1 + " * 5000 + "1",
        "c.py": "#" * (LARGEST_CODE + 1),
        "d.ipynb": "{",
        "e.py": HEAD + "data.batch(2).prefetch(500)\n",
        "f.py": HEAD + "data.prefetch(2).batch(2)\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    result = CliRunner().invoke(app, ["check", "--json", str(tmp_path)])
    found = [(each["code"], each["line"]) for each in json.loads(result.stdout)]
    assert (result.exit_code, found) == (1, [("FG001", 2), *[("FG001", 1)] * 3, ("FG204", 7), ("FG205", 7)])
    advice = CliRunner().invoke(app, ["check", str(tmp_path / "f.py")])
    assert (advice.exit_code, "f.py:7:6 FG205 advice: " in advice.stdout) == (0, True)
    diff = CliRunner().invoke(app, ["check", "--diff", str(tmp_path / "e.py")])
    assert "+data.batch(2).prefetch(2)\n" in diff.stdout and (tmp_path / "e.py").read_text() == files["e.py"]


FOLDS = "for k in range(9):\n  model = K.Sequential([K.layers.Dense(1)])\n  model.fit(data)\n"
PLOTS = "for k in range(9):\n  m.fit(data)\n  fig, ax = plt.subplots()\n  ax.plot([k])\n  fig.savefig('a')\n"
LATE = "model.fit(data, epochs=5, callbacks=mine)\ngc.collect()\n"


@pytest.mark.parametrize(
    "code",
    [
        FOLDS,
        "def build():\n  return K.Sequential([K.layers.Dense(1)])\n"
        "def main():\n  for k in range(9):\n    build().fit(data)\nmain()",
        PLOTS,
        "def build():\n  made = K.Sequential()\n  return made\nmodel = build()\nmine = []\n" + LATE,
        "more = data.batch(2)\nmore = more.take(2)\nmore.repeat().cache()",
    ],
)
def test_a_fix_that_is_safe_is_made(check, code):
    fixed = check(code, fix=True)
    assert fixed.content and not fixed.remarks


@pytest.mark.parametrize(
    "code",
    [
        "Saver('a', save_best_onyl=True)",
        "Saver('a', keep_best=True)",
        "Saver('a', max_to_keep=(n := 3))",
        "if old:\n  from mine import Saver\nelse:\n  from keras.callbacks import ModelCheckpoint as Saver\n"
        "Saver('a', max_to_keep=3)",
        "from keras.mixed_precision import set_global_policy as use\nuse('mixed_float16')\n" + FOLDS,
        "K.config.disable_interactive_logging()\n" + FOLDS,
        "from random import seed as start\nstart(0)\n" + FOLDS,
        "import hardware\n" + FOLDS,
        "from . import hardware\n" + FOLDS,
        "exec(open('settings').read())\n" + FOLDS,
        "shared = K.layers.Dense(1)\n" + FOLDS,
        FOLDS + "  model.save(model.name)",
        FOLDS + "  model.compile(metrics=[K.metrics.AUC()])",
        "def called_from_elsewhere():\n" + textwrap.indent(FOLDS, "  "),
        "def build():\n  return K.Sequential()\nteacher = build()\nfor k in range(9):\n  build().fit(data)",
        PLOTS + "plt.show()",
        PLOTS + "plt.savefig('last')",
        PLOTS + "ax.set_title('last')",
        PLOTS.replace("ax.plot([k])", "kept.append(fig)"),
        "import plots\n" + PLOTS + "plots.show_all()",
        "from mine import Trainer\nmodel = Trainer()\nmine = []\n" + LATE,
        "if quiet:\n  mine = None\nelse:\n  mine = [a]\n" + LATE,
        "fitguard = 1\nmine = []\n" + LATE,
        "if mixed:\n  more = data.shuffle(9)\nelse:\n  more = data.take(9)\nmore.repeat().cache()",
    ],
)
def test_a_fix_that_may_change_the_meaning_is_only_reported(check, code):
    checked = check(code, fix=True)
    assert checked.content is None
    assert [remark.fixable for remark in checked.remarks] == [False]


@pytest.mark.parametrize(("name", "code"), [("main.py", "import keras, train"), ("gc.py", "")])
def test_the_session_is_not_cleared_where_a_neighbouring_module_takes_part(check, tmp_path, name, code):
    (tmp_path / name).write_text(code)
    assert [remark.fixable for remark in check(FOLDS).remarks] == [False]


def test_a_mistyped_argument_gets_its_spelling(check):
    assert check("Saver('a', save_best_onyl=True)").remarks[0].message.endswith("Did you mean `save_best_only`?")


@pytest.mark.parametrize(
    ("start", "term", "end"),
    [
        *(("x = a", term, "") for term in (" + a", " and a", " < a", ".a", "[0]", "()", " if a else a")),
        ("import a", ".a", ""),
        ("x = [a", " for a in b", "]"),
        ("x = (", "'a'  # b\n", ")"),
        ("x = ", "f'{a}' ", ""),
        ("x = f'", "{a}", "'"),
        ("if a: pass\n", "elif a: pass\n", ""),
    ],
)
def test_a_very_long_expression_is_refused_with_the_limit(check, start, term, end):
    (remark,) = check(start + term * 20_000 + end).remarks
    assert remark.code == "FG001" and "more than 1" in remark.message
    assert check(start + term * 40 + end).remarks == []


@pytest.mark.parametrize(
    "coding", ["hex", "rot13", "zlib", "punycode", "unicode_escape", "utf-16", "none", "utf-8\n\0"]
)
def test_a_file_that_is_not_source_text_is_refused(tmp_path, coding):
    (tmp_path / "train.py").write_text(f"# coding: {coding}\nx = 1\n")
    assert [remark.code for remark in check_file(tmp_path / "train.py", fix=True).remarks] == ["FG001"]
