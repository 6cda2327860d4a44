from fitguard.diagnosis.clues import Cause

CAUSE = Cause(
    name="worker-process",
    explanation="A long-lived worker process keeps more and more.",
    fix=(
        "Bound or remove what the worker's code keeps between tasks, or renew the workers with "
        "`Pool(maxtasksperchild=...)`."
    ),
    match=lambda clues: clues.finding.signal == "workers",
)
