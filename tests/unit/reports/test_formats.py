"""Stored runs: every earlier format opens whole, and a newer or broken one is refused by name."""

import json
import shutil

import pytest

from fitguard import journal
from fitguard.errors import UsageError
from fitguard.reports.stored import load_run, report_again
from harness import RELEASES, ROOT

STORED = ROOT / "tests/formats/1/run"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(STORED, tmp_path / "run")


@pytest.mark.parametrize("release", RELEASES)
def test_a_stored_run_opens_whole(tmp_path, release):
    folder = shutil.copytree(release / "run", tmp_path / "run")
    stored = json.loads((folder / "report.json").read_text())
    assert len(list(journal.Reader(folder / "journal.jsonl").read())) == (folder / "journal.jsonl").read_text().count(
        "\n"
    )
    report_again(folder)
    renewed = json.loads((folder / "report.json").read_text())
    assert stored.keys() <= renewed.keys()
    for field in ("verdict", "ending", "exit_code", "epochs", "peak_bytes", "mlflow_run_id"):
        assert renewed[field] == stored[field]
    for field in ("locations", "per"):
        assert renewed["findings"][0][field] == stored["findings"][0][field]


def test_a_journal_cut_at_any_byte_gives_its_whole_records(tmp_path):
    content = b"".join((STORED / "journal.jsonl").read_bytes().splitlines(keepends=True)[:12])
    for length in range(len(content)):
        (tmp_path / "cut").write_bytes(content[:length])
        assert len(list(journal.Reader(tmp_path / "cut").read())) == content[:length].count(b"\n")


def test_a_journal_cut_after_any_record_has_a_report(folder):
    lines = (STORED / "journal.jsonl").read_bytes().splitlines(keepends=True)
    end = next(index for index, line in enumerate(lines) if line.startswith(b'{"type":"end"'))
    for count in range(1, end, 3):
        (folder / "journal.jsonl").write_bytes(b"".join(lines[:count]) + lines[count][:9])
        assert report_again(folder)[0].ending == "interrupted"


def test_a_journal_saved_on_windows_reads_the_same(folder):
    (folder / "journal.jsonl").write_bytes(
        b"\xef\xbb\xbf" + (STORED / "journal.jsonl").read_bytes().replace(b"\n", b"\r\n")
    )
    assert load_run(folder).epochs == load_run(STORED).epochs > 0


@pytest.mark.parametrize("name", ["journal.jsonl", "report.json"])
def test_a_newer_format_is_refused_and_left_alone(folder, name):
    (folder / name).write_text('{"format": 2}\n')
    with pytest.raises(UsageError, match="format 2, from a newer fitguard"):
        report_again(folder)
    assert (folder / name).read_text() == '{"format": 2}\n'


@pytest.mark.parametrize(
    ("size", "message"), [(journal.LARGEST_JOURNAL + 1, "larger than"), (2**24, "has a line over")]
)
def test_a_journal_past_a_limit_is_refused(folder, size, message):
    with open(folder / "journal.jsonl", "ab") as sparse:
        sparse.truncate(size)
    with pytest.raises(UsageError, match=message):
        load_run(folder)


@pytest.mark.parametrize("content", [b"", b"\xff\xfe", b"[" * 100_000, b'{"format": 1}\n'])
def test_what_is_no_journal_is_refused(folder, content):
    (folder / "journal.jsonl").write_bytes(content)
    with pytest.raises(UsageError, match="does not begin with"):
        load_run(folder)
