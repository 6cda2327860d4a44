"""Text on its way into a pod, through an imitation of what Argo, Kubernetes and KFP's launcher do to it."""

import json
import random
import re

import pytest
from google.protobuf.json_format import MessageToDict
from hypothesis import given
from hypothesis import strategies as st
from kfp import dsl

from fitguard.errors import UsageError
from fitguard.kubeflow import add_training
from fitguard.kubeflow.delivery import deliverable
from fitguard.kubeflow.encoding import decoded, encoded

PIECES = [
    "$$",
    "$(HOME)",
    "$",
    "{{",
    "}}",
    "{{workflow.name}}",
    '"',
    "\\",
    "\r\n",
    "é",
    "\0",
    "fitguard-encoded:",
    "a b",
]
ORDINARY = 'import os\nos.system("echo $$ $(HOME)")\nprint(f"{{workflow.name}} {{$.inputs.parameters[\'output\']}}")\n'


def through_a_cluster(inputs):
    text = json.dumps(inputs)
    text = re.sub(r"\{\{\s*workflow\.\w+\s*\}\}", "nightly-x7", text)
    text = re.sub(r"\$\$|\$\(HOME\)", lambda found: "$" if found[0] == "$$" else "/tmp", text)
    text = text.replace("{{$.inputs.parameters['output']}}", '"')
    assert len(text.encode()) < 2**17
    return json.loads(text)


def compiled_inputs(**inputs):
    @dsl.pipeline
    def pipeline():
        add_training(**inputs)

    parameters = MessageToDict(pipeline.pipeline_spec)["root"]["dag"]["tasks"]["train"]["inputs"]["parameters"]
    return {name: parameters[name]["runtimeValue"]["constant"] for name in inputs}


def test_the_imitation_breaks_an_ordinary_script():
    assert through_a_cluster({"source": "echo $$ $(HOME) {{workflow.name}}"}) == {"source": "echo $ /tmp nightly-x7"}
    with pytest.raises(json.JSONDecodeError):
        through_a_cluster({"source": ORDINARY})


def test_a_long_script_and_its_arguments_arrive_byte_for_byte():
    source = ORDINARY * 5000
    arrived = through_a_cluster(compiled_inputs(source=source, args=[*PIECES, "--out={model}/a"]))
    assert (decoded(arrived["source"]), list(map(decoded, arrived["args"][:-1]))) == (source, PIECES)
    assert arrived["args"][-1] == "--out={model}/a"


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map("".join))
def test_any_text_arrives(text):
    assert decoded(through_a_cluster(encoded(text))) == text


def test_parameters_and_kfps_placeholders_are_left_to_be_filled_in():
    rate = dsl.pipeline_channel.PipelineParameterChannel("rate", "String")
    words = [rate, f"--rate={rate}", dsl.WORKSPACE_PATH_PLACEHOLDER + "/data", 5]
    assert deliverable({"args": words})["args"][1:] == words[1:]
    with pytest.raises(UsageError, match="a word of its own"):
        deliverable({"source": f"print({rate}, '$$')"})


def test_what_cannot_arrive_is_refused_when_the_pipeline_is_compiled():
    with pytest.raises(UsageError, match="pass it as the `code` artifact"):
        compiled_inputs(source=random.Random(0).randbytes(2**17).hex())


def test_a_damaged_input_is_refused():
    with pytest.raises(UsageError, match="damaged"):
        decoded(encoded(ORDINARY)[:-8])
