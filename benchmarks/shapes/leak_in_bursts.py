"""A wrapper of compiled code loses a reference at every fourth epoch, and no variable leads to the memory."""
import ctypes

import numpy as np

import fitguard


def export(weights):
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(weights.copy()))  # culprit


weights = np.ones(2**20)
for epoch in fitguard.epochs(range(32)):
    weights *= 0.99
    if epoch % 4 == 3:
        export(weights)  # culprit
