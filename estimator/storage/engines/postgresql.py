"""PostgreSQL, as a guest among other roles, backups, replicas and poolers."""

from __future__ import annotations

import re
import selectors
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING, Any

import psycopg
import sqlalchemy as sa

from estimator.errors import EstimatorError, SettingsError
from estimator.storage import database
from estimator.storage.failures import Failure, LockedError, own_words
from estimator.storage.templates import Sql, identifier
from estimator.storage.urls import describe

if TYPE_CHECKING:
    import pyarrow as pa

LEAST_VERSION = 14
UPGRADE_WAIT_SECONDS = 2  # for a table's lock; readers queue behind an upgrade that is waiting
_BATCH_BYTES = 32 << 20

_BY_SQLSTATE = {  # a whole code, or its class
    "08": Failure.AWAY,
    "25006": Failure.READ_ONLY,
    "25P03": Failure.CUT_SHORT,
    "25P04": Failure.CUT_SHORT,
    "28": Failure.LOGIN,
    "2BP01": Failure.IN_USE,
    "40": Failure.BLOCKED,
    "42501": Failure.DENIED,
    "42P07": Failure.NAME_TAKEN,
    "53100": Failure.FULL,
    "53300": Failure.AWAY,
    "55P03": Failure.BLOCKED,
    "57": Failure.AWAY,
    "57014": Failure.CUT_SHORT,
    "57P05": Failure.CUT_SHORT,
}
# libpq gives no SQLSTATE for a connection that it could not make.
_REFUSED = re.compile(
    r"authentication failed|no password supplied|pg_hba\.conf|does not exist"
    r"|no such (user|database)|permission denied for database|not permitted to log in"
)
_BAD_OPTION = re.compile(r"invalid \w+ value|invalid command-line argument|parameter \"\"")


class Engine(database.Database):
    isolation = "REPEATABLE READ"
    _owns_session = False  # behind a pooler, the next transaction may be another client's
    _lock_holder: int | None = None  # behind a pooler, the server process that took the lock

    @classmethod
    def _connect_arguments(cls, url: sa.URL, read_only: bool) -> tuple[sa.URL, dict[str, Any]]:
        defaults = {"connect_timeout": 10, "keepalives_idle": 30}
        arguments = {key: value for key, value in defaults.items() if key not in url.query}
        # A prepared statement would outlive its transaction.
        return url, arguments | {"client_encoding": "utf8", "prepare_threshold": None}

    @staticmethod
    def _classify(error: BaseException) -> Failure | None:
        if isinstance(error, sa.exc.ArgumentError):  # SQLAlchemy reads `host` and `port` itself
            return Failure.OPTION
        if not isinstance(error, psycopg.Error):
            return None
        if code := error.sqlstate:
            return _BY_SQLSTATE.get(code) or _BY_SQLSTATE.get(code[:2], Failure.STATEMENT)
        words = own_words(error)
        if isinstance(error, psycopg.ProgrammingError):
            return Failure.OPTION
        if not isinstance(error, psycopg.OperationalError | psycopg.InterfaceError):
            return Failure.STATEMENT
        if _BAD_OPTION.search(words):
            return Failure.OPTION
        return Failure.LOGIN if _REFUSED.search(words) else Failure.AWAY

    def _start_session(self) -> None:
        if (version := self._driver.info.server_version // 10_000) < LEAST_VERSION:
            raise SettingsError(
                f"{describe(self.url)} is PostgreSQL {version}. Use {LEAST_VERSION} or later."
            )
        # A pooler makes up the process id that it gives at login.
        if self._server_process() == self._driver.info.backend_pid:
            self._own_session()

    def _server_process(self) -> int:
        return int(self.connection.exec_driver_sql("SELECT pg_backend_pid()").scalar_one())

    def _own_session(self) -> None:
        self._owns_session = True
        self.execute("storage/postgresql/settings", local=False)

    def _start_transaction(self) -> None:
        if not self._owns_session:
            self.execute("storage/postgresql/settings", local=True)
        elif self._lock_holder and not self.rows("storage/postgresql/lock", by=self._lock_holder):
            raise self._shared_session_error()

    @contextmanager
    def _sending(self, statement: Sql | None = None) -> Iterator[None]:
        with_settings = nullcontext() if self._owns_session else self.transaction()
        with with_settings, super()._sending(statement):
            yield

    @classmethod
    @contextmanager
    def open_locked(cls, url: sa.URL, schema: str, *, shared: bool, wait: int) -> Iterator[Engine]:
        with cls.open(url, schema) as self:
            self._require_unicode()
            self._lock("_shared" if shared else "", wait)
            try:
                yield self
            finally:
                with suppress(EstimatorError):  # a lost connection has let go already
                    self.execute(Sql("DISCARD ALL"))

    def _require_unicode(self) -> None:
        encoding = self._driver.info.parameter_status("server_encoding")
        if encoding not in ("UTF8", "SQL_ASCII"):  # the second stores whatever it is given
            raise SettingsError(
                f"{describe(self.url)} is encoded as {encoding}, which cannot hold every slot and "
                "arm. Keep the bandit in a database created with ENCODING 'UTF8'."
            )

    def _lock(self, mode: str, wait: int) -> None:
        key = sa.func.hashtext("ctr-estimator"), sa.func.hashtext(self.schema_name)
        try:
            with self.transaction():
                self.execute(Sql(f"SET LOCAL lock_timeout = '{wait}s'"))
                self.execute(sa.select(sa.Function(f"pg_advisory_lock{mode}", *key)))
                holder = self._server_process()
        except LockedError:
            raise TimeoutError from None
        if not self._owns_session:
            unlock: sa.Select[Any] = sa.select(sa.Function(f"pg_advisory_unlock{mode}", *key))
            if self._finds_a_row_elsewhere(unlock.where(sa.func.pg_backend_pid() == holder)):
                raise self._shared_session_error()
            self._lock_holder = holder
            self._own_session()

    def _finds_a_row_elsewhere(self, query: sa.Select[Any]) -> bool:
        """As a second client. One that a full pool keeps waiting finds nothing."""
        info = self._driver.info
        with (
            suppress(psycopg.OperationalError),
            closing(psycopg.connect(info.dsn, password=info.password)) as other,
            selectors.DefaultSelector() as selector,
        ):
            other.pgconn.send_query(self.render(query).encode())
            selector.register(other, selectors.EVENT_READ)
            if selector.select(timeout=0.5):
                return any(result.ntuples for result in list(iter(other.pgconn.get_result, None)))
        return False

    def _shared_session_error(self) -> SettingsError:
        return SettingsError(
            f"{describe(self.url)} is a pooler in transaction mode, where a run cannot hold its "
            "lock. Connect runs directly, or in session mode. Readers may use either mode."
        )

    def reclaim_space(self, tables: Sequence[str]) -> None:
        self.execute(Sql(f"VACUUM {', '.join(map(self.table, tables))}"))

    def tables(self) -> list[str]:
        classes = self.core(Sql("pg_catalog.pg_class"), "relname", "relnamespace", "relkind").c
        query = sa.select(classes.relname).where(
            classes.relnamespace == sa.func.to_regnamespace(str(self.schema)),
            classes.relkind.in_(["r", "p", "v", "m", "f"]),
        )
        return sorted(row.relname for row in self.rows(query))

    @contextmanager
    def migrating(self) -> Iterator[Callable[[Sequence[str]], None]]:
        values = {"schema_name": self.schema_name}
        place = self.row("storage/postgresql/owner", **values)
        grants = list(map(tuple, self.rows("storage/postgresql/grants", **values)))
        if not place.has_schema:  # IF NOT EXISTS needs a right that a schema's owner may lack
            owner = identifier(place.owner)
            self.execute(Sql(f"CREATE SCHEMA {self.schema} AUTHORIZATION {owner}"))
        self.execute(Sql(f"SET LOCAL lock_timeout = '{UPGRADE_WAIT_SECONDS}s'"))
        self.execute(Sql(f"SET LOCAL search_path = {self.schema}"))

        def adopt(names: Sequence[str]) -> None:
            found = self.rows(
                "storage/postgresql/adopt", names=names, owner=place.owner, grants=grants, **values
            )
            if found:
                self.execute(Sql(";\n".join(row.statement for row in found)))

        yield adopt
        self.execute(Sql("SET LOCAL search_path TO DEFAULT"))

    def analyze(self, table: Sql, *columns: str) -> None:
        self.execute(Sql(f"ANALYZE {table} {_listed(columns) if columns else ''}"))

    def _schema_of(self, query: Sql) -> pa.Schema:
        import pyarrow as pa

        types = {
            "bool": pa.bool_(),
            "bytea": pa.binary(),
            "int2": pa.int16(),
            "int4": pa.int32(),
            "int8": pa.int64(),
            "float4": pa.float64(),
            "float8": pa.float64(),
            "numeric": pa.float64(),
            "date": pa.date32(),
            "timestamp": pa.timestamp("us"),
            "timestamptz": pa.timestamp("us", "UTC"),
        }
        by_oid = {psycopg.postgres.types[name].oid: kind for name, kind in types.items()}
        with self._driver.execute(f"SELECT * FROM (\n{query}\n) AS result LIMIT 0") as cursor:
            return pa.schema(
                (column.name, by_oid.get(column.type_code, pa.string()))
                for column in cursor.description
            )

    def _stream(self, query: Sql) -> Iterator[pa.Table]:
        schema, text = self._schema_of(query), bytearray()
        statement = f"COPY (\n{query}\n) TO STDOUT (FORMAT csv)"
        with self._driver.cursor() as cursor, cursor.copy(statement) as copy:
            for row in copy:
                text += row
                if len(text) > _BATCH_BYTES:
                    yield _from_csv(text, schema)
                    text = bytearray()
        yield _from_csv(text, schema)

    def _write(self, table: Sql, rows: pa.Table) -> None:
        import pyarrow as pa
        from pgpq import ArrowToPostgresBinaryEncoder

        # Binary COPY converts nothing, so the columns must have the table's own types.
        schema = self._schema_of(self.render(self.core(table, *rows.column_names).select()))
        encoder = ArrowToPostgresBinaryEncoder(schema)
        statement = f"COPY {table} {_listed(rows.column_names)} FROM STDIN (FORMAT binary)"
        with self._driver.cursor() as cursor, cursor.copy(statement) as copy:
            copy.write(encoder.write_header())
            for batch in rows.to_batches(database.BATCH_ROWS // 10):
                columns = list(map(_without_nul, batch.cast(schema).columns))
                copy.write(encoder.write_batch(pa.record_batch(columns, schema=schema)))
            copy.write(encoder.finish())


def _listed(columns: Sequence[str]) -> str:
    return f"({', '.join(map(identifier, columns))})"


def _from_csv(text: bytearray, schema: pa.Schema) -> pa.Table:
    import pyarrow as pa
    from pyarrow import csv

    if not text:
        return schema.empty_table()
    block_size = len(text) + 1 if pa.binary() in schema.types else None  # a block holds whole rows
    rows = csv.read_csv(
        pa.BufferReader(pa.py_buffer(text)),
        csv.ReadOptions(column_names=schema.names, block_size=block_size),
        csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        csv.ConvertOptions(
            column_types=schema,
            null_values=[""],
            true_values=["t"],
            false_values=["f"],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    return pa.table(list(map(_from_hex, rows.columns)), schema=schema)


def _from_hex(column: pa.ChunkedArray) -> pa.ChunkedArray:
    import pyarrow as pa

    if column.type != pa.binary():
        return column
    values = [text and bytes.fromhex(text[2:].decode()) for text in column.to_pylist()]
    return pa.chunked_array([values], pa.binary())


def _without_nul(column: pa.Array) -> pa.Array:
    """PostgreSQL's text cannot hold NUL, and one junk id must not stop every run."""
    import pyarrow as pa
    import pyarrow.compute as pc

    return pc.replace_substring(column, "\0", "\ufffd") if column.type == pa.string() else column
