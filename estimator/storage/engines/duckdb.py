"""DuckDB: a file that one process holds at a time, or a scratch database in memory."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import gettempdir
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import duckdb
import sqlalchemy as sa

from estimator.errors import EstimatorError
from estimator.storage import database
from estimator.storage.failures import Failure, own_words
from estimator.storage.templates import Sql, identifier
from estimator.storage.urls import duckdb_file

if TYPE_CHECKING:
    import pyarrow as pa

MEMORY_MIB, MEMORY_MIB_A_THREAD = 2048, 256
_HEADER_BYTES = 3 * 4096
# Unlike 1.5.6, 1.5.3 fails on the serving views, and on a min or max of no rows.
_FAULTY_OPTIMIZERS = ("1.5.3", "1.5.4", "1.5.5")
# DuckDB's classes say where an error arose, and only the system's own words say why.
_LOCKED = re.compile(r"Could not set lock|being used by another process")
_FULL = re.compile(r"No space left|not enough space|File too large|quota exceeded")


class Engine(database.Database):
    isolation = "READ COMMITTED"  # the dialect's name for DuckDB's only level, a snapshot

    @classmethod
    def _connect_arguments(cls, url: sa.URL, read_only: bool) -> tuple[sa.URL, dict[str, Any]]:
        config = {
            "storage_compatibility_version": "v1.4.0",  # DuckDB 1.5 can open what 2.0 made
            "autoinstall_known_extensions": False,
            "scheduler_process_partial": True,  # or a long scan is deaf to Ctrl-C and time-outs
        }
        if not duckdb_file(url):  # which would spill into the working folder
            config["temp_directory"] = str(Path(gettempdir(), f"estimator-{uuid4().hex}"))
        return url, {"config": config, "read_only": read_only and bool(duckdb_file(url))}

    @staticmethod
    def _classify(error: BaseException) -> Failure | None:
        words = own_words(error)
        match error:
            case duckdb.ConnectionException():  # open in this process, with other options
                return Failure.FILE_LOCKED
            case duckdb.IOException() if _LOCKED.search(words):
                return Failure.FILE_LOCKED
            case duckdb.OperationalError() | duckdb.FatalException() if _FULL.search(words):
                return Failure.FULL
            case duckdb.CatalogException() if "already exists" in words:
                return Failure.NAME_TAKEN
            case RuntimeError() if (
                words == "Query interrupted"
            ):  # by Ctrl-C, or a time-out's signal
                return Failure.CUT_SHORT
        return Failure.STATEMENT if isinstance(error, duckdb.Error) else None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        with super()._explained():
            try:
                yield
            except RuntimeError:  # DuckDB 1.5 works on after a signal, and a rollback would wait
                self._driver.interrupt()
                raise
            except (duckdb.Error, sa.exc.DBAPIError) as error:
                if not isinstance(getattr(error, "orig", error), duckdb.OutOfMemoryException):
                    raise
                raise EstimatorError(
                    "DuckDB ran out of memory, or of disk to spill to. Nothing was lost: free some "
                    "space, or end a DuckDB database's URL with a higher limit, such as "
                    "?memory_limit=16GB."
                ) from None

    def _start_session(self) -> None:
        self.execute(Sql("SET TimeZone = 'UTC'; SET enable_progress_bar = false"))
        if "memory_limit" not in self.url.query:
            self._limit_memory()
        if duckdb.__version__ in _FAULTY_OPTIMIZERS:
            self.execute(Sql("SET disabled_optimizers = 'window_self_join,statistics_propagation'"))
        if duckdb_file(self.url):
            # A file named like the schema would make `schema.table` ambiguous.
            (catalog,) = self.row(sa.select(sa.func.current_database()))
            self.schema = identifier(catalog, self.schema_name or "main")

    def _limit_memory(self) -> None:
        """Left alone, DuckDB fills 80% of the machine's before it spills a long history to disk."""
        asked = (sa.func.current_setting(name).label(name) for name in ("memory_limit", "threads"))
        found = self.row(sa.select(*asked))
        number, _, unit = found.memory_limit.partition(" ")
        limit = max(MEMORY_MIB, MEMORY_MIB_A_THREAD * found.threads)
        if float(number) * {"MiB": 1, "GiB": 2**10, "TiB": 2**20}.get(unit, 0) > limit:
            self.execute(Sql(f"SET memory_limit = '{limit}MiB'"))

    @classmethod
    @contextmanager
    def open_locked(cls, url: sa.URL, schema: str, *, shared: bool, wait: int) -> Iterator[Engine]:
        """DuckDB's own lock fails at once, and does not keep one process's threads apart."""
        from filelock import FileLock

        file = Path(url.database or "")
        with ExitStack() as stack:
            try:
                stack.enter_context(FileLock(f"{file}.lock", timeout=wait))
            except TimeoutError:
                raise
            except OSError as error:
                raise EstimatorError(
                    f"Cannot write beside {file}: {error.strerror}. Fix that, or set another "
                    "database."
                ) from None
            _discard_if_unborn(file)
            yield stack.enter_context(cls.open(url, schema))

    def reclaim_space(self, tables: Sequence[str]) -> None:
        self.execute(Sql("CHECKPOINT"))

    def tables(self) -> list[str]:
        names = ("table_catalog", "table_schema", "table_name")
        catalog, schema, name = self.core(Sql("information_schema.tables"), *names).c
        query = sa.select(name).where(
            catalog == sa.func.current_database(),
            sa.func.lower(schema) == self.schema_name.lower(),
        )
        return sorted(row.table_name for row in self.rows(query))

    @contextmanager
    def migrating(self) -> Iterator[Callable[[Sequence[str]], None]]:
        # Migrations name no schema, so that their views survive a renamed file.
        self.execute(Sql(f"CREATE SCHEMA IF NOT EXISTS {self.schema}; USE {self.schema}"))
        yield lambda names: None
        self.execute(Sql("RESET search_path"))

    def _read(self, query: Sql) -> pa.Table:
        return self._driver.sql(str(query)).to_arrow_table()

    def _stream(self, query: Sql) -> Iterator[pa.Table]:
        import pyarrow as pa

        for batch in self._driver.sql(str(query)).to_arrow_reader(database.BATCH_ROWS):
            yield pa.Table.from_batches([batch])

    def _write(self, table: Sql, rows: pa.Table) -> None:
        self._driver.register("incoming_rows", rows)
        self.execute(Sql(f"INSERT INTO {table} BY NAME SELECT * FROM incoming_rows"))
        self._driver.unregister("incoming_rows")


def _discard_if_unborn(file: Path) -> None:
    """A kill or a full disk can stop DuckDB before a new file has its headers, or any data."""
    if file.is_file() and file.stat().st_size < _HEADER_BYTES:
        start = file.read_bytes()
        if not start or start[8:12] == b"DUCK":
            file.unlink()
