"""A leak so fast that the limit comes before a fifth epoch."""
import ctypes
import time

import numpy as np

import fitguard

for epoch in fitguard.epochs(range(20)):
    for batch in range(22):
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(np.full(2**20, batch / 3)))  # culprit
        time.sleep(0.03)
