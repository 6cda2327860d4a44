"""A small leak, and warm-up data that is dropped near the end."""
import numpy as np

import fitguard

previews, warm_up = [], np.ones(2**25)
for epoch in fitguard.epochs(range(20)):
    previews.append(np.full(2**18, epoch / 3))  # culprit
    if epoch < 18:
        print(warm_up.mean())
    else:
        warm_up = None
