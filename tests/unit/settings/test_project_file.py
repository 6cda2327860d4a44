"""`[tool.fitguard]`, and what wins over it."""

import pytest
from typer.testing import CliRunner

from fitguard import journal
from fitguard.cli import app
from fitguard.errors import UsageError
from fitguard.journal.records import End
from fitguard.reports.stored import report_again
from fitguard.settings.project_file import project_options
from fitguard.supervisor.job import Job
from fitguard.supervisor.request import request_for
from traces import growing, start

CLEAN = (
    '[tool.fitguard]\non-leak = "warn"\nstrict = true\ntolerance = "1MiB"\naccept = ["log=8MiB"]\ntag = { a.b = 1 }\n'
)


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(content, folder="."):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / "pyproject.toml").write_bytes(content if isinstance(content, bytes) else content.encode())

    return write


def requested(script="train.py", **given):
    request = request_for(Job(target=script), given)
    return request.settings, request.destination.tags


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("fitguard", "FitGuard").replace("on-leak", "On_Leak").replace("warn", " WARN "),
        CLEAN.replace("true", '"Yes"').replace('"1MiB"', "1048576").replace('["log=8MiB"]', '"log = 8 mib"'),
        CLEAN.replace("{ a.b = 1 }", '["a.b=1"]'),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_options(write, text):
    write(CLEAN)
    expected = requested()
    assert (expected[0].on_leak, expected[0].tolerance, expected[1]) == ("warn", 2**20, {"a.b": "1"})
    write(text)
    assert requested() == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("on-leak", "onleak"), "Did you mean 'on-leak'"),
        (CLEAN.replace("tag =", "tags ="), "Did you mean 'tag'"),
        (CLEAN.replace("warn", "wran"), "Did you mean 'warn'"),
        (CLEAN.replace("true", '"ture"'), "Did you mean 'true'"),
        (CLEAN.replace('"1MiB"', '"lots"'), "tolerance"),
        (CLEAN.replace('"1MiB"', "[1]"), "tolerance: expected one text"),
        (CLEAN.replace('"1MiB"', "1MiB"), "line 4"),
        (CLEAN.replace('"log=8MiB"', "3"), "accept: expected texts"),
        (CLEAN + "on_leak = 'fail'", "given twice"),
        (CLEAN.replace("tool.", "tools."), r"named \[tool.fitguard\]"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN + "x = " + "[" * 50_000, "not valid TOML"),
        (CLEAN + "#" * 2**20, "is over 1"),
    ],
    ids=range(13),
)
def test_a_mistake_is_refused_with_the_files_name(write, content, message):
    write(content)
    with pytest.raises(UsageError, match=f"pyproject.toml: .*{message}"):
        requested()


def test_flags_win_over_variables_and_those_over_the_file_but_acceptances_and_tags_add_up(write, monkeypatch):
    write(CLEAN)
    monkeypatch.setenv("FITGUARD_STRICT", "false")
    monkeypatch.setenv("FITGUARD_ON_LEAK", "stop")
    monkeypatch.setenv("FITGUARD_TAG", "team=vision, and speech, night=1")
    settings, tags = requested(on_leak="fail", accept=["cache", "log=1MiB"], tag=["night=2"])
    assert (settings.on_leak, settings.strict, settings.tolerance) == ("fail", False, 2**20)
    assert [(one.what, one.most_bytes) for one in settings.accept] == [("log", 2**20), ("cache", None)]
    assert tags == {"a.b": "1", "team": "vision, and speech", "night": "2"}


def test_the_file_nearest_to_the_script_counts_and_its_paths_start_there(write, tmp_path):
    write(CLEAN)
    write("[tool.fitguard]\noutput = 'reports'", "vision")
    write("broken [", "speech")
    assert project_options(tmp_path / "vision/models") == {"output": str(tmp_path / "vision/reports")}
    assert [requested(f"{folder}/train.py")[0].on_leak for folder in ("vision", "speech")] == ["fail", "warn"]


@pytest.mark.parametrize(("then", "verdict"), [({}, "clean"), ({"tolerance": "8MiB"}, "leak")])
def test_report_takes_what_is_new_in_the_file_but_not_what_a_flag_had_overridden(write, tmp_path, then, verdict):
    first = start()
    first.project_options = then
    (tmp_path / "journal.jsonl").touch()
    for record in (first, *growing(), End(time=60, ending="finished", status=0)):
        journal.append(tmp_path / "journal.jsonl", record)
    write("[tool.fitguard]\ntolerance = '8MiB'")
    assert report_again(tmp_path)[0].verdict == verdict


def test_the_version_is_printed():
    assert CliRunner().invoke(app, ["--version"]).output.startswith("fitguard 0.")
