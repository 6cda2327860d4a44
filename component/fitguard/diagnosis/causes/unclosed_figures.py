from fitguard.diagnosis.clues import Cause

CAUSE = Cause(
    name="unclosed-figures",
    explanation="pyplot keeps every figure until it is closed.",
    fix="Call `plt.close(figure)` after saving it, and keep no reference to it.",
    match=lambda clues: clues.holds("figures") or clues.piles_up("figures"),
)
