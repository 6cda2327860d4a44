"""Each of six stages, written out one after another, loads data of its own."""
import keras
import numpy as np


def load():
    return np.random.rand(2**13, 512).astype("float32")


model = keras.Sequential([keras.Input((512,)), keras.layers.Dense(1)])
model.compile("sgd", "mse")
y = np.zeros(64)
news = load()
model.fit(news[:64], y, verbose=0)
books = load()
model.fit(books[:64], y, verbose=0)
forums = load()
model.fit(forums[:64], y, verbose=0)
patents = load()
model.fit(patents[:64], y, verbose=0)
papers = load()
model.fit(papers[:64], y, verbose=0)
manuals = load()
model.fit(manuals[:64], y, verbose=0)
