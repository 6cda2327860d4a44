import pytest
from hypothesis import given
from hypothesis import strategies as st

from fitguard.redaction import redact, redact_command, redact_source
from fitguard.tracking.destination import choose_destination

# Each has a secret where it has a §.
CODE = [
    'password = "§"',
    "SECRET_KEY='§'",
    'api_key: str = "§"',
    'def f(hfToken: Optional[str] = "§", epochs=12):',
    'self.db_pass = b"§"',
    'headers = {"Authorization": "§", "Accept": "json"}',
    "headers['X-Api-Key'] = '§'",
    'os.environ["X_TOKEN"] = "§"',
    'os.getenv("KEY", "§")',
    'token = os.environ.get("HF_TOKEN", "§")',
    'WANDB_KEY_PROD = os.getenv("W") or "§"',
    'parser.add_argument("--token", "-t", type=str, default="§", help="who")',
    'run(["tool", "--password", "§"])',
    'user, password = "§", "§"',
    'token, user = "§", "§"',
    'wandb.login(key="§")',
    'get(url, auth=("§", "§"))',
    'if password == "§":',
    '# password = "§"',
    "os.system('tool --api-key \"§\" --epochs 12')",
]
SOURCE = [
    'form = {"Client Secret": "§"}',
    'API_KEY = (\n    "§"\n    "§"\n)\nname = "kept"',
    'password = \\\n    "§"',
    'private_key = """\n§\n§\n"""\nname = "kept"',
    'settings = {\n    "client_secret":\n        "§",\n    "name": "kept",\n}',
    'parser.add_argument(\n    "--token",\n    default="§",\n)',
]


@pytest.mark.parametrize("secret", ["hunter2", "two words; a, b&c=d"])
@pytest.mark.parametrize("code", CODE + SOURCE)
def test_a_literal_is_masked_by_its_name(code, secret):
    expected = code.replace("§", "***")
    assert redact_source(code.replace("§", secret).split("\n")) == expected.split("\n")
    assert redact(code.replace("§", secret)) == expected


@pytest.mark.parametrize(
    "text",
    [
        "tool --api-key § --epochs 12",
        "export AWS_SECRET_ACCESS_KEY=§ && train",
        "Server=db;Pwd=§;Database=runs",
        "s3://b/k?X-Amz-Signature=§&part=1",
        "Authorization: §",
        "db.password: §",
        "aws_secret_access_key = §",
        "curl -u ann:§ localhost",
    ],
)
def test_an_unquoted_value_is_masked_in_text_strings_and_comments(text):
    for frame in ("{}", 'x = "{}"', "x = 1  # {}", 'x = """\n{}\n"""', '{}\n"""\nx = 1'):
        given_text = frame.format(text.replace("§", "hun;ter2"))
        redacted = redact(given_text) if frame == "{}" else "\n".join(redact_source(given_text.split("\n")))
        assert redacted == frame.format(text.replace("§", "***"))


@pytest.mark.parametrize(
    "secret",
    [
        *(start + "aB3" * 12 for start in ("ghp_", "github_pat_", "hf_", "sk-", "sk-proj-", "xoxb-", "AIza", "glpat-")),
        "AKIA" + "A2" * 8,
        ".".join(["eyJ" + "aB3" * 5] * 3),
        "aB3/" * 16,
        "-----BEGIN RSA PRIVATE KEY-----\\nabc\\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_a_secret_is_masked_by_its_shape(secret):
    assert redact(f"got {secret} back") == "got *** back"
    assert redact_source([f'f("{secret}")']) == ['f("***")']


@pytest.mark.parametrize(
    "text",
    [
        "train.py --epochs 12 --max-tokens 5 --tokenizer bert --sort-key loss --password-file p.txt",
        'tokenizer = load("bert", pad_token="<pad>", key_dim=64)',
        'sort_key = "loss"',
        "cache[key] = x",
        'cache[key] = np.ones(4096, "uint8")',
        'sorted(rows, key=lambda row: row["loss"])',
        'if key == "loss":',
        'key = f"layer{n}"',
        'token = os.environ["HF_TOKEN"]',
        'for option in ("--api-key", "--password"):',
        'parser.add_argument("--token", help="who you are")',
        "/data/sk-learn-runs-of-the-second-week/" + "3fa9" * 10,
    ],
)
def test_what_is_harmless_stays(text):
    assert redact(text) == text
    assert redact_source([text]) == [text]


def test_an_argument_is_masked_whole():
    words = ["--Secret_Key", "-a b", "--db-password=x;y z", "db.token=a&b=c", "--use-auth", "--epochs", "12"]
    expected = ["--Secret_Key", "***", "--db-password=***", "db.token=***", "--use-auth", "--epochs", "12"]
    assert redact_command(words) == expected


@given(st.lists(st.lists(st.sampled_from([*"\"'=:,([)]#\\ \r", '"""', "token", "--pwd", "a://b:c@"])).map("".join)))
def test_the_number_of_lines_is_kept(lines):
    assert len(redact_source(lines)) == len(lines)


def test_a_tag_named_like_a_secret_is_masked():
    tags = choose_destination("http://localhost:1", tags={"api_key": "hunter2", "team": "vision"}).tags
    assert tags == {"api_key": "***", "team": "vision"}
