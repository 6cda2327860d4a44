"""Works for ten seconds with the library that the argument names. Prints the figures as JSON."""

import json
import sys
import time
from statistics import median

import numpy as np

SECONDS = 10
CALLS = 5000


def with_pandas():
    import pandas as pd

    table = pd.DataFrame(np.random.default_rng(0).integers(0, 1000, (500_000, 4)))
    return lambda: table.groupby(0).mean()


def with_jax():
    import jax

    gradient = jax.jit(jax.grad(lambda weights: jax.numpy.tanh(weights @ weights).sum()))
    return lambda: gradient(np.ones((256, 256), "float32")).block_until_ready()


def torch_parts():
    import torch

    net = torch.nn.Sequential(torch.nn.Linear(128, 512), torch.nn.ReLU(), torch.nn.Linear(512, 1))
    return net, torch.optim.Adam(net.parameters()), torch.utils.data.DataLoader(torch.rand(2**14, 128), 64)


def with_torch():
    net, optimizer, loader = torch_parts()

    def epoch():
        for batch in loader:
            optimizer.zero_grad()
            net(batch).var().backward()
            optimizer.step()

    return epoch


def with_lightning():
    import lightning

    net, optimizer, loader = torch_parts()

    class Module(lightning.LightningModule):
        def training_step(self, batch):
            return net(batch).var()

        def configure_optimizers(self):
            return optimizer

    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    return lambda: lightning.Trainer(max_time={"seconds": SECONDS}, enable_model_summary=False, **quiet).fit(
        Module(), loader
    )


def seconds_of_torchs_hook():
    from torch.optim.optimizer import _global_optimizer_post_hooks

    [hook] = _global_optimizer_post_hooks.values()
    times = []
    for _ in range(CALLS):
        started = time.perf_counter()
        hook(None, (), {})
        times.append(time.perf_counter() - started)
    return median(times)


work = globals()[f"with_{sys.argv[1]}"]()
began = time.time()
while time.time() < began + SECONDS:
    work()
figures = {"began": began, "seconds": time.time() - began}
print(json.dumps(figures | ({"hook": seconds_of_torchs_hook()} if sys.argv[1] == "torch" else {})))
