"""A small leak, and a validation set that is loaded halfway."""
import numpy as np

import fitguard

previews, validation = [], None
for epoch in fitguard.epochs(range(20)):
    previews.append(np.full(2**18, epoch / 3))  # culprit
    if epoch == 17:
        validation = np.ones(2**25)
    if validation is not None:
        print(validation.mean())
