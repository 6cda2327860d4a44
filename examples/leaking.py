"""The same training as healthy.py, but it keeps the activations of every epoch when it needs only the last."""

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


class ActivationLog(keras.callbacks.Callback):
    def __init__(self):
        super().__init__()
        self.history = []

    def on_epoch_end(self, epoch, logs=None):
        self.history.append(self.model.layers[0](x).numpy())
        if len(self.history) > 1:
            logs["drift"] = float(np.abs(self.history[-1] - self.history[-2]).mean())


model.fit(x, y, epochs=args.epochs, validation_split=0.2, callbacks=[ActivationLog()], verbose=2)
