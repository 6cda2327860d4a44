import json
import os

import keras
import tensorflow as tf

import fitguard

model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1, kernel_initializer="ones")])
optimizer = keras.optimizers.Adam(0.1)
checkpoints = fitguard.Checkpoints(model=model, optimizer=optimizer)
for epoch in fitguard.epochs(range(checkpoints.restore(), 4)):
    if epoch == 2 and "CRASH" in os.environ:
        os._exit(9)
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((model(tf.eye(2)) - [[3.0], [-1.0]]) ** 2)
    optimizer.apply(tape.gradient(loss, model.trainable_weights), model.trainable_weights)
    checkpoints.save(epoch + 1)
print(json.dumps(model.get_weights()[0].ravel().tolist()))
