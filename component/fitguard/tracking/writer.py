"""Every write to an MLflow run goes through here."""

import io
from collections.abc import Iterable, Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple

from fitguard.tracking.keys import valid_key

ARTIFACTS = "fitguard"
_LONGEST_TAG = 5000
_LONGEST_PARAM = 500


class Point(NamedTuple):
    """One value of a metric."""

    key: str
    value: float
    # The time of sampling, not of sending: MLflow then stores a point that is sent twice once.
    timestamp: int
    step: int


class RunWriter(NamedTuple):
    """Any call may fail and be repeated."""

    client: Any
    run_id: str

    def tags(self, tags: Mapping[str, str]) -> None:
        from mlflow.entities import RunTag

        entries = [RunTag(valid_key(name), value[:_LONGEST_TAG]) for name, value in tags.items()]
        self.client.log_batch(self.run_id, tags=entries)

    def points(self, points: Iterable[Point]) -> None:
        from mlflow.entities import Metric

        self.client.log_batch(self.run_id, metrics=[Metric(*point) for point in points])

    def params(self, params: Mapping[str, object]) -> None:
        """Adds those that are new. A param can never change, and one conflict would lose the whole batch."""
        from mlflow.entities import Param

        logged = self.client.get_run(self.run_id).data.params
        texts = {valid_key(name): str(value)[:_LONGEST_PARAM] for name, value in params.items() if value is not None}
        self.client.log_batch(self.run_id, params=[Param(*pair) for pair in texts.items() if pair[0] not in logged])

    def files(self, paths: Iterable[Path]) -> None:
        for path in paths:
            self.client.log_artifact(self.run_id, str(path), ARTIFACTS)

    def status(self, status: str) -> None:
        if status == "RUNNING":
            self.client.update_run(self.run_id, status)
            return
        # MLflow prints links to stdout, which belongs to the script.
        with redirect_stdout(io.StringIO()):
            self.client.set_terminated(self.run_id, status)
