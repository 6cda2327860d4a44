from fitguard.diagnosis.clues import Cause

CAUSE = Cause(
    name="unclosed-mappings",
    explanation="Memory is mapped again and again, and never unmapped.",
    fix="Close each `mmap` or shared memory block when done with it, or reuse one.",
    match=lambda clues: clues.holds("mappings") or (clues.holder is None and clues.finding.signal == "shared"),
)
