"""Nothing passes that was not seen to finish. The scripts mark their own epochs, so none waits for TensorFlow."""

import json
import signal

import pytest

from harness import journal_records, wait_for

LEAK = """
import fitguard
kept = []
for epoch in range(8):
    kept.append(b"x" * 2**21 + bytes(1))
    fitguard.epoch()
    if epoch == 3:
        harm()
"""

READING = """
import os, sys
import fitguard, network
from fitguard.journal.records import Saved
from fitguard.boot.current import recorder

for name in ("settings/config.json", "labels.csv", "state.json", "swapped.json"):
    open(name).read()
fitguard.epoch()
recorder.reporter.write(Saved(mark="first epoch"))
open("state.json", "a").write(" ")
with open("draft", "w") as draft:
    draft.write(str(os.getpid()))
os.replace("draft", "swapped.json")
import export
sys.exit(int(os.environ.get("STATUS", 0)))
"""


@pytest.mark.parametrize(
    ("harm", "options"),
    [("shutil.rmtree('results')", []), ("os.rename('results', 'old')", ["--checkpoint-dir", "results/saved"])],
)
def test_a_script_that_removes_its_output_folder_gets_its_whole_report(project, server, harm, options):
    project.write(f"import os, shutil\ndef harm(): {harm}\n", LEAK, "os.mkdir('results')")
    output = project.folder / "results/out"
    result = project.fitguard("run", "--tracking-uri", server, "--output", output, *options, "train.py", output=output)
    assert (result.code, result.report["epochs"], result.report["faults"]) == (23, 8, []), result.stderr
    assert project.fitguard("report", output).code == 23


def test_a_lost_working_copy_of_the_journal_is_a_warning_and_never_clean(project, server):
    harm = "import os\nfrom fitguard.boot.current import recorder\n"
    harm += "def harm(): os.remove(recorder.assignment.journal)\n"
    project.write(harm, LEAK.replace("2**21", "1"))
    result = project.run("--tracking-uri", server, "train.py")
    assert (result.report["verdict"], result.report["ending"]) == ("inconclusive", "finished")
    assert "journal.jsonl: No such file or directory. Training goes on." in result.stderr


def test_a_run_is_running_until_a_signal_ends_it_and_its_exit_0_is_then_no_pass(project, server):
    script = """
    import signal, sys, fitguard
    signal.signal(signal.SIGHUP, lambda *_: sys.exit(0))
    fitguard.epoch()
    input()
    """
    project.write(script)
    output = project.folder / "out"
    options = {"preexec_fn": lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)}
    with project.started("--tracking-uri", server, "--checkpoint-dir", "saved", "train.py", **options) as run:
        tracked = wait_for(lambda: journal_records(output, "sample") and journal_records(output, "tracked"))
        for command in ("report", "sync"):
            result = project.fitguard(command, "out")
            assert result.code == 2 and "is still running (epochs so far: 1," in result.stderr
        assert not (output / "report.json").exists()
        assert project.mlflow(server).get_run(tracked[0]["run_id"]).info.status == "RUNNING"
        run.send_signal(signal.SIGHUP)
        assert run.wait() == 129
    assert json.loads((output / "report.json").read_text())["ending"] == "interrupted"
    assert project.fitguard("report", "out").code == 129


def test_a_run_is_refused_after_what_it_read_has_changed_or_once_it_has_passed(project, server):
    project.write(READING)
    for name in ("network.py", "export.py", "settings/config.json", "labels.csv", "state.json", "swapped.json"):
        project.write("1\n", name=name)

    def start(**variables):
        return project.run("--tracking-uri", server, "--checkpoint-dir", "saved", "train.py", env=variables)

    project.python("-m", "compileall", "network.py")
    assert start(STATUS="9").code == 9
    for name in ("train.py", "network.py", "settings/config.json", "labels.csv"):
        path = project.folder / name
        text = path.read_text()
        path.write_text(text + "2\n")
        refused = start()
        assert (refused.code, refused.output.exists()) == (2, False)
        assert f"checkpoint-dir: {name} changed after" in refused.stderr
        path.write_bytes(text.replace("\n", "\r\n").encode())
    project.write("2\n", name="export.py")  # No checkpoint depends on it.
    resumed = start()
    assert (resumed.code, resumed.report["epochs"]) == (0, 2), resumed.stderr
    again = start()
    assert again.code == 2 and "nothing is left to train" in again.stderr
