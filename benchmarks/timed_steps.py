"""Times a tiny training step with and without fitguard's hook, in pairs. Prints the figures as JSON."""

import json
import time
from array import array
from statistics import mean, median

import tensorflow as tf

PAIRS = 20_000

weight = tf.Variable(1.0)


@tf.function
def step(batch):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((weight * batch) ** 2)
    weight.assign_sub(0.01 * tape.gradient(loss, weight))


def seconds_of_a_step(call):
    started = time.thread_time()
    call(step, batch)
    return time.thread_time() - started


def seconds_added(hooked_first):
    """Single steps, since the cores' speed drifts by more than the hook's cost within a few hundred."""
    calls = [hooked, hooked.__wrapped__] if hooked_first else [hooked.__wrapped__, hooked]
    seconds = {call: seconds_of_a_step(call) for call in calls}
    return seconds[hooked] - seconds[hooked.__wrapped__]


batch = tf.ones(8)
step(batch)
hooked = type(step).__call__
added = array("d", bytes(8 * PAIRS))  # A list that grew would be looked into, as in a job that leaks.
for pair in range(PAIRS):
    added[pair] = seconds_added(hooked_first=pair % 2)
print(json.dumps({"median": median(added), "mean": mean(added)}))
