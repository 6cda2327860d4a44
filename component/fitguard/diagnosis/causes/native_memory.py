from fitguard.diagnosis.clues import Cause, Match

CAUSE = Cause(
    name="native-memory",
    explanation=(
        "Memory that this line allocates is never freed, and no Python collection that fitguard can reach holds it."
    ),
    fix="Free what native code hands out. If a library keeps it, look for a method that closes or resets it.",
    match=lambda clues: Match.of(clues.recurring("foreign allocation")) or bool(clues.sites),
)
