"""Two steps that need nothing but a Python 3, so that they run in a team's own image with no package index."""

from collections.abc import Mapping
from typing import Any

from kfp import dsl
from kfp.dsl import base_component, structures

# Both get the executor's input as JSON. They have no dollar signs or doubled braces, which a cluster would rewrite.
_GATE = """
import json, sys
outcome = json.loads(sys.argv[1])["inputs"]["artifacts"]["report"]["artifacts"][0].get("metadata", dict())
sys.stderr.write("fitguard: %s\\n" % outcome.get("summary", "the gate has no outcome to go by."))
sys.exit(int(outcome.get("exit_code", 2)))
"""
_PASS_ON = """
import json, os, sys
given = json.loads(sys.argv[1])
values = given["inputs"].get("parameterValues", dict())
failure = int(values[sys.argv[2]])
if failure:
    sys.stderr.write("fitguard: the step failed with exit code %d and is not tried again. See its log.\\n" % failure)
    sys.exit(failure)
planned = given["outputs"]
artifacts = dict()
for name, theirs in given["inputs"].get("artifacts", dict()).items():
    own = planned["artifacts"][name]["artifacts"][0]
    first = theirs["artifacts"][0]
    kept = dict(name=own.get("name", name), uri=first["uri"], metadata=first.get("metadata"))
    artifacts[name] = dict(artifacts=[kept])
parameters = dict((name, values[name]) for name in planned.get("parameters", ()))
os.makedirs(os.path.dirname(planned["outputFile"]), exist_ok=True)
with open(planned["outputFile"], "w") as file:
    json.dump(dict(parameterValues=parameters, artifacts=artifacts), file)
"""


class _Step(base_component.BaseComponent):
    def __init__(
        self, name: str, image: str, words: list[str], inputs: dict[str, str], outputs: dict[str, str]
    ) -> None:
        script, *more = words
        command = ["python3", "-c", script, dsl.PIPELINE_TASK_EXECUTOR_INPUT_PLACEHOLDER, *more]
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


def add_pass_on(outputs: Mapping[str, Any], failure: Any, image: str) -> Any:
    """Gives a first try's outputs as its own, without a copy. It fails in place of a try that did not finish."""
    kinds = {name: output.channel_type for name, output in outputs.items()}
    step = _Step("keep-first-try", image, [_PASS_ON, failure.name], kinds | {failure.name: failure.channel_type}, kinds)
    return step(**outputs, **{failure.name: failure})
