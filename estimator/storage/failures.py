"""Turning what drivers raise into errors that name the cause and the remedy."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum

from sqlalchemy import URL
from sqlalchemy.exc import DBAPIError

from estimator.errors import EstimatorError, SettingsError, UnavailableError
from estimator.storage.urls import describe, without_login, without_secrets


class QueryError(EstimatorError):
    """The database refused a statement."""

    def __init__(self, message: str, cause: str) -> None:
        super().__init__(message)
        self.cause = cause


class NameTakenError(QueryError):
    """A statement would create what is there already."""


class LockedError(UnavailableError):
    """Someone else holds what a statement needs."""


class Failure(Enum):
    """The kinds into which an engine sorts its driver's errors, each with what users are told."""

    STATEMENT = QueryError, "{name} reported: {cause}."
    NAME_TAKEN = NameTakenError, "{name} reported: {cause}."
    DENIED = (
        QueryError,
        "{name} reported: {cause}. Grant that to this user, or connect as the owner.",
    )
    AWAY = (
        UnavailableError,
        "Cannot reach {name}. Nothing was lost: check that it is up, and run again. ({cause})",
    )
    FILE_LOCKED = (
        LockedError,
        "{name} is locked by another program or a long run. Close that or let it finish, and let "
        "readers use the Parquet files under published/. ({cause})",
    )
    BLOCKED = (
        LockedError,
        "Another session on {name}, such as a backup or an open transaction, is in the way. "
        "Nothing was lost: let it finish, and run again. ({cause})",
    )
    FULL = (
        EstimatorError,
        "The disk under {name} is full. Nothing was lost: free some space and run again. ({cause})",
    )
    CUT_SHORT = (
        EstimatorError,
        "A time limit or a person stopped the work on {name}. Nothing was lost: raise the "
        "limit, if there is one, and run again. ({cause})",
    )
    READ_ONLY = (
        EstimatorError,
        "{name} is read-only. Name the primary server, and a user who may write. ({cause})",
    )
    IN_USE = (
        EstimatorError,
        "Something of yours in {name} depends on a table or view that must be replaced. Nothing "
        "was changed: drop yours, run again, and create it anew. ({cause})",
    )
    LOGIN = (
        EstimatorError,
        "{name} refused the login. Check the user, password and database name. ({cause})",
    )
    UNTRUSTED = (
        SettingsError,
        "The certificate of {name} is not trusted. Set the option verify to the file of its "
        "authority. ({cause})",
    )
    OPTION = SettingsError, "An option in the URL of {name} is wrong. Correct it. ({cause})"

    def error(self, url: URL, cause: str) -> EstimatorError:
        kind, text = self.value
        message = text.format(name=describe(url), cause=cause)
        error: EstimatorError = (
            kind(message, cause) if issubclass(kind, QueryError) else kind(message)
        )
        return error


@contextmanager
def explained(url: URL, classify: Callable[[BaseException], Failure | None]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raised = error.orig if isinstance(error, DBAPIError) and error.orig else error
        if (failure := classify(raised)) is None:
            raise
        text = without_secrets(str(raised), url)
        if failure in (Failure.LOGIN, Failure.OPTION, Failure.AWAY):
            text = without_login(text, url)
        # The driver's own error can hold the URL, so it stays out of tracebacks and logs.
        raise failure.error(url, _first_paragraph(text)) from None


def own_words(error: BaseException) -> str:
    """A message less the names that it quotes, for where a driver gives no code."""
    return re.sub(r'"[^"]*"', '""', _first_paragraph(str(error)))


def _first_paragraph(text: str) -> str:
    return " ".join(re.split(r"\n\n|\nLINE \d+:|\nHINT: ", text)[0].split()).rstrip(".")[:600]
