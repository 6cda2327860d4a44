"""The command `fitguard stress`."""

from pathlib import Path
from typing import Annotated

import typer

from fitguard.cli.options import Given, option, takes
from fitguard.errors import UsageError
from fitguard.settings.options import checked, combined, from_variables, parse_settings

_SETTINGS = ("tolerance", "allow_growth", "memory_limit", "require_verdict")


@takes("output", "tracking_uri", *_SETTINGS)
def stress(
    given: Given,
    target: Annotated[str, typer.Argument(metavar="FILE_OR_MODULE:FUNCTION", help="A function without arguments.")],
    iterations: Annotated[int, option("iterations", "N", "Calls in each round. Default: 10.")] = 10,
    epochs: Annotated[int, option("epochs", "N", "Rounds. Default: 10.")] = 10,
    no_clear: Annotated[
        bool, option("no-clear", None, "Keep the Keras session: clearing it hides some leaks.")
    ] = False,
) -> None:
    """Call a function again and again, and fail if it leaks memory."""
    from fitguard.supervisor.job import Job, Kind
    from fitguard.supervisor.job_checks import check_job
    from fitguard.supervisor.run import supervise
    from fitguard.tracking.destination import choose_destination

    home, _, function = (part.strip() for part in target.rpartition(":"))
    if not home or not function.isidentifier():
        raise UsageError(f"{target!r} does not name a function. Write it as train.py:step or package.module:step.")
    if min(iterations, epochs) < 1:
        raise UsageError("--iterations and --epochs must be 1 or more.")
    check_job(Job(target=home, kind=Kind.SCRIPT if home.lower().endswith(".py") else Kind.MODULE))
    options = combined(from_variables(), checked(given))
    settings = parse_settings(**{name: options[name] for name in _SETTINGS}, strict=True)
    output = Path(options["output"]) if options["output"] else None
    arguments = [home, function, str(iterations), str(epochs), "keep" if no_clear else "clear"]
    job = Job(target="fitguard.boot.stress", kind=Kind.MODULE, arguments=arguments, title=f"{home}:{function}")
    report, _ = supervise(job, settings, choose_destination(options["tracking_uri"]), output)
    raise typer.Exit(report.exit_code)
