"""Gives each metric a key that MLflow accepts and that no other metric of the run has."""

import hashlib
import re
from collections import Counter
from collections.abc import Mapping

_LONGEST_KEY = 250


def valid_key(name: str) -> str:
    """Turns a name into a key that MLflow accepts. It rejects a whole batch for one that it does not."""
    parts = re.sub(r"[^\w\-. /]|\.(?=\.)", "_", name).split("/")
    key = "/".join(part for part in parts if part.strip("."))[:_LONGEST_KEY]
    return key.removesuffix("/.").rstrip("/") or "_"


class Keys:
    """Gives a name its `valid_key`, with a checksum of the name added if another name wants that key too.

    A key is never taken back, so reading the same journal again gives the same keys.
    """

    def __init__(self) -> None:
        self._keys: dict[str, str] = {}
        self._taken: set[str] = set()

    def of(self, names: Mapping[str, str]) -> dict[str, str]:
        """The key for each name. `names` gives the text that each would like to be shown as."""
        wanted = {name: valid_key(text) for name, text in names.items() if name not in self._keys}
        claims = Counter(wanted.values())
        for name, key in sorted(wanted.items()):
            contested = claims[key] > 1 and key != names[name]
            if contested or key in self._taken:
                key = self._set_apart(name, key, claims)
            self._keys[name] = key
            self._taken.add(key)
        return {name: self._keys[name] for name in names}

    def _set_apart(self, name: str, key: str, claims: Mapping[str, int]) -> str:
        checksum = hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:8]
        key = f"{key[: _LONGEST_KEY - len(checksum) - 1]}-{checksum}"
        return self._set_apart(name + checksum, key, claims) if key in self._taken or key in claims else key
