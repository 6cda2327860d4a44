"""What fitguard costs a healthy run, beside plain Python and two usual alternatives. Run it on an idle machine."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from statistics import median

import psutil

from fitguard import journal
from fitguard.journal.records import FORMAT, Sample, Start
from fitguard.probes import process
from fitguard.reports.stored import report_again
from fitguard.settings.settings import Settings
from fitguard.sizes import MIB

SCRIPT = str(Path(__file__).with_name("timed_training.py"))
VARIANTS = ("plain", "fitguard", "gc-callback", "system-metrics")
# Model, seconds an epoch, epochs.
CASES = (("mlp", 1.0, 8), ("cnn", 1.0, 8), ("mlp", 0.1, 40), ("cnn", 0.1, 40))


def measure(folder: Path, variant: str, **options: object) -> dict:
    arguments = [f"--{name}={value}" for name, value in options.items()]
    output = tempfile.mkdtemp(dir=folder)
    prefix = ["-m", "fitguard", "run", "--output", output] if variant == "fitguard" else []
    peer = [f"--peer={variant}"] if variant not in ("plain", "fitguard") else []
    started, outermost = time.perf_counter(), 0
    command = [sys.executable, *prefix, SCRIPT, *peer, *arguments]
    with psutil.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
        while run.poll() is None:
            outermost = max(outermost, process.unreclaimable(run.pid) or 0)
            time.sleep(0.05)
        figures = json.loads(run.stdout.read()) | {"whole": time.perf_counter() - started, "outer": outermost / MIB}
    if variant == "fitguard":
        records = journal.Reader(Path(output, journal.JOURNAL_NAME)).read()
        figures["samples"] = [each for each in records if isinstance(each, Sample) and each.ends_epoch]
    return figures


def spread(values: list[float], digits: int = 2) -> str:
    return f"{median(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def pauses(samples: list[Sample]) -> str:
    share = sum(each.pause for each in samples) / sum(each.pause + each.seconds for each in samples)
    epoch = median(each.seconds for each in samples)
    return f"pause {spread([each.pause * 1000 for each in samples], 1)} ms, {share:.1%} of {epoch:.3f} s epochs"


def steps_for(folder: Path, model: str, seconds: float) -> int:
    """The steps that make an epoch last this long. An epoch also has a cost of its own, hence two trials."""
    (few, short), (many, long) = ((steps, epoch_seconds(folder, model, steps)) for steps in (10, 100))
    return max(1, round(few + (many - few) * (seconds - short) / (long - short)))


@cache
def epoch_seconds(folder: Path, model: str, steps: int) -> float:
    return median(each.seconds for each in measure(folder, "fitguard", model=model, epochs=7, steps=steps)["samples"])


def compare(folder: Path, repeats: int) -> None:
    rounds = []
    for model, seconds, epochs in CASES:
        options = {"model": model, "epochs": epochs, "steps": steps_for(folder, model, seconds)}
        # Each round starts with another variant, so that none always follows the same one.
        orders = [VARIANTS[turn % 4 :] + VARIANTS[: turn % 4] for turn in range(repeats)]
        case = [{variant: measure(folder, variant, **options) for variant in order} for order in orders]
        print(f"{model}, {seconds} s epochs: plain fit {spread([each['plain']['fit'] for each in case])} s")
        for variant in VARIANTS[1:]:
            print(f"  {variant}: {spread([each[variant]['fit'] / each['plain']['fit'] for each in case])} times")
        guarded = [each["fitguard"] for each in case]
        print(" ", pauses([sample for each in guarded for sample in each["samples"]]))
        print(f"  supervisor: {spread([100 * each['parent'] / each['fit'] for each in guarded], 1)}% of a core")
        rounds += case
    for label, field in (("seconds added to a run", "whole"), ("MiB added to the training process", "anonymous")):
        print(label, spread([each["fitguard"][field] - each["plain"][field] for each in rounds], 1))
    print("MiB in the supervisor", spread([each["fitguard"]["outer"] for each in rounds], 0))


def loads(folder: Path, repeats: int) -> None:
    for load in ("objects", "arrays", "mlflow"):
        print(f"with {load}:", pauses(measure(folder, "fitguard", load=load, epochs=100, steps=30)["samples"]))


def leaking(folder: Path, repeats: int) -> None:
    pairs = [
        [measure(folder, variant, load="leak", epochs=100, steps=30) for variant in VARIANTS[:2]]
        for _ in range(repeats)
    ]
    print(f"100 leaking epochs: plain fit {spread([plain['fit'] for plain, _ in pairs])} s")
    print(f"  with diagnosis: {spread([guarded['fit'] / plain['fit'] for plain, guarded in pairs])} times")
    print(" ", pauses([sample for _, guarded in pairs for sample in guarded["samples"]]))


def length(folder: Path, repeats: int) -> None:
    run = measure(folder, "fitguard", epochs=10_000, steps=1, stream="yes")
    for end in (1_000, 10_000):
        samples = run["samples"][end - 500 : end]
        print(f"at epoch {end}: {pauses(samples)}, live heap {samples[-1].live / MIB:.1f} MiB")
    print(f"supervisor's peak: {run['outer']:.0f} MiB")


def decide(folder: Path, repeats: int) -> None:
    path = folder / journal.JOURNAL_NAME
    path.touch()
    journal.append(path, Start(format=FORMAT, time=0, command=["train.py"], settings=Settings(), host={}))
    sample = measure(folder, "fitguard", epochs=2, steps=1)["samples"][-1]
    for epoch in range(1, 1_000_001):
        sample.epochs = sample.steps = epoch
        journal.append(path, sample)
    started = time.perf_counter()
    report_again(folder)
    print(f"deciding on a million samples: {time.perf_counter() - started:.1f} s")


def objects(folder: Path, repeats: int) -> None:
    pairs = [
        [measure(folder, variant, load="objects-and-leak", epochs=100, steps=10) for variant in VARIANTS[:2]]
        for _ in range(repeats)
    ]
    ratios = [guarded["cpu"] / plain["cpu"] for plain, guarded in pairs]
    print(f"a leak beside 12 million objects: {spread(ratios)} times plain Python's processor time")
    longest = [max(sample.pause for sample in guarded["samples"]) for _, guarded in pairs]
    shares = [100 * sum(sample.pause for sample in guarded["samples"]) / guarded["whole"] for _, guarded in pairs]
    print(f"  longest pause {spread(longest)} s; all pauses {spread(shares, 1)}% of the run")


def children(folder: Path, repeats: int) -> None:
    added = json.loads(output_of(folder, "timed_children.py"))
    print(f"added to the start of a child Python: {1000 * added:.1f} ms of processor time")


def steps(folder: Path, repeats: int) -> None:
    added = json.loads(output_of(folder, "timed_steps.py"))
    print(f"added to a step of a custom loop: {1e6 * added['median']:.1f} µs, {1e6 * added['mean']:.1f} with samples")


def output_of(folder: Path, script: str, *arguments: str, options: tuple[str, ...] = ()) -> bytes:
    command = [sys.executable, "-m", "fitguard", "run", *options, str(Path(__file__).parent / script), *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout


def short_epochs(folder: Path, repeats: int) -> None:
    for model in ("mlp", "cnn"):
        options = {"model": model, "epochs": 100, "steps": steps_for(folder, model, 0.1)}
        samples = [sample for _ in range(repeats) for sample in measure(folder, "fitguard", **options)["samples"]]
        print(f"{model}, healthy: {pauses(samples)}")


def ends(folder: Path, repeats: int) -> None:
    (folder / "sleeping.py").write_text("import time\nprint(time.time())\ntime.sleep(10)\nprint(time.time())\n")
    starts, stops = [], []
    for _ in range(repeats):
        started = time.time()
        first, last = map(float, output_of(folder, str(folder / "sleeping.py")).split())
        starts.append(first - started)
        stops.append(time.time() - last)
    print(f"a script that sleeps 10 s begins after {spread(starts)} s, and its run ends {spread(stops)} s after it")


def kinds(folder: Path, repeats: int) -> None:
    """Each kind that this Python has the library for."""
    for kind in filter(find_spec, ("pandas", "torch", "lightning", "jax")):
        output = Path(tempfile.mkdtemp(dir=folder))
        figures = json.loads(output_of(folder, "timed_kinds.py", kind, options=("--output", str(output))))
        records = journal.Reader(output / journal.JOURNAL_NAME).read()
        paused = sum(each.pause for each in records if isinstance(each, Sample) and each.time > figures["began"])
        hook = f"; its hook adds {1e6 * figures['hook']:.1f} µs to a step" if "hook" in figures else ""
        print(f"{kind}: pauses are {paused / figures['seconds']:.2%} of the work{hook}")


def main() -> None:
    parts = {
        part.__name__: part
        for part in (objects, children, steps, short_epochs, ends, kinds, compare, loads, leaking, length, decide)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "empty.py").touch()
        output_of(Path(folder), f"{folder}/empty.py")  # Creates the MLflow store.
        for name in options.parts or parts:
            parts[name](Path(folder), options.repeats)


if __name__ == "__main__":
    main()
