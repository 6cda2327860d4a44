"""The verdict on a run that is still going. The supervisor asks for it, and so do the tools that judge in process."""

from typing import NamedTuple

from fitguard.analysis.assess import is_confirmed
from fitguard.analysis.findings import Assessment
from fitguard.analysis.run import Run, assess_run
from fitguard.budget import Budget
from fitguard.journal.records import FORMAT, Start
from fitguard.settings.settings import Settings

_SHARE_OF_TIME = 0.005
_RESERVE_SECONDS = 0.5


class Judgement(NamedTuple):
    assessment: Assessment
    # Whether the evidence of a leak is strong enough to act on before the job has ended.
    confirmed: bool = False


def judge(run: Run) -> Judgement:
    assessment = assess_run(run, run.settings)
    latest = (run.series[finding.key].last for finding in assessment.findings)
    pairs = zip(assessment.findings, latest, strict=True)
    return Judgement(assessment, any(sample and is_confirmed(finding, sample) for finding, sample in pairs))


def run_in_process(settings: Settings) -> Run:
    """An empty run, for a judge that gets its records straight from the recorder."""
    return Run(Start(format=FORMAT, time=0, command=[], settings=settings, host={}))


class LiveJudge:
    """Judges a run anew when it has new evidence, as often as a small share of the time allows."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._budget = Budget(_SHARE_OF_TIME, _RESERVE_SECONDS)
        self._judged = 0

    def news(self) -> Judgement | None:
        if self._run.news_count == self._judged or not self._budget.available():
            return None
        self._judged = self._run.news_count
        with self._budget.spending():
            return judge(self._run)

    def confirms_leak(self) -> bool:
        """A process that nothing has had to look into has no growth to judge."""
        judgement = self.news() if self._run.inspections else None
        return judgement is not None and judgement.confirmed
