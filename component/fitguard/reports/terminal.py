"""What fitguard prints. All of it goes to stderr, and is coloured only on a terminal."""

import io
import os
import shlex
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from fitguard.analysis.job import MemberState
from fitguard.analysis.run import Run
from fitguard.journal.enums import Ending, Verdict
from fitguard.journal.records import Start
from fitguard.reports import sentences
from fitguard.reports.chart import memory_curve
from fitguard.reports.report import Report
from fitguard.reports.sections import Topic, sections_of
from fitguard.reports.trial_sentences import duration
from fitguard.settings.settings import Settings
from fitguard.sizes import MIB, format_size

_COLOURS = {Verdict.CLEAN: "bold green", Verdict.LEAK: "bold red", Verdict.INCONCLUSIVE: "bold yellow"}
_BARS = "▁▂▃▄▅▆▇█"
_WIDTH = 32
# Without a least range, a drift of a few bytes would fill the height and look like a leak.
_LEAST_RANGE = 4 * MIB


def printable(text: str) -> str:
    """Users' text must not be able to move the cursor or recolour the log."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def say(message: str, style: str = "") -> None:
    stream = sys.stderr
    if stream is None:
        return
    with suppress(OSError, ValueError):
        line = _coloured(printable(message), style) if stream.isatty() else f"fitguard: {printable(message)}\n"
        if sys.stderr is sys.__stderr__:
            # Past the buffer: a line that is stuck there would turn the exit code into 120.
            os.write(stream.fileno(), line.encode(stream.encoding, "backslashreplace"))
        else:
            print(line, end="", file=stream, flush=True)


def _coloured(message: str, style: str) -> str:
    from rich.console import Console
    from rich.text import Text

    # Rendered apart, since rich ends the process when its pipe is closed.
    line = io.StringIO()
    console = Console(file=line, force_terminal=True, force_jupyter=False, soft_wrap=True)
    console.print(Text.assemble(("fitguard: ", "dim"), (message, style)))
    return line.getvalue()


def warn(message: str) -> None:
    say(message, "yellow")


def short_path(path: Path) -> str:
    return str(path).removeprefix(os.getcwd() + os.sep)


def print_start(start: Start, settings: Settings) -> None:
    limit = format_size(settings.memory_limit)
    role = f" as {start.member.name}" if start.member else ""
    role += f" in a trial of {duration(settings.trial)}" if settings.trial else ""
    say(f"watching {shlex.join(start.command)}{role} (memory limit {limit}, on leak: {settings.on_leak})")


def print_summary(report: Report, run: Run) -> None:
    curve = memory_curve(run, report.findings)
    if curve:
        values = [value for _, value in curve.points]
        say(f"{curve.label} {sparkline(values)} {format_size(values[0])} to {format_size(values[-1])}")
    for topic, lines, is_alarming in sections_of(report):
        style = (
            _COLOURS[Verdict.LEAK if report.exhausted else report.verdict]
            if topic is Topic.HEADLINE
            else "yellow" * is_alarming
        )
        for line in lines if topic is not Topic.ADVICE else ():
            say(line, style)


def print_peers(own: str, states: Mapping[str, MemberState]) -> None:
    """Names the other members of a job that did not end well, since that may be why this one did not."""
    if not states:
        warn("the job's parent run was not found. Give every worker the same --tracking-uri and --experiment.")
    for name, state in sorted(states.items()):
        if name != own and (state.exit_code or state.ending == Ending.DIED):
            warn(sentences.member_line(name, state))


def sparkline(values: Sequence[int]) -> str:
    count = min(_WIDTH, len(values))
    shown = [values[index * (len(values) - 1) // max(1, count - 1)] for index in range(count)]
    low = min(shown)
    span = max(max(shown) - low, _LEAST_RANGE)
    return "".join(_BARS[(value - low) * (len(_BARS) - 1) // span] for value in shown)
