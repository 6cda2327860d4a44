"""Hears of the MLflow runs that the script creates."""

from collections.abc import Callable, Iterable
from typing import Any

from fitguard.inspection.adapter import Adapter, Patch
from fitguard.journal.records import TRIAL_TAG, ScriptRun
from fitguard.recorder.recorder import Recorder
from fitguard.settings.tracking_uri import absolute_uri, stored_uri


class LibraryAdapter(Adapter):
    def __init__(self, recorder: Recorder) -> None:
        self._reporter = recorder.reporter
        self._is_trial = recorder.trial is not None

    def patches(self, library: str) -> Iterable[Patch]:
        yield Patch("the script's runs", "mlflow:MlflowClient.create_run", self._create_run)

    def _create_run(self, original: Callable[..., Any], /, client: Any, *args: Any, **kwargs: Any) -> Any:
        run = original(client, *args, **kwargs)
        with self._reporter.guard("noting the script's MLflow run"):
            uri = stored_uri(absolute_uri(str(client.tracking_uri)))
            info = run.info
            record = ScriptRun(
                process=self._reporter.process, run_id=info.run_id, experiment_id=info.experiment_id, uri=uri
            )
            self._reporter.write(record)
            if self._is_trial:
                client.set_tag(info.run_id, TRIAL_TAG, "true")
        return run
