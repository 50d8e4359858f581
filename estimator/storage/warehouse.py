"""Any other database that SQLAlchemy reaches. It runs the user's query, and nothing of ours.

The rows stream into temporary Parquet files, where a scratch DuckDB reads them as it would a table.
"""

import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any, NamedTuple

import sqlalchemy as sa

from estimator.errors import EstimatorError, SettingsError
from estimator.storage.database import Database
from estimator.storage.engines import engine_for
from estimator.storage.failures import Failure, explained
from estimator.storage.templates import Sql, identifier, literal
from estimator.storage.urls import describe

Pieces = Sequence[str | datetime]  # a statement's text, with moments in place of its parameters
_Batch = tuple[Sequence[str], Sequence[Sequence[object]]]  # names, and a list of values for each

BATCH_ROWS = 50_000

_INSTALL = {
    "mysql+pymysql": 'ctr-estimator with its extra: pip install ".[mysql]"',
    "mariadb+pymysql": 'ctr-estimator with its extra: pip install ".[mysql]"',
    "clickhousedb": 'ctr-estimator with its extra: pip install ".[clickhouse]"',
    "bigquery": "it: pip install sqlalchemy-bigquery",
    "snowflake": "it: pip install snowflake-sqlalchemy",
    "redshift": "it: pip install sqlalchemy-redshift psycopg2-binary",
    "databricks": "it: pip install databricks-sqlalchemy",
}
# Drivers share no codes, and their classes say little: PyMySQL has one for nearly everything.
_REFUSED = re.compile(
    r"denied|authenticat|password|log ?in|credential|unknown database|does not exist", re.I
)
_LOCKED = re.compile(r"database is locked")


class Fetched(NamedTuple):
    sql: Sql  # a query of the rows, for the scratch database
    rows: int


class Warehouse:
    def __init__(self, connection: sa.Connection, url: sa.URL, folder: Path) -> None:
        self._connection, self._url, self._folder = connection, url, folder
        self.backend = url.get_backend_name()
        self.read_whole = False  # whether a statement had no bounds
        self._catalog = sa.inspect(connection)  # which remembers its answers
        self._fetched: dict[object, Fetched] = {}

    def quote(self, *names: str) -> str:
        preparer = self._connection.dialect.identifier_preparer
        return ".".join(preparer.quote(name).replace("%%", "%") for name in names)

    def columns(self, *table: str) -> dict[str, bool]:
        """From the catalog, which costs no scan: by name, whether each holds times."""
        with explained(self._url, self._classify):
            found = self._catalog.get_columns(table[-1], ".".join(table[:-1]) or None)
        return {column["name"]: isinstance(column["type"], sa.DateTime) for column in found}

    def fetch(self, statement: Pieces, most: int | None = None) -> Fetched:
        """Runs the statement, once, and stops soon after `most` rows."""
        if (key := (*statement, most)) not in self._fetched:
            self._fetched[key] = self._fetch(statement, most)
        return self._fetched[key]

    def _fetch(self, statement: Pieces, most: int | None) -> Fetched:
        import pyarrow.parquet as pq

        from estimator.storage.values import arrow_table

        self.read_whole |= not any(isinstance(piece, datetime) for piece in statement)
        folder, rows, filled = Path(mkdtemp(dir=self._folder)), 0, set[str]()
        with closing(self._batches(statement)) as batches:
            for names, columns in batches:  # noqa: B007
                if columns:
                    table = arrow_table(columns)
                    try:
                        pq.write_table(table, folder / f"{rows:015}.parquet")
                    except OSError as error:
                        raise EstimatorError(
                            f"Cannot keep the rows of {describe(self._url)} in {folder.parent}: "
                            f"{error}. Free some space, or set TMPDIR to another folder."
                        ) from None
                    filled.update(table.column_names)
                    rows += table.num_rows
                if most is not None and rows >= most:
                    break
        listed = ", ".join(
            f"{f'c{at}' if f'c{at}' in filled else 'NULL'} AS {identifier(name or f'column{at}')}"
            for at, name in enumerate(names)
        )
        files = literal(str(folder / "*.parquet"))
        # Drivers give values and no types, so one batch may hold integers and the next floats.
        scan = f"FROM read_parquet({files}, union_by_name = true, hive_partitioning = false)"
        return Fetched(Sql(f"SELECT {listed} {scan if rows else 'WHERE FALSE'}"), rows)

    def _batches(self, statement: Pieces) -> Generator[_Batch]:
        with explained(self._url, self._classify):
            if self.backend == "clickhousedb":
                yield from self._clickhouse_batches(statement)
                return
            # MySQL's drivers send a time as text, and would compare it so with a column of text.
            mark = "CAST(:p{} AS DATETIME)" if self.backend in ("mysql", "mariadb") else ":p{}"
            text, moments = "", list[sa.BindParameter[datetime]]()
            for at, piece in enumerate(statement):
                if isinstance(piece, str):
                    text += piece.replace(":", r"\:")
                else:
                    text += mark.format(at)
                    moments.append(sa.bindparam(f"p{at}", piece, sa.TIMESTAMP(timezone=True)))
            query = sa.text(text).bindparams(*moments).execution_options(stream_results=True)
            with self._connection.execute(query) as result:
                names = list(result.keys())
                yield names, []
                for rows in result.partitions(BATCH_ROWS):
                    yield names, list(zip(*rows, strict=True))

    def _clickhouse_batches(self, statement: Pieces) -> Iterator[_Batch]:
        """Its cursor holds a whole result, drops the zone of UTC times, and sends a time as text
        that each column reads in its own zone."""
        driver: Any = self._connection.connection.driver_connection
        text = "".join(
            piece if isinstance(piece, str) else f"toDateTime({piece.timestamp():.0f}, 'UTC')"
            for piece in statement
        )
        names: Sequence[str] = ()
        with driver.client.query_column_block_stream(text, tz_mode="aware") as blocks:
            for columns in blocks:
                names = blocks.source.column_names
                yield names, columns if len(columns[0]) else []
        if not names:
            yield driver.client.query(f"SELECT * FROM ({text}\n) LIMIT 0").column_names, []

    def _classify(self, error: BaseException) -> Failure:
        dialect = self._connection.dialect
        if _LOCKED.search(str(error)):
            return Failure.BLOCKED
        # ClickHouse's driver keeps this class for faults of the network.
        is_cut = self.backend == "clickhousedb" and type(error).__name__ == "OperationalError"
        if is_cut or self._connection.invalidated or dialect.is_disconnect(error, None, None):  # type: ignore[arg-type]
            return Failure.AWAY
        return Failure.STATEMENT


def warehouse_of(database: Database) -> Warehouse | None:
    found: Warehouse | None = database.connection.info.get(__name__)
    return found


@contextmanager
def open_warehouse(url: sa.URL) -> Iterator[Database]:
    """A scratch DuckDB, with a `Warehouse` beside it."""
    memory = sa.make_url("duckdb:///:memory:")
    connection = _connect(url)
    try:
        with (
            TemporaryDirectory(prefix="estimator-") as folder,
            engine_for(memory).open(memory) as duck,
        ):
            duck.execute(Sql(f"SET temp_directory = {literal(str(Path(folder, 'spill')))}"))
            duck.connection.info[__name__] = Warehouse(connection, url, Path(folder))
            yield duck
    finally:
        with suppress(Exception):  # it may be what failed, and nothing was written
            connection.close()


def _connect(url: sa.URL) -> sa.Connection:
    if url.get_backend_name() == "sqlite" and not Path(url.database or "").is_file():
        raise SettingsError(f"There is no SQLite file at {url.database}. Correct the path.")
    try:
        url.get_dialect().import_dbapi()
    except (ImportError, sa.exc.NoSuchModuleError) as error:
        lacks = getattr(error, "name", None) or "its SQLAlchemy dialect"
        remedy = _INSTALL.get(url.drivername, f"{lacks}, or correct the start of the URL")
        raise SettingsError(
            f"The driver for {url.drivername} is not installed. Install {remedy}."
        ) from None
    except (AttributeError, NotImplementedError):
        pass  # an older dialect has `dbapi` in its place
    with explained(url, _classify_connecting):
        return sa.create_engine(url, poolclass=sa.NullPool).connect()


def _classify_connecting(error: BaseException) -> Failure:
    if isinstance(error, TypeError | ValueError | sa.exc.ArgumentError) or "invalid dsn" in str(
        error
    ):
        return Failure.OPTION
    return Failure.LOGIN if _REFUSED.search(str(error)) else Failure.AWAY
