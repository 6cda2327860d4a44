"""Six short epochs are flat, and one long pass after them keeps something of each step."""
import numpy as np
import tensorflow as tf

weight = tf.Variable(1.0)


@tf.function
def step(batch):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((weight * batch) ** 2)
    weight.assign_sub(0.01 * tape.gradient(loss, weight))


data = tf.data.Dataset.from_tensors(tf.ones(8))
for _ in range(6):
    for batch in data.repeat(10):
        step(batch)
seen = []
for batch in data.repeat(1500):
    step(batch)
    seen.append(np.ones(2**12))  # culprit
