"""The two ways into a bandit's own database: to read it, or as its only writer."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from estimator.errors import EstimatorError
from estimator.settings import Settings
from estimator.storage.connecting import connect, retrying
from estimator.storage.database import Database
from estimator.storage.failures import QueryError
from estimator.storage.migrations import latest_version, migrate, stored_version
from estimator.storage.urls import duckdb_file, state_url

LOCK_WAIT_SECONDS = 600
_DUCKDB_HEADER_BYTES = 3 * 4096


def _busy() -> EstimatorError:
    return EstimatorError(
        f"Another run has held this bandit for {LOCK_WAIT_SECONDS // 60} minutes. Nothing was "
        "changed: let it finish or stop it, and run again."
    )


@contextmanager
def _file_lock(file: Path | None) -> Iterator[None]:
    """DuckDB's own lock fails at once, and does not keep one process's threads apart."""
    if file is None:
        yield
        return
    from filelock import FileLock, Timeout

    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(f"{file}.lock", timeout=LOCK_WAIT_SECONDS))
        except Timeout:
            raise _busy() from None
        except OSError as error:
            raise EstimatorError(
                f"Cannot write beside {file}: {error.strerror}. Fix that, or set another database."
            ) from None
        _discard_if_unborn(file)
        yield


def _discard_if_unborn(file: Path) -> None:
    """A kill or a full disk can stop DuckDB before a new file has its headers, or any data."""
    if file.is_file() and file.stat().st_size < _DUCKDB_HEADER_BYTES:
        start = file.read_bytes()
        if not start or start[8:12] == b"DUCK":
            file.unlink()


@contextmanager
def writing(settings: Settings, *, shared: bool = False) -> Iterator[Database]:
    """Wait for other runs, then bring the schema up to date.

    `shared` writers, the tasks that draw for different slots, do not wait for each other.
    """
    url = state_url(settings)
    with _file_lock(duckdb_file(url)), connect(url, settings.schema) as database:
        if database.dialect == "postgresql":
            try:
                database.execute(
                    "storage/lock", name=settings.schema, shared=shared, wait=LOCK_WAIT_SECONDS
                )
            except QueryError as error:
                raise _busy() if "lock timeout" in error.cause else error from None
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
        version = stored_version(database)
        if not version:
            raise never_ran
        if version < latest_version():
            raise EstimatorError("The tables are from an earlier release. Run `estimator run`.")
        yield database
