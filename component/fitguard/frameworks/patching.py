"""Installs an adapter's patches, which do not show in the script's tracebacks."""

import functools
from collections.abc import Callable
from typing import Any

from fitguard.frameworks.private_names import exists, lost_names, owner_of
from fitguard.inspection.adapter import Adapter, When
from fitguard.log import log
from fitguard.recorder.recorder import Recorder

_PACKAGE = __name__.partition(".")[0] + "."


def install(library: str, recorder: Recorder) -> None:
    """Patches a library that has just been imported. One name that is gone takes no other patch with it."""
    adapter = recorder.adapters.of(library)
    for patch in adapter.patches(library):
        if patch.when is When.CHECKPOINTS and not recorder.inputs:
            continue
        if exists(patch.target):
            wrap_method(*owner_of(patch.target), patch.hook)
            log.debug("hooked %s", patch.target)
        elif patch.when is When.TRAINING:
            recorder.reporter.fault(f"hooking {patch.probe}", f"{patch.target} is gone", loses_sample=True)
    adapter.listen()
    blind = blind_probes(library, adapter)
    if blind:
        log.debug("blind: %s", blind)
        recorder.adapters.blind += blind
        recorder.describe()


def blind_probes(library: str, adapter: Adapter) -> list[str]:
    """The probes and patches that cannot work with this release of an imported library."""
    patches = [(patch.probe, patch.target) for patch in adapter.patches(library) if not exists(patch.target)]
    return [f"{probe} ({name})" for probe, name in (*lost_names(library), *patches)]


def wrap_method(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Replaces `owner.name` by `wrapper(original, self, *args, **kwargs)`.

    The result is a plain function, since autolog and others patch the same methods and expect one.
    """
    original = getattr(owner, name)

    @functools.wraps(original)
    def patched(*args: Any, **kwargs: Any) -> Any:
        try:
            return wrapper(original, *args, **kwargs)
        except BaseException as error:
            _drop_our_frames(error)
            raise  # A bare raise does not add this frame again.

    setattr(owner, name, patched)


def _drop_our_frames(error: BaseException) -> None:
    entry = error.__traceback__
    while entry is not None and entry.tb_frame.f_globals.get("__name__", "").startswith(_PACKAGE):
        entry = entry.tb_next
    error.__traceback__ = entry
