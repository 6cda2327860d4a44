"""What `sitecustomize` calls. Nothing heavy is imported ahead of the script."""

import atexit
import os
from functools import partial
from types import ModuleType

from fitguard.boot.current import recorder
from fitguard.frameworks import patching
from fitguard.frameworks.exhaustion import exhaustion
from fitguard.imports import own_imports
from fitguard.libraries import ADAPTERS, FRAMEWORKS
from fitguard.log import show_log
from fitguard.probes import process
from fitguard.recorder.ticker import Ticker
from fitguard.settings.settings import Policy
from fitguard.source.user_code import SHOWN_AS


def install() -> None:
    _arm()
    hook_libraries()


def start_clock() -> None:
    """For a Python that has no watched one above it. Those below show in its figures as workers."""
    _arm()
    if recorder.assignment:
        recorder.clock.start()


def hook_libraries() -> None:
    """Arms the hooks, each for when the script imports its library."""
    with recorder.reporter.guard("hooking the libraries", loses_sample=True):
        with own_imports():
            import wrapt  # It brings asyncio along, which a job without those libraries is spared.

        for library in ADAPTERS if recorder.assignment else ():
            wrapt.register_post_import_hook(partial(_hook, library), library)


def _arm() -> None:
    assignment = recorder.assignment
    if assignment is None:
        return
    if assignment.verbose:
        show_log()
    allow_reading = partial(process.allow_reading_by, assignment.supervisor)
    allow_reading()
    os.register_at_fork(after_in_child=allow_reading)
    atexit.register(_note_end)
    SHOWN_AS.update(assignment.shown_as)
    if recorder.inputs:
        recorder.inputs.listen()
    if recorder.trial:
        with own_imports():
            from fitguard.frameworks.trial_writes import TrialWrites

        trial = recorder.trial
        folder = os.path.join(os.path.dirname(assignment.journal), "trial")
        TrialWrites(folder, assignment.started, lambda: trial.has_begun).install()
    elif assignment.settings.on_leak == Policy.STOP:
        with own_imports():
            from fitguard.analysis.live import LiveJudge, run_in_process

        def add_judge(ticker: Ticker) -> None:
            run = run_in_process(ticker.settings)
            ticker.listeners.append(run.add)
            ticker.must_stop = LiveJudge(run).confirms_leak

        recorder.add_judge = add_judge


def answer() -> None:
    recorder.inspect_worker()


def _hook(library: str, module: ModuleType) -> None:
    with recorder.reporter.guard(f"hooking {library}", loses_sample=library in FRAMEWORKS), own_imports():
        patching.install(library, recorder)
        if library not in FRAMEWORKS:
            return
        # Registered anew, so that it runs before the exit handlers of this framework too.
        atexit.unregister(_note_end)
        atexit.register(_note_end)
        role = recorder.assignment and recorder.assignment.role
        if library in ("tensorflow", "keras", "tf_keras") and role not in ("ps", "evaluator"):
            recorder.reporter.note_workload(expects_model=True)
        # Freezing spares every later collection the libraries' own objects: it then takes 5 ms instead of 300.
        # Never once the runtime has started: a model is a reference cycle, and a frozen one could not be freed.
        if not any(adapter.may_have_started() for adapter in recorder.adapters):
            recorder.collector.freeze()


def _note_end() -> None:
    recorder.finish()
    if recorder.reporter.is_script_itself() and recorder.adapters.imported():
        recorder.describe()
    with recorder.reporter.guard("reading the script's error"):
        exhausted = exhaustion(recorder.adapters, recorder.reporter.process)
        if exhausted:
            recorder.reporter.write(exhausted)
