from fitguard.diagnosis.clues import Cause

CAUSE = Cause(
    name="kept-objects",
    explanation="Python objects are kept, and more are added as training goes on.",
    fix="Write the records to a file, or keep a summary or only the last few.",
    match=lambda clues: clues.holder is not None,
)
