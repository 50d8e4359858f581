"""The two ways into a bandit's own database: to read it, or as its only writer."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from estimator.errors import EstimatorError
from estimator.settings import Settings
from estimator.storage.connecting import connect, retrying
from estimator.storage.database import Database
from estimator.storage.engines import engine_for
from estimator.storage.migrations import latest_version, migrate, stored_version
from estimator.storage.rehearsal import current_rehearsal
from estimator.storage.urls import duckdb_file, state_url

LOCK_WAIT_SECONDS = 600


@contextmanager
def writing(settings: Settings, *, shared: bool = False) -> Iterator[Database]:
    """Wait for other runs, then bring the schema up to date.

    `shared` writers, the tasks that draw for different slots, do not wait for each other.
    """
    url, rehearsal = state_url(settings), current_rehearsal()
    with ExitStack() as stack:
        if rehearsal and (file := duckdb_file(url)) and not file.exists():
            url = url.set(database=str(Path(stack.enter_context(TemporaryDirectory()), file.name)))
        locked = engine_for(url).open_locked(
            url, settings.schema, shared=shared, wait=LOCK_WAIT_SECONDS
        )
        try:
            database = stack.enter_context(locked)
        except TimeoutError:
            raise EstimatorError(
                f"Another run has held this bandit for {LOCK_WAIT_SECONDS // 60} minutes. Nothing "
                "was changed: let it finish or stop it, and run again."
            ) from None
        if rehearsal:
            _refuse_earlier(stored_version(database))  # an upgrade would lock readers out meanwhile
            stack.enter_context(database.transaction(keep=False))
        migrate(database)
        yield database


@contextmanager
def reading(settings: Settings) -> Iterator[Database]:
    """One consistent snapshot of a bandit that has run."""
    url = state_url(settings)
    file = duckdb_file(url)
    never_ran = EstimatorError("This bandit has no tables yet. Start with `estimator run`.")
    if file and not file.exists():
        raise never_ran
    with ExitStack() as stack:
        database = retrying(
            lambda: stack.enter_context(connect(url, settings.schema, read_only=True))
        )
        stack.enter_context(database.transaction())
        if not (version := stored_version(database)):
            raise never_ran
        _refuse_earlier(version)
        yield database


def _refuse_earlier(version: int) -> None:
    if 0 < version < latest_version():
        raise EstimatorError("The tables are from an earlier release. Run `estimator run`.")
