"""Pretraining loses references that no variable leads to, and the fine-tuning after it is flat."""
import ctypes

import numpy as np

import fitguard


def pretrain(weights):
    for _ in range(16):
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(weights.copy()))  # culprit
        fitguard.epoch()


def fine_tune(weights):
    for _ in range(16):
        weights *= 0.99
        fitguard.epoch()


weights = np.ones(2**20)
pretrain(weights)
fine_tune(weights)
