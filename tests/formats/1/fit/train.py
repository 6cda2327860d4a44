import json
import os

import keras
import numpy as np

model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1, kernel_initializer="ones")])
model.compile(keras.optimizers.Adam(0.1), "mse")
crash = keras.callbacks.LambdaCallback(
    on_epoch_begin=lambda epoch, _: epoch == 2 and "CRASH" in os.environ and os._exit(9)
)
model.fit(np.eye(2), np.array([3.0, -1.0]), epochs=4, shuffle=False, verbose=0, callbacks=[crash])
print(json.dumps(model.get_weights()[0].ravel().tolist()))
