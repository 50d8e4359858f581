"""Opening a database, and trying again while it is locked or away."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TypeVar

from sqlalchemy import URL

from estimator.errors import UnavailableError
from estimator.storage.database import Database
from estimator.storage.engines import engine_for
from estimator.storage.urls import is_warehouse
from estimator.storage.warehouse import open_warehouse

Result = TypeVar("Result")

RETRY_SECONDS = 15


def retrying(work: Callable[[], Result]) -> Result:
    """Do `work`, again for a bounded time while the database is locked or away."""
    import tenacity

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(UnavailableError),
        stop=tenacity.stop_after_delay(RETRY_SECONDS) & tenacity.stop_after_attempt(3),
        wait=tenacity.wait_exponential(multiplier=0.1, max=2),
        reraise=True,
    )(work)


def connect(
    url: URL, schema: str = "", *, read_only: bool = False
) -> AbstractContextManager[Database]:
    if is_warehouse(url):
        return open_warehouse(url)
    return engine_for(url).open(url, schema, read_only=read_only)
