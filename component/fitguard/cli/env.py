"""The command `fitguard env`."""

import sys
from typing import Annotated

import typer

from fitguard.cli.options import Given, Json, option, takes
from fitguard.errors import EXIT_FAILED


@takes("tracking_uri", "experiment", "memory_limit")
def env(
    given: Given,
    json: Json = False,
    connect: Annotated[
        bool,
        option("connect", None, "Try MLflow too, with a run that is then deleted. Exit 1 if that does not all work."),
    ] = False,
) -> None:
    """Say whether fitguard will work here: describe this environment, and any problems with it."""
    from fitguard.boot.current import recorder
    from fitguard.frameworks.environment import facts_after_start
    from fitguard.probes.host import host_facts
    from fitguard.reports.environment import environment_report, readable_rows
    from fitguard.reports.files import to_json
    from fitguard.settings.tracking_uri import stored_uri
    from fitguard.supervisor.request import request_here
    from fitguard.tracking.connection_test import try_tracking
    from fitguard.tracking.drivers import missing_for_tracking

    _, settings, destination, *_ = request_here(given)
    tracking = {"uri": stored_uri(destination.uri), "missing_driver": missing_for_tracking(destination.uri)}
    facts = host_facts(settings.memory_limit) | {"tracking": tracking}
    framework = facts_after_start(recorder.adapters)
    if connect:
        tracking |= try_tracking(destination)
    report = environment_report(facts, framework)
    if json:
        sys.stdout.buffer.write(to_json(report))
    else:
        rows = readable_rows(report)
        width = max(len(name) for name, _ in rows)
        for name, value in rows:
            print(f"{name:{width}}  {value}")
        print("\nProblems:" if report["problems"] else "\nNo problems found.")
        for problem in report["problems"]:
            print(f"- {problem['problem']}\n  {problem['remedy']}")
    if connect and not tracking["stores_artifacts"]:
        raise typer.Exit(EXIT_FAILED)
