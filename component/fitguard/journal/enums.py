"""The fixed words of journals and reports. Each is also the string that is stored."""

from fitguard.word import Word


class Verdict(Word):
    """What a run is judged to be, worst first."""

    LEAK = "leak"
    INCONCLUSIVE = "inconclusive"
    CLEAN = "clean"


class Severity(Word):
    """How serious a finding is, worst first."""

    LEAK = "leak"
    ACCEPTED = "accepted"
    MINOR = "minor"
    BOUNDED = "bounded"


class Ending(Word):
    """How a run came to its end."""

    FINISHED = "finished"
    CRASHED = "crashed"
    STOPPED = "stopped"
    OUT_OF_MEMORY = "out_of_memory"
    INTERRUPTED = "interrupted"
    # Ended by us, since a trial had seen enough.
    TRIAL = "trial"
    # Only a member of a distributed job ends so: it fell silent without a report.
    DIED = "died"
    # Only in the report that MLflow gets while the job goes on.
    RUNNING = "running"


class Resource(Word):
    """What can grow, besides a device, which goes by a name such as "gpu:0"."""

    MEMORY = "memory"
    THREADS = "threads"
    FILES = "files"


class StopReason(Word):
    """Why fitguard ends a script."""

    LEAK = "leak"
    MEMORY = "memory"
    TRIAL = "trial"
    # A checkpoint or an argument could not be used.
    REFUSED = "refused"


class Unit(Word):
    """What the ticks of a phase count."""

    STEP = "step"
    # Of `predict` and its like.
    CALL = "call"
    SECOND = "second"


class Obstacle(Word):
    """Why the stacks of a job's processes cannot be read."""

    NO_READER = "no reader"
    NOT_PERMITTED = "not permitted"
    UNSUPPORTED = "unsupported"
