"""The exceptions that fitguard raises, and the exit codes that it ends with."""

EXIT_FAILED = 1
EXIT_USAGE = 2
EXIT_LEAK = 23
EXIT_INCONCLUSIVE = 24
EXIT_REGRESSION = 25
EXIT_OUT_OF_MEMORY = 137


class FitguardError(Exception):
    """Base class of every error that fitguard raises."""


class UsageError(FitguardError, ValueError):
    """Input that cannot be used. The message is one line and says what to do."""


class FolderTakenError(UsageError):
    """A checkpoint folder is in use, or its run has passed already."""


class LeakError(FitguardError):
    """Memory leaked, and the caller asked for that to be an error."""
