"""Steps that need nothing but a Python 3, so that they run in a team's own image with no package index."""

from collections.abc import Mapping
from typing import Any

from kfp import dsl
from kfp.dsl import base_component, structures

# Each gets the executor's input as JSON. They have no dollar signs or doubled braces, which a cluster would rewrite.
_HEAD = """
# The SubprocessRunner of kfp.local takes only a command that names kfp.dsl.executor_main.
import json, os, sys, urllib.parse
given = json.loads(sys.argv[1])
values = given["inputs"].get("parameterValues", dict())
artifacts = dict((name, each["artifacts"][0]) for name, each in given["inputs"].get("artifacts", dict()).items())
def give(**outputs):
    os.makedirs(os.path.dirname(given["outputs"]["outputFile"]), exist_ok=True)
    with open(given["outputs"]["outputFile"], "w") as file:
        json.dump(outputs, file)
"""
_GATE = """
outcome = artifacts["report"].get("metadata", dict())
sys.stderr.write("fitguard: %s\\n" % outcome.get("summary", "the gate has no outcome to go by."))
sys.exit(int(outcome.get("exit_code", 2)))
"""
_LIST = """
failure = int(values.get(sys.argv[2], 0))
if failure:
    sys.stderr.write("fitguard: the step failed with exit code %d and is not tried again. See its log.\\n" % failure)
    sys.exit(failure)
give(parameterValues=dict(listing=urllib.parse.quote(json.dumps([values, artifacts]))))
"""
_GIVE_LISTED = """
values, artifacts = json.loads(urllib.parse.unquote(values["listing"]))
listed = dict()
for name, theirs in artifacts.items():
    own = given["outputs"]["artifacts"][name]["artifacts"][0]
    kept = dict(name=own.get("name", name), uri=theirs["uri"], metadata=theirs.get("metadata"))
    listed[name] = dict(artifacts=[kept])
give(parameterValues=dict((name, values[name]) for name in given["outputs"]["parameters"]), artifacts=listed)
"""


class _Step(base_component.BaseComponent):
    def __init__(
        self, name: str, image: str, words: list[str], inputs: dict[str, str], outputs: dict[str, str]
    ) -> None:
        script, *more = words
        command = ["python3", "-c", _HEAD + script, dsl.PIPELINE_TASK_EXECUTOR_INPUT_PLACEHOLDER, *more]
        container = structures.ContainerSpecImplementation(image=image, command=command)
        spec = structures.ComponentSpec(
            name=name,
            implementation=structures.Implementation(container=container),
            inputs={key: structures.InputSpec(type=kind) for key, kind in inputs.items()},
            outputs={key: structures.OutputSpec(type=kind) for key, kind in outputs.items()},
        )
        super().__init__(spec)

    def execute(self, **inputs: Any) -> None:
        raise NotImplementedError("it runs only as a command")


def add_gate(report: Any, image: str) -> Any:
    """Fails in place of the guarded component that made the report."""
    return _Step("gate", image, [_GATE], {"report": report.channel_type}, {})(report=report)


def add_listing(outputs: Mapping[str, Any], failure: str, image: str) -> Any:
    """Lists a try's outputs in one string, since KFP can choose between the strings of two branches but not artifacts.

    It fails in place of a try that did not finish. `failure` names the output that tells of that, if any does.
    """
    return _Step("list-outputs", image, [_LIST, failure], _kinds(outputs), {"listing": "String"})(**outputs)


def add_last_try(listing: Any, outputs: Mapping[str, Any], image: str) -> Any:
    """Gives the listed outputs as its own, without a copy. They are of the same types as `outputs`."""
    return _Step("last-try", image, [_GIVE_LISTED], {"listing": "String"}, _kinds(outputs))(listing=listing)


def _kinds(outputs: Mapping[str, Any]) -> dict[str, str]:
    return {name: output.channel_type for name, output in outputs.items()}
