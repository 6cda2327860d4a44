"""This process's recorder, for the ways in. All else is passed the parts that it uses."""

import os
from importlib import import_module

from fitguard.imports import own_imports
from fitguard.inspection.adapter import Adapter
from fitguard.recorder.recorder import Recorder
from fitguard.settings.assignment import read_assignment


def make_adapter(owner: Recorder, package: str) -> Adapter:
    with own_imports():
        module = import_module(f"fitguard.frameworks.{package}.adapter")
    adapter: Adapter = module.LibraryAdapter(owner)
    return adapter


recorder = Recorder(make_adapter, read_assignment())
os.register_at_fork(after_in_child=recorder.begin_process, after_in_parent=recorder.note_fork)
