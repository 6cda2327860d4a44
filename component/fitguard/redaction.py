"""Keeps credentials out of everything that is printed, stored or uploaded.

A secret is known by the name that it is given to, or by its shape. This runs inside the training process, so it
imports nothing heavy, and no pattern may take more than linear time.
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence

_MASK = "***"
_FILE_SUFFIXES = (".py", ".sh", ".ipynb", ".json", ".yaml", ".yml", ".toml", ".txt")
_Span = tuple[int, int]

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_ALWAYS_SECRET = re.compile(
    r"pass(?:word|wd|phrase|code)|secret(?!ar)|credential|authori[sz]ation|connectionstring"
    r"|(?:api|access|account|auth|private|license|signing)key|(?:api|access|auth|refresh)token(?!i)"
)
# These name a secret only as a name's last word, and not after one of the words that follow.
_OFTEN_SECRET = re.compile(r"\w*(?:token|pwd)|key|auth|bearer|cookie|creds?|jwt|pass|pat|pw|sas|sig|signature|webhook")
_HARMLESS_BEFORE = re.compile(
    r"sort|cache|group|primary|foreign|partition|index|dict|lookup|row|col|column|feature|label|target|input|output"
    r"|image|text|metric|monitor|loss|layer|rng|prng|random|public|pad|padding|[be]os|unk|oov|cls|sep|mask|start|end"
    r"|stop|next|last|first|max|min|num|per|forward|backward|single|second|no|use|is|has"
)
_SAYS_WHICH = re.compile(r"prod|production|dev|staging|test|old|new|default|value|str|string|b|base|hex|v|header")
_ABOUT_A_SECRET = re.compile(r"file|path|dir|name|env|var|len|length|count|size|type|url|stdin")

_SHAPE = re.compile(
    r"(?<![\w-])(?:"
    r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}"  # AWS
    r"|(?:gh[pousr]_|hf_|api_org_|npm_|gsk_|r8_|dop_v1_|[sr]k_(?:live|test)_)[A-Za-z0-9]{16,}"
    r"|(?:github_pat_|glpat-|gldt-|glrt-|pypi-AgE|dckr_pat_|wandb_v1_|GOCSPX-|AIza|ya29\.|hvs\.)[\w-]{20,}"
    r"|sk-(?:(?:proj|ant|svcacct|admin|or)-[\w-]{16,}|[A-Za-z0-9]{20}[\w-]*)"  # OpenAI, Anthropic
    r"|(?:xox[a-z]|xapp)-[\w-]{10,}"  # Slack
    r"|dapi[0-9a-f]{32}"  # Databricks
    r"|SG\.[\w-]{20,}\.[\w-]{20,}"  # SendGrid
    r"|eyJ[\w-]{8,}\.[\w-]{2,}\.[\w-]*"  # JWT
    r")"
    r"|(?<=/bot)\d{6,12}:[\w-]{20,}|(?<![\w:-])\d{8,12}:AA[\w-]{30,}"  # Telegram
    r"|(?:(?<=hooks\.slack\.com/services/)|(?<=hooks\.slack\.com/triggers/))[\w/-]+"
    r"|(?<=\b[Bb]earer )(?!token\b)[\w.~+/=-]{6,}"
    r"|(?<=\bBasic )(?![A-Z]?[a-z]+\b)[A-Za-z0-9+/]{12,}=*"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----(?s:.*?)(?:-----END [A-Z ]{0,40}-----|\Z)"
)
# The rest of a webhook's address is all that it takes to post there.
_WEBHOOK = re.compile(r"(?i)(https?://[^\s\"'/]{1,253}(?:/[^\s\"'/]{0,60}){0,4}?/(?:web)?hook(?:s|b2)?/)[^\s\"']+")
# A line of a PEM block, whose first line may be out of sight, or an AWS secret key.
_BASE64 = re.compile(r"(?<![\w+/.-])(?:[A-Za-z0-9+/]{64}|[A-Za-z0-9+/]{40})(?![\w+/.-])")
_FEWEST_CAPITALS = 10
# Greedy up to the last "@": people leave that character unescaped in passwords.
_USER_INFO = re.compile(r"(?<=://)[^\s/]*@|(?<=://)[^\s/:@]*:(?!\d+/)(?:(?!://)[^\s@])*@")
_USER_OPTION = re.compile(r"(?<![\w-])((?:-u|--user)[ =][\"']?[^\s:]{1,100}:)[^\s\"']+")

# A string that is not closed ends with its line, or with the text.
_STRING = (
    r"[rRbBuUfF]{0,2}(?P<quote>\"\"\"|'''|[\"'])"
    r"(?P<text>(?:(?<=\"\"\")|(?<='''))(?:\\(?s:.)|(?!(?P=quote))(?s:.))*|(?:\\(?s:.)|(?!(?P=quote)).)*)(?P=quote)?"
)
_CODE_TOKEN = re.compile(rf"{_STRING}|#(?P<comment>.*)|(?P<name>\w+)|\\\n|[][(){{}},;\n]")
_QUOTED = re.compile(_STRING)
_NAME = re.compile(r"[\w-]+")
_ANNOTATION = r":[ \t]{0,9}[\w.]{1,40}(?:\[[^=\n]{1,60}\]| ?\| ?\w{1,20})?[ \t]{1,9}=|:[ \t]{0,9}str="
_GIVES = re.compile(rf"(?:[\"']\s*\])?[ \t]*(?:{_ANNOTATION}|[:+]?=(?!=)|:(?=[ \t]*[\"']))|[\"']\s*:\s*")
_UNPACKS = re.compile(r"(?:, ?[\w.]{1,40}){0,5} = ")
_COMPARES_OR_CALLS = re.compile(r"[ \t]*[=!]=|(?=\()")
_NEXT_ARGUMENT = re.compile(r"[\"']\s*,\s*")
_DEFAULT = re.compile(r"(?:default|default_value|value|const|fallback)[ \t]*=")
_LONGEST_ARGUMENTS = 500
_LOOKS_UP = re.compile(r"(?:[\w\])]\[|\b(?:getenv|get|pop)\()\s*\Z")
_SETS = re.compile(r"[ \t]{0,9}=[ \t]{0,9}|:[ \t]{0,9}")
_BARE_VALUE = re.compile(r"(?![=:]|[(\[]?[rbf]?[\"']|[(\[\\]\n|\\[\"'])(?:[^\s&;\"']|[&;](?![\w -]{1,40}=|[\s&]|$))+")
_ESCAPED_VALUE = re.compile(r"(?:\\[\"'])?[ \t]*[=:][ \t]*\\[\"']([^\\\n]*)")
_REST_OF_HEADER = re.compile(r"[^\n\"']+")
_OPTION_GAP = re.compile(r"[ \t]+(?![ \t-])")
# As in `-p api_key VALUE`, or `--opts RATE 0.1 DB.PASSWORD VALUE`.
_OPTION_BEFORE = re.compile(r"(?<![^ \t\"'])--?[a-z][\w-]*[ \t][^\n]*\Z")
_LONGEST_OPTIONS = 200
_TYPED = re.compile(_ANNOTATION)
_LOOKS_LIKE_CODE = re.compile(r"[\w.]+[(\[]")
_FIRST_TRIPLE_QUOTE = re.compile(r"\"\"\"|'''")


def redact(text: str) -> str:
    """`text` without the user and password of any URI, and with *** for each secret."""
    return _mask_text(_mask_shapes(_readable(text)))


def redact_command(words: Sequence[str]) -> list[str]:
    """A command line, redacted, with *** for the word after a name such as `--token` or `DB.PASSWORD`."""
    redacted: list[str] = []
    for before, word in zip(["", *words], words, strict=False):
        name, equals, _ = word.partition("=")
        follows_name = _is_secret_name(before) and not before.endswith(_FILE_SUFFIXES) and redacted[-1] != _MASK
        if follows_name and not word.startswith("--"):
            redacted.append(_MASK)
        elif equals and _is_secret_name(name):
            redacted.append(f"{redact(name)}={_MASK}")
        elif before in ("-u", "--user"):
            redacted.append(redact(f"-u {word}").removeprefix("-u "))
        else:
            redacted.append(redact(word))
    return redacted


def redact_source(lines: Sequence[str]) -> list[str]:
    """Consecutive lines of Python, as many as were given and without line ends, with *** for each secret.

    Only literals and comments change. Give a file from its first line where possible, and cut long lines afterwards.
    """
    if not lines:
        return []
    source = _mask_shapes(_readable("\n".join(line.rstrip("\r\n").replace("\n", " ") for line in lines)))
    start = _end_of_open_string(source)
    code = _CODE_TOKEN.sub(_mask_inside_token, source[start:])
    code = _masked(code, _literals_of_secrets(code, _names_in_code(code)))
    return (_mask_text(source[:start]) + code).split("\n")


def _readable(text: str) -> str:
    return os.fsencode(text).decode(errors="replace")


def _is_secret_name(name: str) -> bool:
    if not _NAME.fullmatch(name.replace(".", "_").replace(" ", "_", 1).lstrip("+")):
        return False
    words = [word.lower() for word in _WORD.findall(name)]
    if words[-1:] in (["url"], ["uri"], ["address"]) and "".join(words[:-1]).endswith(("webhook", "slackhook")):
        return True
    if not words or _ABOUT_A_SECRET.fullmatch(words[-1]) or words[0] in ("no", "use", "is", "has"):
        return False
    if _ALWAYS_SECRET.search("".join(words)):
        return True
    while len(words) > 1 and _SAYS_WHICH.fullmatch(words[-1]):
        words.pop()
    harmless = len(words) > 1 and _HARMLESS_BEFORE.fullmatch(words[-2])
    return bool(_OFTEN_SECRET.fullmatch(words[-1])) and not harmless


def _masked(text: str, spans: Iterable[_Span]) -> str:
    """`text` with *** for each line of each span."""
    parts = []
    position = 0
    for start, end in sorted(spans):
        if end > position:
            hidden = text[max(start, position) : end].split("\n")
            parts += [text[position:start], "\n".join(_MASK if line.strip() else line for line in hidden)]
            position = end
    return "".join(parts) + text[position:]


def _mask_shapes(text: str) -> str:
    text = _USER_OPTION.sub(rf"\1{_MASK}", _USER_INFO.sub("", text))
    text = _WEBHOOK.sub(rf"\1{_MASK}", text)
    text = _masked(text, (match.span() for match in _SHAPE.finditer(text)))
    # Paths and checksums have the same alphabet, but not so many letters of both cases.
    random = (
        match.span()
        for match in _BASE64.finditer(text)
        if min(sum(map(str.isupper, match[0])), sum(map(str.islower, match[0]))) >= _FEWEST_CAPITALS
    )
    return _masked(text, random)


def _mask_text(text: str) -> str:
    names = [match.span() for match in _NAME.finditer(text) if _is_secret_name(match[0])]
    return _masked(text, [*_literals_of_secrets(text, names), *_unquoted_values(text, names)])


def _unquoted_values(text: str, names: Iterable[_Span]) -> Iterator[_Span]:
    """The values in `name=value`, `Name: value` and `--name value`."""
    position = 0
    for start, end in names:
        if start < position or _TYPED.match(text, end):
            continue
        escaped = _ESCAPED_VALUE.match(text, end)
        if escaped:
            position = escaped.end()
            yield escaped.span(1)
            continue
        name = text[start:end].lower()
        in_command = name.startswith("-") or _OPTION_BEFORE.search(text, max(0, start - _LONGEST_OPTIONS), start)
        gap = _SETS.match(text, end) or (in_command and _OPTION_GAP.match(text, end))
        if not gap:
            continue
        is_argument = text.endswith((", ", "("), 0, start)
        if name == "key" and (gap[0] != "=" or is_argument):
            continue
        if gap[0] == " = " and _LOOKS_LIKE_CODE.match(text, gap.end()):
            continue
        pattern = _REST_OF_HEADER if name.endswith(("authorization", "cookie")) else _BARE_VALUE
        value = pattern.match(text, gap.end()) or _QUOTED.match(text, gap.end())
        if value:
            position = value.end()
            yield value.span("text" if value.re is _QUOTED else 0)


def _end_of_open_string(source: str) -> int:
    """Where the code starts, if the lines seem to start inside a triple-quoted string. Else 0."""
    first = _FIRST_TRIPLE_QUOTE.search(source)
    if not first or source.count(first[0]) % 2 == 0:
        return 0
    before = source[: first.start()].rstrip("rRbBfF").rstrip()
    closes = source[first.end() : first.end() + 1] in ("", "\n", ")", ",", ".")
    return first.end() if closes and not before.endswith(("=", "(", ",", ":")) else 0


def _mask_inside_token(token: re.Match[str]) -> str:
    group = "text" if token["quote"] else "comment"
    if not token[group]:
        return token[0]
    start = token.start(group) - token.start()
    return token[0][:start] + _mask_text(token[group]) + token[0][start + len(token[group]) :]


def _names_in_code(code: str) -> Iterator[_Span]:
    """The identifiers and the whole strings that name a secret."""
    for token in _CODE_TOKEN.finditer(code):
        group = "text" if token["quote"] else "name"
        if token[group] and _is_secret_name(token[group]):
            yield token.span(group)


def _literals_of_secrets(code: str, names: Iterable[_Span]) -> Iterator[_Span]:
    """The literals in whatever is assigned to these names, compared with them, or their default."""
    position = 0
    for start, end in names:
        if start < position:
            continue
        is_everyday_word = code[start:end] in ("key", "token")
        lead = _GIVES.match(code, end) or (not is_everyday_word and _COMPARES_OR_CALLS.match(code, end))
        comma = _NEXT_ARGUMENT.match(code, end)
        unpacks = _UNPACKS.match(code, end)
        if unpacks and ("," in unpacks[0] or code.endswith(", ", 0, start)):
            tokens = _expression(code, unpacks.end(), ends=";\n")
        elif lead:
            tokens = _expression(code, lead.end())
        elif comma and (not is_everyday_word or code.endswith("(", 0, start - 1)):
            tokens = _default(code, comma.end())
        else:
            continue
        for token in tokens:
            position = token.end()
            is_template = is_everyday_word and token[0].startswith("f") and "{" in token[0]
            if token["quote"]:
                if not is_template and not _LOOKS_UP.search(code, max(0, token.start() - 40), token.start()):
                    yield token.span("text")
            elif token[0].isdigit() and len(token[0]) > 3 and not is_everyday_word:
                yield token.span()


def _expression(code: str, start: int, ends: str = ",;\n") -> list[re.Match[str]]:
    """The tokens from `start` to one of `ends` outside brackets, or to the closing bracket around them."""
    tokens: list[re.Match[str]] = []
    depth = 0
    for token in _CODE_TOKEN.finditer(code, start):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if depth < 0 or (depth == 0 and token[0] in ends and (tokens or token[0] != "\n")):
            break
        tokens.append(token)
    return tokens


def _default(code: str, start: int) -> list[re.Match[str]]:
    """The tokens of the value among the arguments after a name, as in `getenv` and `add_argument`."""
    following = _QUOTED.match(code, start)
    if following and not following["text"].startswith("-"):
        return _expression(code, start, ends=",")
    for token in _expression(code[start : start + _LONGEST_ARGUMENTS], 0, ends=""):
        default = _DEFAULT.match(code, start + token.start())
        if default:
            return _expression(code, default.end(), ends=",")
    return []
