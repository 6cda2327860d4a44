from fitguard.diagnosis.clues import Cause

CAUSE = Cause(
    name="open-files",
    explanation="Files or sockets are opened and never closed.",
    fix="Open them in a `with` block, or close each when done with it.",
    match=lambda clues: clues.finding.resource == "files",
)
