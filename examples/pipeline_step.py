"""Trains on a data set from an earlier pipeline step, and saves the model for a later one."""

import argparse
import os

import keras
import numpy as np

parser = argparse.ArgumentParser()
parser.add_argument("--data", required=True)
parser.add_argument("--leak", choices=["yes", "no"], default="no")
args = parser.parse_args()

data = np.load(args.data)
x, y = data["x"], data["y"]
model = keras.Sequential([keras.Input((64,)), keras.layers.Dense(256, "relu"), keras.layers.Dense(10, "softmax")])
model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
activations = []


def keep_activations(epoch, logs):
    if args.leak == "no":
        activations.clear()
    activations.append(model.layers[0](x).numpy())


model.fit(x, y, epochs=12, callbacks=[keras.callbacks.LambdaCallback(on_epoch_end=keep_activations)], verbose=2)
model.save(os.path.join(os.environ["FITGUARD_MODEL"], "digits.keras"))
