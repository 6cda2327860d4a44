"""Fills in the placeholders that KFP leaves in a list, or fills only by chance before its backend 2.14."""

import json
import re
import sys
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from fitguard.settings.options import as_text

WORKSPACE = "{{$.workspace_path}}"
# The train step's input that has the value of each.
FILLED_FROM = {
    "{{$.pipeline_job_uuid}}": "kfp_run_id",
    "{{$.pipeline_job_name}}": "kfp_run_name",
    "{{$.pipeline_task_name}}": "kfp_task_name",
    WORKSPACE: "kfp_workspace",
}
_PLACEHOLDER = re.compile(r"\{\{\$\.(?:inputs\.parameters\['([^']+)'\]|\w+)\}\}")


def with_values(text: str, inputs: Mapping[str, Any]) -> str:
    """`text` is as it arrived. What the user meant literally has been encoded, and so is left alone."""

    def value_of(placeholder: re.Match[str]) -> str:
        if placeholder[1]:
            value = _parameters().get(placeholder[1], placeholder[0])
        else:
            value = inputs.get(FILLED_FROM.get(placeholder[0], "")) or placeholder[0]
        return as_text(value) if type(value) in (str, int, float) else json.dumps(value)

    return _PLACEHOLDER.sub(value_of, text)


def _parameters() -> dict[str, Any]:
    """The values of the pipeline's parameters are in the JSON that KFP's executor was started with."""
    given = dict(pairwise(sys.argv)).get("--executor_input", "{}")
    return dict(json.loads(given).get("inputs", {}).get("parameterValues", {}))
