"""What an error from MLflow's client says: its cause, and whether and when to try again."""

import time
import traceback
from collections.abc import Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

from fitguard.redaction import redact

_TOO_MANY_REQUESTS = 429
_FIRST_SERVER_ERROR = 500


class Failure(NamedTuple):
    cause: str
    # Of the server's answer, if there was one.
    status: int | None
    retry_after: float

    @property
    def is_busy(self) -> bool:
        return self.status is not None and (self.status == _TOO_MANY_REQUESTS or self.status >= _FIRST_SERVER_ERROR)


def failure_of(error: BaseException) -> Failure:
    """Describes the innermost error, without secrets: MLflow wraps a refused connection in four others."""
    chain = list(_chain(error))
    text = redact(" ".join(str(chain[-1]).split()))[:300] or type(chain[-1]).__name__
    # MLflow's errors leave out the headers, and for an answer in JSON the status too. Their frames still have both.
    frames = (frame for link in chain for frame, _ in traceback.walk_tb(link.__traceback__))
    response = next((one for one in (frame.f_locals.get("response") for frame in frames) if _status(one)), None)
    if response is None:
        return Failure(text, None, 0.0)
    return Failure(
        f"HTTP {_status(response)}, {text}", _status(response), _seconds(response.headers.get("Retry-After"))
    )


def cause_of(error: BaseException) -> str:
    return failure_of(error).cause


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _status(response: Any) -> int | None:
    """Of a response from requests or from urllib3."""
    status = getattr(response, "status_code", None) or getattr(response, "status", None)
    return status if isinstance(status, int) and hasattr(response, "headers") else None


def _seconds(header: str | None) -> float:
    """Retry-After is a number of seconds, or a date."""
    text = (header or "").strip()
    if text.isdecimal():
        return float(text)
    with suppress(ValueError, TypeError):
        return max(0.0, parsedate_to_datetime(text).timestamp() - time.time())
    return 0.0
