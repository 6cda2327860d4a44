"""A memo of short vectors gets ever more hits, and its items are too small to be watched."""
import numpy as np

import fitguard

rng = np.random.default_rng(0)
vectors = {}


def embed(word):
    if word not in vectors:
        vectors[word] = rng.random(256)
    return vectors[word]


for epoch in fitguard.epochs(range(16)):
    print(sum(embed(f"word {number}").sum() for number in rng.zipf(1.3, 8000)))
