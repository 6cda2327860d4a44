"""What is let through, what is watched beside training, and whose code is named, in real runs."""

import json
import re
import subprocess

import pytest

from browser import chromium_page
from harness import TINY_MODEL, TWO_LISTS


def severities(report):
    return {finding["holder"].split()[0]: finding["severity"] for finding in report["findings"]}


CHAIN = """
import sys, time, fitguard, numpy as np
class State:
    def __init__(self, before):
        self.before = before
        self.data = np.ones(2**18)
        self.after = []
        if before and sys.argv[2] == "both ways":
            before.after.append(self)
first = state = State(None)
for epoch in range(20):
    state = State(state)
    change = (state.data - state.before.data).sum()
    time.sleep(0.02)
    fitguard.epoch()
while state and sys.argv[1] == "read":
    np.save("state.npy", state.data)
    state = state.before
"""


@pytest.mark.parametrize("links", ["backwards", "both ways"])
@pytest.mark.parametrize(("mode", "severity"), [("read", "minor"), ("unread", "leak")])
def test_use_is_measured_in_objects_that_each_keep_the_one_before(project, links, mode, severity):
    project.write(CHAIN)
    assert set(severities(project.run("train.py", mode, links).report).values()) == {severity}


KEEPERS = """
import io, sys, time, fitguard, numpy as np
class Plain:
    pass
class Closing:
    def __init__(self):
        self.rows, self.file = [], open("rows", "wb")
    def __del__(self):
        self.file.writelines(self.rows)
folds, slots, stream, closing = Plain(), np.empty(24, dtype=object), io.BytesIO(), Closing()
for epoch in range(24):
    setattr(folds, f"fold{epoch}", np.ones(2**18))
    slots[epoch] = np.ones(2**18)
    stream.write(np.ones(2**18))
    closing.rows.append(np.ones(2**18))
    time.sleep(0.02)
    fitguard.epoch()
if sys.argv[1] == "read":
    np.savez("all.npz", *slots, stream=stream.getvalue(), **vars(folds))
"""


def test_data_that_is_saved_in_the_end_passes_wherever_it_was_kept(project):
    project.write(KEEPERS)
    saved = {"Plain.fold…": "minor", "slots": "bounded", "stream": "minor", "Closing.rows": "minor"}
    assert severities(project.run("train.py", "read").report) == saved
    assert severities(project.run("train.py", "unread").report)["Plain.fold…"] == "leak"


def test_the_flag_that_a_failing_run_gives_lets_its_leak_through(project, server):
    project.write(TWO_LISTS)
    result = project.run("--tracking-uri", server, "train.py")
    assert (result.code, severities(result.report)) == (23, {"waste": "leak", "results": "minor"})
    # The count is that of the last inspection for which there was time.
    assert re.search(r"`results` keeps \d+ items .*, which (were read again|line 7 reads)", result.stderr)
    flag = result.report["findings"][0]["accept"]
    assert f"`--accept {flag}`" in result.stderr

    again = project.fitguard("report", result.output, "--accept", flag, "--accept", "wsate", output=result.output)
    assert (again.code, severities(again.report)) == (0, {"waste": "accepted", "results": "minor"})
    assert "`wsate` matched nothing" in again.stderr
    assert project.fitguard("report", result.output, "--accept", flag, "--strict").code == 23
    assert project.fitguard("report", result.output, "--accept", "waste=1MiB").code == 23
    for spelling in ("waste = 20 MiB, results", "waste\r\ntrain.py:5"):
        assert project.fitguard("report", result.output, "--strict", env={"FITGUARD_ACCEPT": spelling}).code == 0


def test_a_comment_accepts_its_line_and_the_report_says_where_the_run_came_from(project, server):
    project.write(TWO_LISTS.replace("2**20)", "2**20)  # fitguard: accept"))
    for command in ("init -b trial", "add train.py", "-c user.name=a -c user.email=a@localhost commit -m first"):
        subprocess.run(["git", *command.split()], cwd=project.folder, check=True, capture_output=True)
    commit = project.call("git", "rev-parse", "HEAD").stdout.strip()
    result = project.run("--tracking-uri", server, "train.py", "--rate", "3")
    assert (result.code, severities(result.report)) == (0, {"waste": "accepted", "results": "minor"})
    tags = project.mlflow(server).get_run(result.report["mlflow_run_id"]).data.tags
    assert (tags["mlflow.source.git.commit"], tags["mlflow.source.git.branch"]) == (commit, "trial")
    assert not any("memray" in (result.output / f"report.{kind}").read_text() for kind in ("md", "html"))
    with chromium_page() as page:
        page.goto((result.output / "report.html").as_uri())
        header = page.inner_text("header")
        assert all(text in header for text in ("train.py --rate 3", commit[:10], result.report["started"][:10]))
        page.goto(page.get_attribute("header a", "href"))
        page.get_by_text(result.report["mlflow_run_id"]).first.wait_for()
        assert page.get_by_role("link", name="Runs").count() and not page.get_by_text("Evaluation runs").count()


@pytest.mark.parametrize("start", [["-m", "shop.train"], ["site/bin/shop-train"]], ids=["module", "console-script"])
def test_a_project_that_is_installed_as_a_package_gets_its_line(project, server, start):
    site = "site/lib/python3/site-packages"
    body = "".join(f"    {line}\n" for line in TWO_LISTS.splitlines())
    project.write(f"def main():\n{body}\nif __name__ == '__main__':\n    main()\n", name=f"{site}/shop/train.py")
    project.write("", name=f"{site}/shop/__init__.py")
    project.write("shop/__init__.py,,\nshop/train.py,,\n", name=f"{site}/shop-1.dist-info/RECORD")
    project.write("import sys\nfrom shop.train import main\nsys.exit(main())\n", name="site/bin/shop-train")
    result = project.run("--tracking-uri", server, *start, env={"PYTHONPATH": str(project.folder / site)})
    assert result.report["findings"][0]["locations"][0] == {"file": f"{site}/shop/train.py", "line": 5}


SCORING = """
import sys

if sys.argv[1] == "after a fit":
    model.fit(x, y, epochs=6, verbose=0)
for index in range(150):
    scores = model.predict_on_batch(x)
    if sys.argv[1] != "healthy":
        kept.append(np.repeat(scores, 2**10))
"""


@pytest.mark.parametrize(("job", "verdict"), [("healthy", "clean"), ("after a fit", "leak")])
@pytest.mark.slow
def test_predictions_are_watched(project, job, verdict):
    project.write(TINY_MODEL, SCORING)
    result = project.run("train.py", job)
    assert (result.report["verdict"], result.report["faults"]) == (verdict, []), result.stderr
    if verdict == "leak":
        worst = result.report["findings"][0]
        assert (worst["kind"], worst["per"], worst["rate"]) == ("kept-arrays", "call", pytest.approx(2**18, rel=0.1))


MONITORS = """
import json
import fitguard

def verdict(**options):
    kept.clear()
    monitor = fitguard.MemoryMonitor(**options)
    model.fit(x, y, epochs=10, verbose=0, callbacks=[leak(2), fitguard.MemoryCleanup(), monitor])
    return monitor.verdict
"""


@pytest.mark.slow
def test_a_monitor_takes_strict_and_accept(project):
    options = "verdict(), verdict(strict=True), verdict(strict=True, accept='kept')"
    project.write(TINY_MODEL, MONITORS, f"print(json.dumps([{options}]))\nnp.stack(kept)")
    assert json.loads(project.python("train.py").stdout) == ["clean", "leak", "clean"]


@pytest.mark.slow
def test_a_monitor_added_by_hand_keeps_its_thresholds_unless_a_flag_gives_others(project):
    project.write(TINY_MODEL, MONITORS, "print(verdict(tolerance='8MiB'))")
    result = project.run("train.py")
    assert (result.code, result.report["verdict"], result.stdout) == (0, "clean", "clean\n")
    assert project.fitguard("report", result.output, "--tolerance", "256KiB").code == 23
