from fitguard.diagnosis.clues import Cause

CAUSE = Cause(
    name="log-handlers",
    explanation="A logging handler is added again and again, and the logger keeps each with its open file.",
    fix=("Add the handler once, or call `logger.removeHandler(handler)` and `handler.close()` when done with it."),
    match=lambda clues: (
        clues.holds("log handlers") or (clues.finding.resource == "files" and clues.counts["log handlers"] >= 2)
    ),
)
