"""Hand-built samples and runs."""

import gzip

import msgspec

from benchmarks.accuracy import TRACES
from fitguard import journal
from fitguard.analysis.run import Run, assess_run
from fitguard.journal.observations import Event, Frame, Holder, Location, Stack, Statement
from fitguard.journal.records import FORMAT, End, Inspection, Rise, Sample, Start
from fitguard.reports.report import build_report
from fitguard.settings.settings import Settings
from fitguard.sizes import GIB, MIB

BASE = 200 * MIB


def samples(mib, process="1", field="heap", **fields):
    """One sample for each epoch, with `field` that many MiB above its base."""
    return [
        Sample(process=process, time=epoch, epochs=epoch, **{"heap": BASE, **fields, field: BASE + round(size * MIB)})
        for epoch, size in enumerate(mib, 1)
    ]


def start(command=("train.py",), **settings):
    chosen = Settings(**{"memory_limit": 8 * GIB, **settings})
    return Start(format=FORMAT, time=0, command=list(command), settings=chosen, host={"tensorflow": "2.22.0"})


def run_of(records, **settings):
    run = Run(start(**settings))
    run.extend(records)
    return run


def stored(record):
    """The record as it comes back from a journal."""
    return journal.decode(msgspec.json.encode(record))


def judge(records, **settings):
    run = run_of(records, **settings)
    return assess_run(run, run.start.settings)


def report_of(records, ending="finished", status=0, **settings):
    run = run_of(records, **settings)
    return build_report(run, End(time=60, ending=ending, status=status), run.start.settings)


def at(line, file="train.py"):
    return Location(file=file, line=line)


def statement(line, text):
    return Statement(location=at(line), text=text)


def holder(path="kept", mib=2, **fields):
    """A list that has gained one item of `mib` in each of twenty epochs, and that nothing reads."""
    usual = {"type": "list", "contents": ["arrays"], "locations": [at(10)], "reading": "nothing"}
    grown = {"items": 16, "size": round(16 * mib * MIB), "length": 20, "held_bytes": round(20 * mib * MIB)}
    return Holder(path=path, **usual | grown | fields)


def event(kind, times=16, line=20, detail="", **fields):
    return Event(kind=kind, location=at(line), detail=detail, **fields), times


def inspection(*holders, **fields):
    """What grew from epoch 4 to epoch 20."""
    return Inspection(**{"process": "1", "epochs": (4, 20), "steps": (0, 0), "holders": list(holders), **fields})


def growing(mib=2, **fields):
    """Twenty epochs that each keep `mib` more."""
    return samples([mib * epoch for epoch in range(20)], anonymous=BASE, **fields)


def shares(assessment):
    """The severity, cause and MiB per epoch of each finding."""
    return [(finding.severity, finding.kind, round(finding.rate / MIB, 2)) for finding in assessment.findings]


def recorded(workload):
    lines = gzip.decompress((TRACES / f"{workload['name']}.jsonl.gz").read_bytes()).splitlines()
    return [journal.decode(line) for line in lines]


def recorded_report(workload):
    first, *records = recorded(workload)
    run = Run(first)
    run.extend(records)
    return build_report(run, run.end, run.settings)


def stack(line=1, text="", calls="", **fields):
    """`calls` are the libraries' frames, the outermost first, each as "file:function"."""
    inner = [Frame(call.partition(":")[0], 1, call.partition(":")[2], False) for call in reversed(calls.split())]
    return Stack(frames=(*inner, Frame("train.py", line, "<module>", True)), statement=text, **fields)


def rise(low, high, line, text="", calls="", process="1", time=0):
    source = {"train.py": {line: text}}
    return Rise(time=time, process=process, low=low, high=high, stack=stack(line, text, calls), source=source)
