"""Scripts and notebooks as one piece of Python each, and the way back to the file's own bytes."""

import ast
import io
import json
import re
import tokenize
import warnings
from bisect import bisect_right
from itertools import accumulate
from pathlib import Path
from typing import Any

from fitguard.sizes import MIB, format_size

LARGEST_CODE = 8 * MIB
LARGEST_NOTEBOOK = 128 * MIB
DEEPEST = 100
MOST_TERMS = 1000
_TOO_DEEP = f"The code is nested more than {DEEPEST} levels deep. Simplify it, or leave the file out."
_TOO_LONG = f"An expression has more than {MOST_TERMS:,} terms. Split it, or leave the file out."
# Codecs such as hex, punycode and unicode_escape are not made for source files, and change this or refuse it.
_ASCII_SAMPLE = b"xn--a.\\x41 +-\n"
_CELL_BREAK = "# fitguard: next cell\n"
_MAGIC = "pass  # fitguard: magic "
_MAGIC_LINE = re.compile(r"^([ \t]*)((?:[\w, ]+=\s*)?(?:%{1,2}[A-Za-z]|![^=])[^\n]*|\??[\w.]+\?{1,2})$", re.MULTILINE)


class UnreadableError(Exception):
    """A file that cannot be checked, and the place that shows it."""

    def __init__(self, message: str, line: int = 1, column: int = 1) -> None:
        super().__init__(message)
        self.line = line
        self.column = column


class ScriptFile:
    """A script's bytes, and its code in the encoding that it declares."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self._encoding, _ = tokenize.detect_encoding(io.BytesIO(content).readline)
        if _ASCII_SAMPLE.decode(self._encoding) != _ASCII_SAMPLE.decode():
            raise UnicodeError
        self.code = content.decode(self._encoding)

    def place(self, line: int) -> tuple[int | None, int]:
        """The cell, if any, and the line in it."""
        return None, line

    def with_code(self, code: str) -> bytes:
        return code.encode(self._encoding)


class Notebook(ScriptFile):
    """A notebook's code cells joined, so that a name in one resolves to an import in another."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self._text = content.decode("utf-8")
        cells = json.loads(content)["cells"]
        self._cells = [(n, cell["source"]) for n, cell in enumerate(cells, 1) if cell["cell_type"] == "code"]
        self._parts = [_as_python("".join(source)) + "\n" for _, source in self._cells]
        self._starts = list(accumulate((part.count("\n") + 1 for part in self._parts), initial=1))
        self.code = _CELL_BREAK.join(self._parts)

    def place(self, line: int) -> tuple[int | None, int]:
        index = min(bisect_right(self._starts, line), len(self._cells)) - 1
        return self._cells[index][0], line - self._starts[index] + 1

    def with_code(self, code: str) -> bytes:
        """Replaces the text of the changed cells' sources, and no other byte."""
        text = self._text
        position = 0
        for (_, source), old, new in zip(self._cells, self._parts, code.split(_CELL_BREAK), strict=True):
            start, end = _find_source(text, source, position)
            replacement = _like(text[start:end], new[:-1].replace(_MAGIC, "")) if new != old else text[start:end]
            text = text[:start] + replacement + text[end:]
            position = start + len(replacement)
        return text.encode()


def open_document(path: Path) -> ScriptFile:
    is_notebook = path.suffix.lower() == ".ipynb"
    limit = LARGEST_NOTEBOOK if is_notebook else LARGEST_CODE
    try:
        if path.stat().st_size > limit:
            raise UnreadableError(f"The file is larger than {format_size(limit)}. Split it, or leave it out.")
        return (Notebook if is_notebook else ScriptFile)(path.read_bytes())
    except OSError as error:
        raise UnreadableError(f"Cannot read the file: {error.strerror}.") from None
    except json.JSONDecodeError as error:
        raise UnreadableError(f"The notebook is not valid JSON: {error.msg}.", error.lineno, error.colno) from None
    except (KeyError, TypeError, RecursionError):
        raise UnreadableError("The file is not a notebook of format 4. Open and save it in Jupyter.") from None
    except (SyntaxError, ValueError, LookupError):
        raise UnreadableError(
            "The file is not text in the encoding that it declares, or in UTF-8. Save it as UTF-8."
        ) from None


def check_syntax(code: str) -> None:
    """Refuses bad or huge code with Python's parser, which tells the position. libcst's may crash on it."""
    if len(code) > LARGEST_CODE:
        raise UnreadableError(f"The code is longer than {format_size(LARGEST_CODE)}. Split it, or leave it out.")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(code)
    except SyntaxError as error:
        raise UnreadableError(f"Syntax error: {error.msg}.", error.lineno or 1, error.offset or 1) from None
    except ValueError as error:
        raise UnreadableError(f"Syntax error: {error}.") from None
    except (RecursionError, MemoryError):
        raise UnreadableError(_TOO_DEEP) from None
    _check_depth(tree)
    _check_joined_strings(code)


def _check_depth(tree: ast.AST) -> None:
    """Refuses deep nesting and long chains: Python keeps `a and b and c` flat, but libcst nests it."""
    waiting = [(tree, 0, 0, 1)]
    while waiting:
        node, depth, terms, line = waiting.pop()
        line = getattr(node, "lineno", line)
        terms += _terms_of(node)
        if depth >= DEEPEST or terms > MOST_TERMS:
            raise UnreadableError(_TOO_DEEP if depth >= DEEPEST else _TOO_LONG, line)
        waiting += [(child, depth + 1, terms, line) for child in ast.iter_child_nodes(node)]


def _terms_of(node: ast.AST) -> int:
    if isinstance(node, (ast.alias, ast.ImportFrom)):
        return (node.name if isinstance(node, ast.alias) else node.module or "").count(".")
    if isinstance(node, (ast.BoolOp, ast.JoinedStr)):
        return len(node.values)
    return sum(len(getattr(node, field, ())) for field in ("comparators", "generators", "ifs", "patterns", "targets"))


def _check_joined_strings(code: str) -> None:
    """Refuses long rows of adjacent strings: they are one constant to Python, but a level each to libcst."""
    # One count for each open bracket, since from Python 3.12 an f-string's braces and code are tokens too.
    counts = [0]
    try:
        for token in tokenize.generate_tokens(io.StringIO(code, newline=None).readline):
            kind = tokenize.tok_name[token.type]
            if kind in ("STRING", "FSTRING_START"):
                counts[-1] += 1
            elif kind == "OP" and token.string in "([{":
                counts.append(0)
            elif kind == "OP" and token.string in ")]}":
                counts.pop()
            elif kind in ("OP", "NAME", "NEWLINE"):
                counts[-1] = 0
            if counts[-1] > MOST_TERMS:
                raise UnreadableError(_TOO_LONG, token.start[0])
    except (SyntaxError, tokenize.TokenError) as error:
        raise UnreadableError(f"Syntax error: {error.args[0]}.") from None


def _as_python(source: str) -> str:
    """Turns lines that only IPython understands into comments, behind a `pass` that keeps their block valid."""
    if source.startswith("%%") and not source.startswith(("%%time", "%%capture")):
        return "".join(_MAGIC + line for line in source.splitlines(keepends=True))
    try:
        check_syntax(source)
    except UnreadableError:
        return _MAGIC_LINE.sub(rf"\1{_MAGIC}\2", source)
    return source


def _find_source(text: str, source: Any, position: int) -> tuple[int, int]:
    for key in re.compile(r'(?<!\\)"source"\s*:\s*').finditer(text, position):
        value, end = json.JSONDecoder().raw_decode(text, key.end())
        if value == source:
            return key.end(), end
    raise UnreadableError("The notebook's cells cannot be found again. Open and save it in Jupyter.")


def _like(old: str, source: str) -> str:
    """`source` as JSON, laid out as `old` was."""
    if not old.startswith("["):
        return json.dumps(source, ensure_ascii=False)
    opening = old[1 : old.index('"')]
    closing = old[old.rindex('"') + 1 :]
    lines = (json.dumps(line, ensure_ascii=False) for line in source.splitlines(keepends=True))
    return f"[{opening}{(',' + (opening or ' ')).join(lines)}{closing}"
