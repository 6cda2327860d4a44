"""A custom loop under MultiWorkerMirroredStrategy. Start it on each worker, with that worker's TF_CONFIG."""

import argparse

import keras
import numpy as np
import tensorflow as tf

parser = argparse.ArgumentParser()
parser.add_argument("--epochs", type=int, default=12)
parser.add_argument("--leaking-worker", type=int, help="the index of a worker that keeps 10 MiB in each epoch")
args = parser.parse_args()

strategy = tf.distribute.MultiWorkerMirroredStrategy()
keras.utils.set_random_seed(0)
x = np.random.rand(256, 8).astype("float32")
data = strategy.experimental_distribute_dataset(tf.data.Dataset.from_tensor_slices((x, x.sum(axis=1))).batch(32))
with strategy.scope():
    model = keras.Sequential([keras.Input((8,)), keras.layers.Dense(16, "relu"), keras.layers.Dense(1)])
    optimizer = keras.optimizers.SGD()


def replica_step(inputs, targets):
    with tf.GradientTape() as tape:
        loss = tf.nn.compute_average_loss((model(inputs)[:, 0] - targets) ** 2)
    optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_weights), model.trainable_weights, strict=True))
    return loss


@tf.function
def step(batch):
    return strategy.reduce("SUM", strategy.run(replica_step, batch), axis=None)


snapshots = []
for epoch in range(args.epochs):
    for batch in data:
        loss = step(batch)
    print(f"epoch {epoch + 1}: loss {float(loss):.4f}", flush=True)
    if strategy.cluster_resolver.task_id == args.leaking_worker:
        snapshots.append(np.ones(10 * 2**17))
