"""A check keeps its predictions only to count them, and drops them before training."""
import keras
import numpy as np

model = keras.Sequential([keras.Input((8,)), keras.layers.Dense(4096)])
model.compile("sgd", "mse")
x = np.ones((64, 8), "float32")
outputs = []
for _ in range(40):
    outputs.append(model.predict_on_batch(x))
print(len(outputs))
del outputs
model.fit(x, np.zeros((64, 4096)), epochs=8, verbose=0)
