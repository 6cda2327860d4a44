"""Prints the public interface of the fitguard that Python imports, as JSON: one entry for each promise.

tests/formats/1/interface.json is this output for the release of format 1, made with that release's `component` folder
on PYTHONPATH. Nothing here names an internal module, so that it runs on any release.
"""

import inspect
import json
import re
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from typing import get_args

import typer

import fitguard
from fitguard.cli import app

PACKAGE = Path(fitguard.__file__).parent
STORED_JOURNAL = Path(__file__).parent / "formats/1/run/journal.jsonl"
PRESENT = "present"


def constants(pattern):
    """The package's top-level values whose names match, in whichever module they are assigned."""
    found = {}
    for path in sorted(PACKAGE.rglob("*.py")):
        module = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
        for name in re.findall(rf"^({pattern})(?::.*)? = ", path.read_text(), re.MULTILINE):
            found[name] = getattr(import_module(module), name)
    return found


def signature(name, function):
    required = []
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            yield f"{name} takes {parameter.kind.description} arguments", PRESENT
            continue
        if parameter.kind != parameter.KEYWORD_ONLY:
            yield f"{name} position {position}", parameter.name
        if parameter.kind != parameter.POSITIONAL_ONLY:
            yield f"{name} keyword {parameter.name}", PRESENT
        if parameter.default is parameter.empty:
            required.append(parameter.name)
        else:
            yield f"{name} default of {parameter.name}", parameter.default
    yield f"{name} requires", required


def members(name, cls):
    """The public methods and properties that fitguard defines, without the hooks that Keras calls."""
    own = [base for base in cls.__mro__ if base.__module__.startswith("fitguard")]
    for attribute in {attribute for base in own for attribute in vars(base)}:
        if not attribute.startswith(("_", "on_", "set_")):
            yield f"{name}.{attribute}", PRESENT
            if inspect.isfunction(getattr(cls, attribute)):
                yield from signature(f"{name}.{attribute}", getattr(cls, attribute))


def component(name, spec):
    for key, value in (spec.inputs or {}).items():
        yield f"{name} input {key}", [value.type, value.default]
    for key, value in (spec.outputs or {}).items():
        yield f"{name} output {key}", value.type
    yield f"{name} requires", [key for key, value in spec.inputs.items() if not value.optional]


def python_names():
    for module in map(import_module, ("fitguard", "fitguard.kubeflow", "fitguard.testing")):
        for attribute in module.__all__:
            name = f"{module.__name__}.{attribute}"
            value = getattr(module, attribute)
            yield name, PRESENT
            if hasattr(value, "component_spec"):
                yield from component(name, value.component_spec)
            elif inspect.isclass(value) and issubclass(value, Exception):
                yield from ((f"{name} is a {base.__name__}", PRESENT) for base in value.__mro__[1:-2])
            else:
                yield from signature(name, value)
                yield from members(name, value) if inspect.isclass(value) else ()
    step = import_module("fitguard.kubeflow.train_step")
    yield from signature("fitguard.kubeflow.train_step.run_train_step", step.run_train_step)


def commands():
    for name, command in typer.main.get_command(app).commands.items():
        arguments = [parameter for parameter in command.params if parameter.param_type_name == "argument"]
        options = [parameter for parameter in command.params if parameter.param_type_name == "option"]
        yield f"command {name} requires", sum(parameter.required for parameter in command.params)
        for position, argument in enumerate(arguments):
            yield f"command {name} argument {position}", "many" if argument.nargs < 0 else "one"
        for option in options:
            for flag in option.opts + option.secondary_opts:
                yield f"command {name} {flag}", "flag" if option.is_flag else "takes a value"
                if option.envvar:
                    yield f"command {name} {flag} variable", option.envvar


def metrics():
    """What `fitguard sync` logs for the stored run, with a restart, a GPU and a tensor pool added."""
    import mlflow

    records = [json.loads(line) for line in STORED_JOURNAL.read_text().splitlines()]
    records = [record for record in records if record["type"] != "tracked"]
    for record in records:
        if record["type"] == "attempt":
            record["restart"] = True
        if record["type"] == "sample":
            record |= {"tensors": 1, "gpus": {"gpu:0": [1, 1]}, "gpu_reserved": {"gpu:0": 1}}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "journal.jsonl").write_text("".join(f"{json.dumps(record)}\n" for record in records))
        uri = f"sqlite:///{folder}/mlflow.db"
        command = [sys.executable, "-m", "fitguard", "sync", folder, "--tracking-uri", uri]
        subprocess.run(command, cwd=folder, stdout=sys.stderr, check=True)
        client = mlflow.MlflowClient(uri)
        [run] = client.search_runs([experiment.experiment_id for experiment in client.search_experiments()])
    yield from ((f"metric {name}", PRESENT) for name in run.data.metrics)
    yield from ((f"tag {name}", PRESENT) for name in run.data.tags if name.startswith("fitguard."))


def stored_names():
    yield from ((f"exit code {name}", code) for name, code in constants(r"EXIT_[A-Z_]+").items())
    yield from ((f"cause {cause.name}", PRESENT) for cause in constants("CAUSES")["CAUSES"])
    yield from ((f"rule {rule.code}", rule.name) for rule in constants("RULES")["RULES"])
    for record in get_args(constants("Record")["Record"]):
        name = f"record {record.__struct_config__.tag}"
        yield name, PRESENT
        yield from ((f"{name} field {field}", PRESENT) for field in record.__struct_encode_fields__)
    for migrated in constants("MIGRATED_FIELDS").values():
        yield from ((f"record sample field {field}", PRESENT) for field in migrated)


if __name__ == "__main__":
    promises = sorted([*python_names(), *commands(), *metrics(), *stored_names()], key=lambda entry: entry[0])
    print("{\n" + ",\n".join(f"{json.dumps(name)}: {json.dumps(value)}" for name, value in promises) + "\n}")
