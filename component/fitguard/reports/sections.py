"""What is said of a run, in order. The terminal, Markdown, HTML and a pipeline step all draw this one list."""

from enum import Enum, auto
from typing import NamedTuple

from fitguard.journal.enums import Ending
from fitguard.reports import sentences
from fitguard.reports.change_sentences import excess_title, past_lines
from fitguard.reports.peak_sentences import peak_lines
from fitguard.reports.report import Report
from fitguard.reports.trial_sentences import trial_lines


class Topic(Enum):
    HEADLINE = auto()
    FINDINGS = auto()
    PEAK = auto()
    PAST = auto()
    ENDING = auto()
    ADVICE = auto()


class Section(NamedTuple):
    topic: Topic
    lines: list[str]
    # Whether the reader has to act on it.
    is_alarming: bool = False


def sections_of(report: Report) -> list[Section]:
    is_rising = report.trend is not None and report.trend.rising
    tips = [f"{tip.figure} {tip.advice}" for tip in report.suggestions]
    return [
        Section(Topic.HEADLINE, [sentences.headline(report)]),
        Section(Topic.FINDINGS, sentences.finding_lines(report)),
        Section(Topic.FINDINGS, trial_lines(report)),
        Section(Topic.PEAK, peak_lines(report)),
        Section(Topic.PAST, past_lines(report), bool(excess_title(report) or report.not_compared or is_rising)),
        Section(
            Topic.ENDING,
            sentences.ending_lines(report),
            report.ending not in (Ending.FINISHED, Ending.TRIAL, Ending.RUNNING),
        ),
        Section(Topic.ADVICE, [*tips, *map(str, report.review)]),
    ]


def lines_of(report: Report, *topics: Topic) -> list[str]:
    return [line for section in sections_of(report) if section.topic in topics for line in section.lines]
