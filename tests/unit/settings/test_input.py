import pytest
from hypothesis import given
from hypothesis import strategies as st

from fitguard.errors import UsageError
from fitguard.redaction import redact, redact_command
from fitguard.settings.options import parse_settings
from fitguard.sizes import GIB, KIB, MIB, format_size, parse_size


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("256KiB", 256 * KIB),
        (" 256 kib\r\n", 256 * KIB),
        ("512m", 512 * MIB),
        ("2G", 2 * GIB),
        ("1.5Gi", 3 * GIB // 2),
        ("2\N{NO-BREAK SPACE}GB", 2 * 10**9),
        ("10kb", 10_000),
        ("1e3", 1000),
        ("0", 0),
        (4096, 4096),
    ],
)
def test_sizes_as_people_type_them(text, size):
    assert parse_size(text, "size") == size


@pytest.mark.parametrize("text", ["lots", "-1M", "1,5G", "1 banana", "1 mbit", "MiB", "nan", "9" * 5000])
def test_what_is_not_a_size_is_refused_by_name(text):
    with pytest.raises(UsageError, match=r"tolerance: .* is not a size"):
        parse_size(text, "tolerance")


@given(st.integers(0, 2**48))
def test_a_printed_size_reads_back(size):
    assert parse_size(format_size(size), "size") == pytest.approx(size, rel=0.006)


def test_policy_ignores_case_and_spaces():
    assert parse_settings(on_leak=" Stop ").on_leak == "stop"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("http://ann:hunter2@localhost:5000/x", "http://localhost:5000/x"),
        ("postgresql://ann:p@ss@localhost/db", "postgresql://localhost/db"),
        ("postgresql://ann:p/ss@localhost/db", "postgresql://localhost/db"),
        ("mysql://localhost/db?password=hunter2&ssl=1", "mysql://localhost/db?password=***&ssl=1"),
        ("http://localhost:5000/a@b", "http://localhost:5000/a@b"),
        ("caf\udce9", "caf\N{REPLACEMENT CHARACTER}"),
    ],
)
def test_credentials_are_stripped(text, expected):
    assert redact(text) == expected


def test_secret_arguments_are_hidden():
    words = ["t.py", "--hf-token", "abc", "--api_key=abc", "--max-tokens", "5"]
    assert redact_command(words) == ["t.py", "--hf-token", "***", "--api_key=***", "--max-tokens", "5"]


@pytest.mark.parametrize(
    "words",
    [
        ["--opts", "RATE", "0.1", "DB.PASSWORD", "hunter2"],
        ["-p", "api_key", "hunter2"],
        ["-p", "token", "hunter2"],
        ["sh", "-c", "papermill a.ipynb b.ipynb -p api_key hunter2"],
        ["--webhook-url", "https://chat.example.com/hunter2"],
        ["--notify", "https://chat.example.com/api/webhooks/12/hunter2"],
        ["https://chat.example.com/bot123456789:AAHhunter2abcdefghijklmnopqrstuvwxyz/send"],
    ],
)
def test_a_secret_in_two_words_or_in_an_address_is_hidden_and_the_rest_is_not(words):
    redacted = " ".join(redact_command(["token.py", "first", *words, "last"]))
    assert "hunter2" not in redacted and "first" in redacted and "last" in redacted
