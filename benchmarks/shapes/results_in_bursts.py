"""Predictions are kept at every fifth epoch, and saved together at the end."""
import numpy as np

import fitguard

predictions = []
for epoch in fitguard.epochs(range(19)):
    if epoch % 5 == 4:
        predictions.append(np.full(2**20, epoch / 3))
np.save("predictions", np.stack(predictions))
