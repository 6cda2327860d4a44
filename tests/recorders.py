"""A recorder in the tests' own process."""

from fitguard.boot.current import make_adapter
from fitguard.journal.records import Sample
from fitguard.recorder.peaks import PeakMeter
from fitguard.recorder.recorder import Recorder
from fitguard.recorder.sampler import Sampler


def new_recorder(assignment=None):
    recorder = Recorder(make_adapter, assignment)
    recorder.adapters.imported()
    return recorder


def sampled():
    """The figures of this process now."""
    recorder = new_recorder()
    sample = Sample(process="1", time=0, epochs=1)
    Sampler(recorder.adapters, recorder.cleaner, PeakMeter()).fill(sample)
    return sample
