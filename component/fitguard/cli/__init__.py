"""The command line. Commands import their work when called, so that --help answers at once."""

from fitguard.cli import import_path  # noqa: F401

# isort: split
import gc
import sys
from typing import Annotated

import typer

from fitguard.cli import check, env, run, stored, stress
from fitguard.errors import EXIT_FAILED, EXIT_USAGE, FitguardError, UsageError

app = typer.Typer(
    help="Run a Python job, log its memory to MLflow, explain its peak, and fail on a leak.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command(context_settings={"allow_interspersed_args": False})(run.run)
app.command("exec", context_settings={"allow_interspersed_args": False})(run.execute)
app.command()(env.env)
app.command()(stored.report)
app.command()(stored.compare)
app.command()(stored.history)
app.command()(stored.sync)
app.command()(check.check)
app.command()(stress.stress)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib import metadata

        print(f"fitguard {metadata.version('fitguard')}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Declares the options that need no command."""


def main() -> None:
    try:
        app(prog_name="fitguard")
    except FitguardError as error:
        from fitguard.reports.terminal import say

        say(str(error), "red")
        sys.exit(EXIT_USAGE if isinstance(error, UsageError) else EXIT_FAILED)
    finally:
        # All is written and closed. Python's last collections would take most of a second over MLflow's objects.
        gc.freeze()
