"""report.md, and the descriptions of MLflow runs."""

import re
import shlex
from collections.abc import Mapping, Sequence
from itertools import accumulate
from urllib.parse import quote

from fitguard.analysis.job import JobVerdict, MemberState
from fitguard.reports import sentences
from fitguard.reports.report import Report
from fitguard.reports.sections import Topic, lines_of

_LONGEST_TAG = 4500


def render_markdown(report: Report) -> str:
    headline, *told = lines_of(report, *Topic)
    lines = [f"# {plain(headline)}", "", plain(shlex.join(report.command)), ""]
    link = f" · [MLflow]({quote(report.mlflow_url, safe=':/#%?=')})" if report.mlflow_url else ""
    lines += [plain(sentences.origin(report)) + link, ""]
    lines += [f"- {plain(line)}" for line in told]
    for leak in report.leaks:
        if leak.change and leak.locations:
            # Indented, since the user's lines could end a fenced block.
            lines += ["", f"The change to {plain(leak.locations[0].file)}:", ""]
            lines += [f"    {part}" for line in leak.change for part in line.splitlines()]
    return "\n".join(lines) + "\n"


def description(report: Report) -> str:
    """Two lines: what was found and where, and how the run ended."""
    return f"{plain(sentences.finding_sentence(report))}  \n{plain(sentences.outcome_line(report))}"


def job_description(job: JobVerdict, finishers: Sequence[str], states: Mapping[str, MemberState]) -> str:
    """A line for each member, the worst first."""
    names = sorted({*finishers, *states}, key=lambda name: (name != job.worst, name))
    lines = [f"- {plain(sentences.member_line(name, states.get(name)))}" for name in names]
    return "\n".join(line for line, end in zip(lines, accumulate(map(len, lines)), strict=True) if end < _LONGEST_TAG)


def plain(text: str) -> str:
    """Returns the text on one line, with Markdown's marks escaped."""
    return re.sub(r"([\\`*_\[\]<>&~|#$])", r"\\\1", " ".join(text.split()))
