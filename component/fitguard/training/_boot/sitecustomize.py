"""Python runs this before the script, because the supervisor puts this folder on PYTHONPATH.

The script is then started by the interpreter itself, so its arguments, paths and tracebacks need no imitation.
"""

import importlib.machinery
import importlib.util
import os
import sys

_here = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [entry for entry in sys.path if entry != _here]

# The script may start a Python of another environment, which has no fitguard.
if importlib.util.find_spec("fitguard"):
    from fitguard.training.launch import install

    install()

# The installation's own sitecustomize, which this file hides, still has to run.
if _hidden := importlib.machinery.PathFinder.find_spec(__name__):
    sys.modules[__name__] = importlib.util.module_from_spec(_hidden)
    _hidden.loader.exec_module(sys.modules[__name__])  # type: ignore[union-attr]
