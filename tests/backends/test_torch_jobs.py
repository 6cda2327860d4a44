"""PyTorch, Lightning and the Trainer, with no edit."""

import os
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(os.environ.get("KERAS_BACKEND") != "torch", reason="it needs PyTorch")

HEAD = """
import os, sys, torch
from torch.utils.data import DataLoader, TensorDataset
torch.manual_seed(0)
torch.set_num_threads(1)
rows = int(sys.argv[1])
data = TensorDataset(torch.rand(64, 8).repeat(rows // 64, 1), torch.rand(rows, 1))
net = torch.nn.Linear(8, 1)
"""
JOBS = {
    "plain": """
optimizer = torch.optim.SGD(net.parameters(), 0.01)
for epoch in range(8):
    for x, y in DataLoader(data, 4, shuffle=True):
        optimizer.zero_grad()
        (net(x) - y).square().mean().backward()
        optimizer.step()
    torch.save(net.state_dict(), "saved/model.pt")
""",
    "lightning": """
import lightning
class Module(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = net
    def training_step(self, batch):
        return (net(batch[0]) - batch[1]).square().mean()
    def configure_optimizers(self):
        return torch.optim.SGD(net.parameters(), 0.01)
trainer = lightning.Trainer(max_epochs=8, enable_progress_bar=False, logger=False, default_root_dir="saved")
trainer.fit(Module(), DataLoader(data, 4, shuffle=True))
""",
    "trainer": """
import transformers
class Module(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.net = net
    def forward(self, x, labels):
        return {"loss": (net(x) - labels).square().mean()}
collate = lambda rows: dict(zip(("x", "labels"), map(torch.stack, zip(*rows))))
options = dict(num_train_epochs=8, save_strategy="epoch", report_to=[], disable_tqdm=True, logging_strategy="no")
transformers.Trainer(Module(), transformers.TrainingArguments("saved", **options), collate, data).train()
""",
}
RESULT = "print('result', net.weight.tolist(), torch.rand(1).item())"
DISTRIBUTED = """
torch.distributed.init_process_group("gloo")
net = torch.nn.parallel.DistributedDataParallel(net)
"""
COMPILED = """
optimizer = torch.optim.SGD(net.parameters(), 0.01)
def step(x, y):
    optimizer.step()
    return net(x) - y
print(torch._dynamo.explain(step)(*data[:4]).graph_break_count)
"""


def result_of(run):
    return [line for line in run.stdout.splitlines() if line.startswith("result")]


@pytest.mark.parametrize("job", JOBS)
def test_the_epochs_are_seen_and_the_weights_and_random_numbers_stay(project, job):
    project.write(HEAD, JOBS[job], RESULT)
    project.write("good", name="saved/model.pt")
    watched = project.run("train.py", "128")
    assert (watched.report["verdict"], watched.report["epochs"], watched.report["faults"]) == ("clean", 8, [])
    assert result_of(watched) == result_of(project.python("train.py", "128")) != []


@pytest.mark.parametrize("job", JOBS)
def test_a_trial_shortens_the_epochs_and_saves_nothing(project, job):
    project.write(HEAD, JOBS[job], RESULT)
    project.write("good", name="saved/model.pt")
    trial = project.run("--trial", "40s", "train.py", str(2**20))
    assert (trial.code, trial.report["verdict"], result_of(trial)) == (0, "clean", []), trial.stderr
    assert trial.report["trial"]["is_shortened"] and trial.report["trial"]["epochs"] == 8
    assert trial.report["trial"]["steps_per_epoch"] >= 2**17
    assert [path.read_text() for path in project.folder.glob("saved/**/*") if path.is_file()] == ["good"]


def test_two_ranks_under_torchrun_count_their_epochs_once(project):
    project.write(HEAD, DISTRIBUTED, JOBS["plain"])
    project.write("", name="saved/model.pt")
    launcher = [Path(sys.executable).parent / "torchrun", "--nproc-per-node", "2", "--master-addr", "127.0.0.1"]
    output = project.folder / "out"
    run = project.fitguard("exec", "--output", output, "--", *launcher, "train.py", "128", output=output)
    assert (run.code, run.report["verdict"], run.report["epochs"]) == (0, "clean", 8), run.stderr


def test_a_compiled_step_gets_no_new_graph_break(project):
    project.write(HEAD, COMPILED)
    assert project.run("train.py", "64").stdout == project.python("train.py", "64").stdout != ""


SCORING = """
deep = torch.nn.Sequential(*(layer for _ in range(20) for layer in (torch.nn.Linear(256, 256), torch.nn.Tanh())))
torch.set_grad_enabled(sys.argv[2] != "fixed")
scores = deep(torch.ones(30_000, 256))
"""


def test_gradients_kept_in_evaluation_are_named_and_the_peak_falls_without_them(project):
    project.write(HEAD, SCORING)
    high, low = (project.run("train.py", "64", mode).report for mode in ("high", "fixed"))
    part = next(part for part in high["at_peak"] if part["kind"] != "imports")
    assert part["kind"] == "gradients-in-evaluation" and "no_grad" in part["fix"]
    assert low["peak_bytes"] < high["peak_bytes"] - 300 * 2**20
