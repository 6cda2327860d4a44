"""The commands `fitguard run` and `fitguard exec`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from fitguard.cli.options import Given, takes
from fitguard.settings.options import OPTIONS

if TYPE_CHECKING:
    from fitguard.supervisor.job import Job


@takes(*OPTIONS)
def run(
    given: Given,
    script: Annotated[str, typer.Argument(metavar="SCRIPT", help="The training script.")],
    arguments: Annotated[list[str] | None, typer.Argument(metavar="[ARGUMENTS]...", help="The script's own.")] = None,
    module: Annotated[bool, typer.Option("-m", help="SCRIPT is a module, as with python -m.")] = False,
) -> None:
    """Run a training script and fail if it leaks memory."""
    from fitguard.supervisor.job import Job, Kind

    job = Job(target=script, arguments=arguments or (), kind=Kind.MODULE if module else Kind.SCRIPT)
    _supervise(job, given)


@takes(*OPTIONS)
def execute(
    given: Given,
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="A program and its arguments.")],
) -> None:
    """Run any command, watch every Python process under it, and fail if one leaks memory."""
    from fitguard.supervisor.job import Job, Kind

    _supervise(Job(target=command[0], arguments=command[1:], kind=Kind.PROGRAM), given)


def _supervise(job: "Job", given: dict[str, Any]) -> None:
    from fitguard.supervisor.request import request_for
    from fitguard.supervisor.run import supervise

    report, _ = supervise(*request_for(job, given))
    raise typer.Exit(report.exit_code)
