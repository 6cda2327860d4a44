"""Stochastic weight averaging in constant memory: the fix for keeping a snapshot of the weights for each epoch.

Run it to compare the compiled version's speed with the eager one's.
"""

import time

import keras
import tensorflow as tf
from sklearn.datasets import load_digits


class AveragedTraining:
    def __init__(self, model, optimizer, loss, compiled=True):
        self.model, self.optimizer, self.loss = model, optimizer, loss
        # Every variable exists before the first trace, so that there is only one.
        optimizer.build(model.trainable_variables)
        self.means = [tf.Variable(tf.zeros_like(each), trainable=False) for each in model.trainable_variables]
        self.count = tf.Variable(0.0, trainable=False)
        if compiled:
            self.step, self.update, self.swap = map(tf.function, (self.step, self.update, self.swap))

    def step(self, x, y):
        with tf.GradientTape() as tape:
            loss = self.loss(y, self.model(x, training=True))
        self.optimizer.apply(tape.gradient(loss, self.model.trainable_variables), self.model.trainable_variables)
        return loss

    def update(self):
        """Takes the current weights into the running mean."""
        self.count.assign_add(1)
        for mean, weight in zip(self.means, self.model.trainable_variables, strict=True):
            mean.assign_add((weight - mean) / self.count)

    def swap(self):
        """Exchanges the weights with their mean. Batch normalisation then needs a pass to renew its statistics."""
        for mean, weight in zip(self.means, self.model.trainable_variables, strict=True):
            current = tf.identity(weight)
            weight.assign(mean)
            mean.assign(current)


def train(compiled, epochs=5):
    keras.utils.set_random_seed(0)
    x, y = load_digits(return_X_y=True)
    batches = tf.data.Dataset.from_tensor_slices(((x / 16).astype("float32"), y)).batch(64, drop_remainder=True)
    model = keras.Sequential([keras.Input((64,)), keras.layers.Dense(64, "relu"), keras.layers.Dense(10, "softmax")])
    training = AveragedTraining(
        model, keras.optimizers.SGD(0.5), keras.losses.SparseCategoricalCrossentropy(), compiled
    )
    started = time.perf_counter()
    for _ in range(epochs):
        for batch in batches:
            training.step(*batch)
        training.update()
    training.swap()
    accuracy = (model(x / 16).numpy().argmax(axis=1) == y).mean()
    print(f"{'compiled' if compiled else 'eager'}: {time.perf_counter() - started:.2f} s, accuracy {accuracy:.3f}")


if __name__ == "__main__":
    train(compiled=True)
    train(compiled=False)
