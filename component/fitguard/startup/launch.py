"""Arms the hooks when the script imports what they hook. Nothing heavy is imported ahead of the script."""

from functools import partial
from types import ModuleType

import wrapt

from fitguard.frameworks.current import current_session
from fitguard.frameworks.patches import LIBRARIES
from fitguard.monitor.serving import sample_by_clock
from fitguard.monitor.session import Session
from fitguard.schema.imports import own_imports
from fitguard.schema.settings import Assignment


def install() -> None:
    session = current_session()
    assignment = session.assignment
    if assignment is None:
        return
    if assignment.shown_as:
        with own_imports():
            from fitguard.inspection.user_code import SHOWN_AS

        SHOWN_AS.update(assignment.shown_as)
    if session.inputs:
        session.inputs.listen()
    for library in LIBRARIES:
        wrapt.register_post_import_hook(partial(_hook, session, assignment, library), library)


def _hook(session: Session, assignment: Assignment, library: str, module: ModuleType) -> None:
    with session.reporter.guard(f"hooking {library}", loses_sample=library != "mlflow"), own_imports():
        session.backend.install_hooks(library, session)
        if library == "mlflow":
            return
        import fitguard.monitor.loop  # noqa: F401 (now, so that it is frozen too and no step waits for it)

        if assignment.role in ("ps", "evaluator") and session.reporter.is_script_itself():
            sample_by_clock(session)
        # Freezing spares every later collection the libraries' own objects: it then takes 5 ms instead of 300.
        # Never once the runtime has started: a model is a reference cycle, and a frozen one could not be freed.
        if not session.backend.may_have_started():
            session.collector.freeze()
