"""What `fitguard env` says of the installed framework. Of several, it takes the one that Keras would."""

import json
import os
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from fitguard.frameworks.patching import blind_probes
from fitguard.inspection.adapter import Adapters
from fitguard.libraries import FRAMEWORKS, RUNTIMES, is_imported
from fitguard.redaction import redact


def facts_after_start(adapters: Adapters) -> dict[str, Any]:
    """Imports the framework and reads its facts, with its devices started as a script would find them."""
    installed = [name for name in (chosen_for_keras(), *RUNTIMES) if find_spec(name)]
    if not installed:
        return {}
    name = installed[0]
    chosen = adapters.of(name)
    try:
        chosen.start()
    except Exception as error:
        return {"framework": chosen.title, "import_error": redact(str(error))}
    if name != "tensorflow":
        with suppress(ImportError, ValueError):
            import_module("keras")
    blind = [
        probe for library in filter(is_imported, FRAMEWORKS) for probe in blind_probes(library, adapters.of(library))
    ]
    return adapters.facts() | {"blind_probes": blind}


def chosen_for_keras() -> str:
    """As Keras would read it. Importing Keras to ask fails where that framework is missing."""
    stored = ""
    with suppress(OSError, ValueError, KeyError, TypeError):
        home = os.environ.get("KERAS_HOME") or os.path.expanduser("~/.keras")
        stored = str(json.loads(Path(home, "keras.json").read_bytes())["backend"])
    chosen = os.environ.get("KERAS_BACKEND") or stored
    return chosen if chosen in RUNTIMES else RUNTIMES[0]
