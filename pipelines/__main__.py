"""Runs an example pipeline on this machine, compiles it, or submits it to a cluster."""

import os
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, Literal

import kfp
import typer
from kfp import compiler, local

Name = Annotated[Literal["train", "register", "sweep", "guarded", "nightly"], typer.Argument()]
Parameters = Annotated[list[str] | None, typer.Argument(metavar="[NAME=VALUE]...", help="The pipeline's parameters.")]

app = typer.Typer(help=__doc__, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def _load(name: str) -> Any:
    return import_module(f"pipelines.{name}").pipeline


def _arguments(pipeline: Any, parameters: list[str] | None) -> dict[str, str]:
    inputs = pipeline.component_spec.inputs
    given = dict(each.partition("=")[::2] for each in parameters or ())
    if unknown := given.keys() - inputs.keys():
        raise typer.BadParameter(f"{', '.join(unknown)}: the parameters are {', '.join(inputs)}.")
    if missing := [name for name, spec in inputs.items() if not spec.optional and name not in given]:
        raise typer.BadParameter(f"add {missing[0]}=VALUE.")
    return given


@app.command()
def run(
    name: Name,
    parameters: Parameters = None,
    network: Annotated[str | None, typer.Option(help="Run the steps in containers, on this Docker network.")] = None,
    root: Annotated[Path, typer.Option(help="Where the steps' outputs go.")] = Path("local_outputs"),
) -> None:
    """Run a pipeline with kfp.local."""
    root.mkdir(parents=True, exist_ok=True)
    if network:
        # This runner changes no ownership, and ignores a task's memory limit.
        runner = local.DockerRunner(network=network, user=f"{os.getuid()}:{os.getgid()}", mem_limit="2g")
    else:
        runner = local.SubprocessRunner(use_venv=False)
    local.init(runner, pipeline_root=str(root.absolute()))
    pipeline = _load(name)
    arguments = _arguments(pipeline, parameters)
    try:
        pipeline(**arguments)
    except RuntimeError as error:
        raise SystemExit(str(error)) from None


@app.command("compile")
def compile_to_yaml(name: Name, path: Path) -> None:
    """Write a pipeline's YAML, for upload in the Kubeflow UI."""
    compiler.Compiler().compile(_load(name), str(path))


@app.command()
def submit(
    name: Name,
    host: Annotated[str, typer.Option(help="The address of the Kubeflow Pipelines API.")],
    parameters: Parameters = None,
    namespace: str | None = None,
) -> None:
    """Start a pipeline on a cluster. A bearer token is read from KFP_TOKEN."""
    pipeline = _load(name)
    arguments = _arguments(pipeline, parameters)
    client = kfp.Client(host=host, existing_token=os.environ.get("KFP_TOKEN"))
    print(client.create_run_from_pipeline_func(pipeline, arguments, namespace=namespace).run_id)


app(prog_name="python -m pipelines")
