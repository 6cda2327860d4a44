"""Makes the train step's texts safe for the way into the pod, or refuses them while the pipeline is compiled."""

import json
import re
import warnings
from typing import Any

from fitguard.errors import UsageError
from fitguard.kubeflow.encoding import encoded
from fitguard.kubeflow.placeholders import FILLED_FROM, WORKSPACE
from fitguard.sizes import KIB, format_size

# All inputs and the artifacts' addresses reach the pod in one argument, and Linux allows that 128 KiB.
_MOST_BYTES = 112 * KIB
# A pipeline's parameter in an f-string, or one of KFP's own placeholders.
_PARAMETER = r"\{\{channel:task=[\w\s-]*;name=[\w\s-]+;type=[^;]*;\}\}"
_PLACEHOLDER = r"\{\{\$\.[\w.\[\]'-]+\}\}"
_REWRITTEN = re.compile(r"\$[$(]|\{\{")


def deliverable(inputs: dict[str, Any]) -> dict[str, Any]:
    safe = dict(inputs)
    if "source" in inputs:
        safe["source"] = _text("source", inputs["source"], _PARAMETER)
    for name in ("args", "command"):
        if isinstance(inputs.get(name), list):
            safe[name] = [_text(name, word, f"{_PARAMETER}|{_PLACEHOLDER}") for word in inputs[name]]
    words = [word for name in ("args", "command") if isinstance(inputs.get(name), list) for word in inputs[name]]
    placeholders = {found for word in words if isinstance(word, str) for found in re.findall(_PLACEHOLDER, word)}
    for placeholder in sorted(placeholders - FILLED_FROM.keys()):
        raise UsageError(
            f"add_training: KFP never fills in {placeholder} inside a list. Pass it to an earlier step as a string "
            "input, and use that step's output here."
        )
    if WORKSPACE in placeholders:  # KFP mounts the workspace only for a string input that names it.
        safe["kfp_workspace"] = WORKSPACE
    size = len(json.dumps(safe, default=str))
    if size > _MOST_BYTES:
        raise UsageError(
            f"add_training: the inputs take {format_size(size)} when compressed, and a pod can be given "
            f"{format_size(_MOST_BYTES)}. Put the code in the image, or pass it as the `code` artifact."
        )
    if size > _MOST_BYTES // 2:
        message = f"the inputs take {format_size(size)}, which is too much for a KFP backend up to 2.5"
        warnings.warn(f"add_training: {message}. Put the code in the image, or in the `code` artifact.", stacklevel=2)
    return safe


def _text(name: str, value: Any, filled_in: str) -> Any:
    """A text that KFP must fill in cannot be encoded."""
    if not isinstance(value, str):
        return value
    rest, count = re.subn(filled_in, "_", value)
    if not count:
        return encoded(value)
    found = _REWRITTEN.search(rest)
    if found:
        raise UsageError(
            f"add_training: `{name}` has a pipeline parameter in the same text as {found[0]!r}, which a cluster would "
            "rewrite. Pass the parameter as a word of its own in `args`."
        )
    return value
