"""Reports on a run from its folder alone."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from fitguard import journal
from fitguard.analysis.live import judge
from fitguard.analysis.run import Run, presumed_end
from fitguard.errors import UsageError
from fitguard.journal.records import FORMAT
from fitguard.reports.files import write_reports
from fitguard.reports.report import Report, build_report
from fitguard.settings.options import DECIDING, checked, combined, from_variables, parse_settings
from fitguard.settings.project_file import project_options


def load_run(folder: Path) -> Run:
    path = folder / journal.JOURNAL_NAME
    run = Run(journal.read_start(path))
    run.extend(journal.Reader(path).read())
    return run


def load_ended_run(folder: Path) -> Run:
    """Loads a run, but refuses one that is still going: it has no outcome yet, and writes its own reports."""
    running = journal.is_being_written(folder / journal.JOURNAL_NAME)
    run = load_run(folder)
    if running and run.end is None:
        verdict = judge(run).assessment.verdict
        raise UsageError(
            f"the run in {folder} is still running (epochs so far: {run.epochs}, verdict so far: {verdict}). "
            "Try again when it has ended."
        )
    return run


def report_again(folder: Path, given: Mapping[str, Any] | None = None) -> tuple[Report, Run]:
    """Decides again and rewrites the reports. Options, and what is new in the project's file, replace the run's."""
    layers = [from_variables(), checked(given or {})]
    run = load_ended_run(folder)
    in_file = project_options(Path.cwd())
    layers.insert(0, {name: value for name, value in in_file.items() if value != run.start.project_options.get(name)})
    parsed = parse_settings(**combined(*layers))
    changed = {name: getattr(parsed, name) for name in DECIDING if any(name in layer for layer in layers)}
    accepted = {acceptance.what: acceptance for acceptance in (*run.settings.accept, *parsed.accept)}
    changed["accept"] = tuple(accepted.values())
    changed["tolerance_given"] = parsed.tolerance_given or run.settings.tolerance_given
    settings = msgspec.structs.replace(run.settings, **changed)
    report = build_report(run, run.end or presumed_end(run), settings)
    store_reports(folder, report, run)
    return report, run


def store_reports(folder: Path, report: Report, run: Run) -> None:
    with suppress(OSError, msgspec.DecodeError, RecursionError):
        version = journal.format_of((folder / "report.json").read_bytes())
        if version > FORMAT:
            raise UsageError(f"{folder}/report.json has format {version}, from a newer fitguard. Upgrade to renew it.")
    try:
        write_reports(folder, report, run)
    except OSError as error:
        raise UsageError(f"cannot write to {folder} ({error.strerror}). Copy it to where you can write.") from None
