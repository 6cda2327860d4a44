"""fitguard's own log, which `--verbose` turns on in the supervisor and in each process of the script."""

import logging

# Not from `getLogger`: the script's own logging setup must neither receive this log nor disable it.
log = logging.Logger("fitguard", logging.CRITICAL)


def show_log() -> None:
    """Sends the log to stderr."""
    if not log.handlers:
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter("fitguard: [%(process)d %(module)s] %(message)s"))
        log.addHandler(handler)
    log.setLevel(logging.DEBUG)
    log._cache.clear()  # type: ignore[attr-defined]  # `setLevel` clears it only for the loggers of `getLogger`.
