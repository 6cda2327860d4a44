from fitguard.diagnosis.clues import Cause

CAUSE = Cause(
    name="threads",
    explanation="Threads are started and never end.",
    fix="Create one thread pool and reuse it, or shut each one down.",
    match=lambda clues: clues.finding.resource == "threads",
)
