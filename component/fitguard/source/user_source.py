"""The user's source as a running process has it: its statements, its calls and its comments."""

import ast
import linecache
from functools import lru_cache

from fitguard.journal.observations import Location, Statement
from fitguard.redaction import redact_source
from fitguard.settings.acceptance import ACCEPT_COMMENT
from fitguard.source.parsed import Source, last_name
from fitguard.source.user_code import cell_name, opened_as, printable
from fitguard.source.uses import Project

_MOST_FILES = 200
_MOST_PARSED = 30
_CONTEXT_LINES = 3
# A secret's name, or the start of its string, may lie above the lines that are shown.
_MASKING_LINES = 2000
_LONGEST_LINE = 200

parsed = lru_cache(maxsize=_MOST_PARSED)(Source)


class UserSource:
    def __init__(self, files: list[str]) -> None:
        self._texts = {file: "".join(linecache.getlines(file)) for file in files[:_MOST_FILES]}
        self.project = Project(self._texts, {file for file in self._texts if cell_name(file)}, parsed)

    def mentions(self, name: str) -> bool:
        return any(name in text for text in self._texts.values())

    def calls(self, name: str) -> list[tuple[Source, ast.Call]]:
        """The calls of a function or method of that name."""
        sources = self.project.sources_with(name)
        return [(source, call) for source in sources for call in source.calls if last_name(call.func) == name]

    def lines_that_call(self, *names: str) -> list[Location]:
        found = [call for name in names for call in self.calls(name)]
        return [location_of(*call) for call in sorted(found, key=lambda call: not repeats(*call))][:3]

    def accepted(self) -> dict[str, list[tuple[int, int]]]:
        """By file, the lines of each statement that has the comment."""
        found = {}
        for file, text in self._texts.items():
            lines = {number for number, line in enumerate(text.split("\n"), 1) if ACCEPT_COMMENT.search(line)}
            if lines:
                found[printable(file)] = _statements_on(parsed(file, text), lines)
        return found


def location_of(source: Source, node: ast.expr) -> Location:
    return Location(file=printable(source.file), line=node.lineno)


def repeats(source: Source, node: ast.AST) -> bool:
    """Whether a node may run more than once."""
    around = (ast.For, ast.While, ast.FunctionDef, ast.Lambda, ast.ListComp)
    return any(isinstance(outer, around) for outer in source.ancestors(node))


def statement_at(source: Source, node: ast.expr) -> Statement:
    place = Location(file=printable(source.file), line=source.statement_of(node).lineno)
    return Statement(location=place, text=lines_around(place).get(place.line, ""))


def lines_around(place: Location) -> dict[int, str]:
    """For the journal, with their secrets masked: the files may be gone when the report is written."""
    lines = linecache.getlines(opened_as(place.file))
    first = max(0, place.line - 1 - _MASKING_LINES)
    masked = redact_source([text.rstrip() for text in lines[first : place.line + _CONTEXT_LINES]])
    numbered = enumerate(masked, first + 1)
    return {number: text[:_LONGEST_LINE] for number, text in numbered if number >= place.line - _CONTEXT_LINES}


def _statements_on(source: Source, lines: set[int]) -> list[tuple[int, int]]:
    spans = [(node.lineno, node.end_lineno or node.lineno) for node in source.statements if not hasattr(node, "body")]
    return [next((span for span in spans if span[0] <= line <= span[1]), (line, line)) for line in sorted(lines)]
