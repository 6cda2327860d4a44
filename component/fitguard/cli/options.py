"""Gives a command its flags from the table of options."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from fitguard.log import show_log
from fitguard.settings.options import OPTIONS

Command = Callable[..., None]


def option(name: str, metavar: str | None, help: str, *, has_opposite: bool = False) -> Any:
    """Declares `--name` together with its variable."""
    variable = "FITGUARD_" + name.upper().replace("-", "_")
    flags = f"--{name}/--no-{name}" if has_opposite else f"--{name}"
    return typer.Option(flags, metavar=metavar, envvar=variable, help=help, show_default=False)


def takes(*names: str, **helps: str) -> Callable[[Command], Command]:
    """Adds these options to a command. Its first parameter gets those that were on the command line.

    An option that is given by keyword has a help text of its own.
    """
    helps = {name: OPTIONS[name].help for name in names} | helps

    def decorate(command: Command) -> Command:
        def with_options(context: typer.Context, **values: Any) -> None:
            shared = {name: values.pop(name) for name in helps}
            if shared.get("verbose"):
                show_log()
            command({name: value for name, value in shared.items() if _was_typed(context, name)}, **values)

        first, *own = inspect.signature(command).parameters.values()
        parameters = [first.replace(name="context", annotation=typer.Context), *own, *map(_parameter, helps.items())]
        with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_options.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        with_options.__name__ = command.__name__
        with_options.__doc__ = command.__doc__
        return with_options

    return decorate


def _parameter(named: tuple[str, str]) -> inspect.Parameter:
    name, help = named
    row = OPTIONS[name]
    is_flag = row.metavar is None
    kind = bool if is_flag else str | None if isinstance(row.default, str) else list[str] | None
    declared = option(name.replace("_", "-"), row.metavar, help, has_opposite=is_flag and row.decides)
    default = False if is_flag else None
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, declared]
    )


def _was_typed(context: typer.Context, name: str) -> bool:
    source = context.get_parameter_source(name)
    return source is not None and source.name == "COMMANDLINE"


Given = dict[str, Any]
Json = Annotated[bool, option("json", None, "Print JSON.")]
