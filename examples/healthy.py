"""Trains a small network on scikit-learn's digits, and reports how far its hidden layer drifts each epoch."""

import argparse

import keras
import numpy as np
from sklearn.datasets import load_digits

parser = argparse.ArgumentParser()
parser.add_argument("--epochs", type=int, default=15)
parser.add_argument("--lr", type=float, default=0.001)
args = parser.parse_args()

x, y = load_digits(return_X_y=True)
x = (x / 16).astype("float32")
model = keras.Sequential([keras.Input((64,)), keras.layers.Dense(256, "relu"), keras.layers.Dense(10, "softmax")])
model.compile(keras.optimizers.Adam(args.lr), "sparse_categorical_crossentropy", metrics=["accuracy"])


class Drift(keras.callbacks.Callback):
    previous = None

    def on_epoch_end(self, epoch, logs=None):
        hidden = self.model.layers[0](x).numpy()
        if self.previous is not None:
            logs["drift"] = float(np.abs(hidden - self.previous).mean())
        self.previous = hidden


model.fit(x, y, epochs=args.epochs, validation_split=0.2, callbacks=[Drift()], verbose=2)
