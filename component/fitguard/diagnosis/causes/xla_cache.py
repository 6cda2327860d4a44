from fitguard.diagnosis.clues import Cause, Match

CAUSE = Cause(
    name="xla-cache",
    explanation="XLA keeps every program that it has compiled, and `clear_session` does not empty that cache.",
    fix=(
        "Reuse one compiled model and reset its weights, compile with `jit_compile=False`, or train "
        "each in a child process."
    ),
    match=lambda clues: Match.of(clues.recurring("new XLA model")),
)
