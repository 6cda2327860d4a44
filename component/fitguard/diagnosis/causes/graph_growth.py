from fitguard.diagnosis.clues import Cause, Match

CAUSE = Cause(
    name="graph-growth",
    explanation="Operations are added to a graph inside the loop, and a graph never lets go of one.",
    fix=("Build every operation before the loop. `session.graph.finalize()` then raises at any line that adds one."),
    match=lambda clues: clues.piles_up("graph operations") and (Match.of(clues.recurring("newest operation")) or True),
)
