"""Carries text into a pod byte for byte.

On the way, Argo acts on `{{`, Kubernetes turns `$$` into `$` and expands `$(NAME)`, and KFP pastes values into JSON.
"""

import base64
import binascii
import re
import zlib

from fitguard.errors import UsageError
from fitguard.sizes import MIB, format_size

LONGEST_TEXT = 16 * MIB
_PREFIX = "fitguard-encoded:"
_ARRIVES_AS_IT_IS = re.compile(r"(?!.*\{\{)[\w .,:=/+@%{}-]{0,1000}", re.ASCII)


def encoded(text: str) -> str:
    """Plain words stay readable in KFP's pages."""
    if _ARRIVES_AS_IT_IS.fullmatch(text) and not text.startswith(_PREFIX):
        return text
    content = text.encode(errors="surrogateescape")
    if len(content) > LONGEST_TEXT:
        raise UsageError(f"a text of over {format_size(LONGEST_TEXT)} cannot be an input. Pass it as an artifact.")
    return _PREFIX + base64.b64encode(zlib.compress(content, 9)).decode()


def decoded(text: str) -> str:
    if not text.startswith(_PREFIX):
        return text
    unpacking = zlib.decompressobj()
    try:
        content = unpacking.decompress(base64.b64decode(text.removeprefix(_PREFIX)), LONGEST_TEXT + 1)
    except (binascii.Error, zlib.error):
        content = b""
    if not unpacking.eof:
        raise UsageError(f"an input that begins with {_PREFIX!r} is damaged. Compile the pipeline again.")
    return content.decode(errors="surrogateescape")
