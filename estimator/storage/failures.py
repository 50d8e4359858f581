"""Turning what drivers raise into errors that name the cause and the remedy."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import URL
from sqlalchemy.exc import DBAPIError

from estimator.errors import EstimatorError, UnavailableError
from estimator.storage.urls import describe, without_secrets

_DRIVER_PACKAGES = {"duckdb", "_duckdb", "psycopg", "trino", "sqlalchemy", "requests"}
_LOCKED = re.compile(r"could not set lock|being used by another process|different config", re.I)
_FULL = re.compile(r"no space left|disk full|file too large|quota exceeded", re.I)
_REFUSED = re.compile(r"authentication failed|no password supplied|FATAL: .* does not exist", re.I)
_AWAY = re.compile(
    r"connection (failed|refused|is closed|is lost|is bad|timeout|aborted|reset)"
    r"|closed the connection|terminating connection|consuming input failed|resolve host"
    r"|deadlock detected|could not serialize|failed to (execute|fetch)"
    r"|REMOTE_(TASK|HOST)|TOO_MANY_REQUESTS_FAILED|PAGE_TRANSPORT|NO_NODES_AVAILABLE|SERVER_S",
    re.I,
)


class QueryError(EstimatorError):
    """The database refused a statement."""

    def __init__(self, message: str, cause: str) -> None:
        super().__init__(message)
        self.cause = cause


@contextmanager
def explained(url: URL) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if type(error).__module__.partition(".")[0] not in _DRIVER_PACKAGES:
            raise
        # The driver's own error can hold the URL, so it stays out of tracebacks and logs.
        raise _explain(error, url) from None


def _first_paragraph(text: str) -> str:
    return " ".join(re.split(r"\n\n|\nLINE \d+:", text)[0].split()).rstrip(".")[:600]


def _explain(error: Exception, url: URL) -> EstimatorError:
    raised = str(error.orig if isinstance(error, DBAPIError) else error)
    # A password may be a common word, so the kind of failure is told before it is hidden.
    text, cause = _first_paragraph(raised), _first_paragraph(without_secrets(raised, url))
    name = describe(url)
    if _LOCKED.search(text):
        return UnavailableError(
            f"{name} is locked by another program or a long run. Close that or let it finish, "
            f"and let readers use the Parquet files under published/. ({cause})"
        )
    if _FULL.search(text):
        return EstimatorError(
            f"The disk under {name} is full. Nothing was lost: free some space and run again. "
            f"({cause})"
        )
    if _REFUSED.search(text):
        return EstimatorError(
            f"{name} refused the login. Check the user, password and database name. ({cause})"
        )
    if _AWAY.search(text) or getattr(error, "connection_invalidated", False):
        return UnavailableError(
            f"Cannot reach {name}. Nothing was lost: check that it is up, and run again. ({cause})"
        )
    return QueryError(f"{name} reported: {cause}.", cause)
