"""What a guarded component does inside its container."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from fitguard.kubeflow.component_source import MODULE_NAME, Origin, embedded_source, laid_out
from fitguard.kubeflow.first_try import Handover, after_a_kill, handover
from fitguard.kubeflow.run_folders import filled
from fitguard.kubeflow.step import Outcome, run_step, step_scratch
from fitguard.reports import terminal
from fitguard.settings.options import parse_limit
from fitguard.supervisor.job import Job, Kind

VERDICT_OUTPUT = "fitguard_verdict"
REPORT_OUTPUT = "fitguard_report"
# An option whose value is a pipeline's parameter arrives as an input with this prefix.
OPTION_INPUT = "fitguard_option_"
# So do these. Unlike the words of the command, a backend fills them in, and they are part of KFP's cache key.
STEP_INPUTS = ("kfp_run_id", "kfp_run_name", "kfp_task_name", "retry_memory", "second_try")
RETRY_OUTPUT = "fitguard_retry_with"
FAILURE_OUTPUT = "fitguard_failure"
# What stands in for each type of output that a try did not get to write.
_BLANKS = {"Integer": "0", "Float": "0", "Boolean": "false", "List": "[]", "Dict": "{}"}
EXECUTOR = "kfp.dsl.executor_main"


class Words(NamedTuple):
    """The words that come before the component's own command. Compiled pipelines rely on their order."""

    # Percent-encoded JSON, which nothing rewrites on its way into the pod.
    plan: Any
    executor_input: Any
    verdict_file: Any
    report_file: Any
    kfp_run_id: Any
    kfp_run_name: Any
    kfp_task_name: Any


def run_guarded(arguments: Sequence[str]) -> None:
    """Runs the component's command, and writes the two outputs, or exits with its failure."""
    words = Words(*arguments[: len(Words._fields)])
    command = arguments[len(Words._fields) :]
    plan = json.loads(unquote(words.plan))
    executor_input = json.loads(words.executor_input)
    inputs = executor_input.get("inputs", {})
    passed = {name: value for name, value in inputs.get("parameterValues", {}).items() if name.startswith(OPTION_INPUT)}
    given = plan["options"] | {name.removeprefix(OPTION_INPUT): value for name, value in passed.items()}
    defers = given.pop("defer_failure", False)
    step = _kfp_names(words) | {name: value for name in STEP_INPUTS if (value := filled(given.pop(name, None) or ""))}
    [artifact] = executor_input["outputs"]["artifacts"][REPORT_OUTPUT]["artifacts"]
    uris = {
        name: [one["uri"] for one in each.get("artifacts", ())] for name, each in inputs.get("artifacts", {}).items()
    }
    # A retry has other paths for its outputs, but the same code and inputs.
    own = {name: value for name, value in inputs.get("parameterValues", {}).items() if not _differs_by_try(name)}
    identity = json.dumps([plan["checksum"], own if "parameterValues" in inputs else None, uris], sort_keys=True)
    with step_scratch() as scratch:
        most = parse_limit(step["retry_memory"], "retry_memory") if "retry_memory" in step else None
        killed = most and after_a_kill(most, Path(words.report_file).parent)
        if killed:
            _hand_over(killed, plan, executor_input)
            return
        job = _job(command, plan, identity, scratch)
        outcome = run_step(job, given, step | {"source": identity}, scratch, plan["name"])
        outcome.hand_on_report(Path(words.report_file), artifact["uri"])
    quoted = _quoted_line(outcome)
    if quoted:
        terminal.say(quoted)
    if not most:
        outcome.exit_if_failed(defers)
    _write(Path(words.verdict_file), str(outcome.report.verdict))
    if most or outcome.report.trial:
        _hand_over(handover(outcome.report, most) if most else Handover(), plan, executor_input)
    summary = f"{outcome.summary} {quoted}".strip()
    metadata = {"verdict": str(outcome.report.verdict), "exit_code": outcome.report.exit_code, "summary": summary}
    metadata["recommended_memory_bytes"] = outcome.report.recommended_memory_bytes or 0
    _add_to_outputs(executor_input, metadata)


def _differs_by_try(name: str) -> bool:
    is_resource = name in ("memory_limit", "memory_request") or name.endswith(RETRY_OUTPUT)
    return is_resource or name.removeprefix(OPTION_INPUT) in STEP_INPUTS


def _hand_over(next_steps: Handover, plan: dict[str, Any], executor_input: dict[str, Any]) -> None:
    """KFP fails a step that lacks an output, so a try that was cut short gets blanks, which no later step sees."""
    path = Path(executor_input["outputs"]["outputFile"])
    written = json.loads(path.read_text()).get("parameterValues", {}) if path.exists() else {}
    told = {RETRY_OUTPUT: next_steps.retry_with, FAILURE_OUTPUT: str(next_steps.failure)}
    for name, planned in executor_input["outputs"].get("parameters", {}).items():
        file = Path(planned["outputFile"])
        if name not in written and not file.exists():
            _write(file, told.get(name, _BLANKS.get(plan["output_types"].get(name), "")))


def _kfp_names(words: Words) -> dict[str, str]:
    """kfp.local fills in these words. A backend does not, so the task has variables for them too."""
    names = {name: word for name, word in words._asdict().items() if name.startswith("kfp_")}
    return {name: os.environ.get(variable_for(name), "") if "{{" in word else word for name, word in names.items()}


def variable_for(name: str) -> str:
    return f"FITGUARD_{name.upper()}"


def _job(command: Sequence[str], plan: dict[str, Any], identity: str, scratch: Path) -> Job:
    source = embedded_source(command)
    if source is None:
        program, *arguments = command
        return Job(
            target=program, arguments=arguments, kind=Kind.PROGRAM, title=plan["name"], written_arguments=[identity]
        )
    # Without KFP's shell in between, signals reach the function, and its fits can be checkpointed.
    text, name = laid_out(source, Origin(*plan["origin"]))
    module = scratch / "component" / MODULE_NAME
    _write(module, text)
    return Job(
        target=EXECUTOR,
        arguments=["--component_module_path", str(module), *command[4:]],
        kind=Kind.MODULE,
        variables={"_KFP_RUNTIME": "true"},
        title=plan["name"],
        written_arguments=[identity],
        shown_as={str(module): name},
    )


def _quoted_line(outcome: Outcome) -> str:
    """The worst leak's line, where no file of the user's has that number."""
    places = [place for leak in outcome.report.leaks[:1] for place in leak.locations[:1] if place.file.endswith("()")]
    texts = [(place, outcome.report.source.get(place.file, {}).get(place.line, "")) for place in places]
    return "".join(f"{place.file}:{place.line} is `{text.strip()}`." for place, text in texts if text)


def _add_to_outputs(executor_input: dict[str, Any], metadata: dict[str, Any]) -> None:
    """Gives the report its metadata, beside whatever the component has said of its own outputs."""
    path = Path(executor_input["outputs"]["outputFile"])
    outputs = json.loads(path.read_text()) if path.exists() else {}
    artifacts = outputs.setdefault("artifacts", {})
    for name, planned in executor_input["outputs"]["artifacts"].items():
        listed = [{"name": one.get("name", name), "uri": one["uri"]} for one in planned["artifacts"]]
        artifacts.setdefault(name, {"artifacts": listed})
    artifacts[REPORT_OUTPUT]["artifacts"][0]["metadata"] = metadata
    _write(path, json.dumps(outputs))


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
