"""One open connection. What differs between engines is in its subclasses, under `engines/`."""

from __future__ import annotations

from collections.abc import Callable, Collection, Generator, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from typing import TYPE_CHECKING, Any, ClassVar, Self

import sqlalchemy as sa

from estimator.errors import EstimatorError
from estimator.storage.failures import Failure, explained
from estimator.storage.rehearsal import current_rehearsal
from estimator.storage.templates import Sql, compile_core, identifier, render

if TYPE_CHECKING:
    import pyarrow as pa

# The name of a file under `sql/`, SQL that is already rendered, or a SQLAlchemy Core statement.
Statement = str | sa.ClauseElement

BATCH_ROWS = 250_000
_INLINE_ROWS = 50


class Database:
    isolation: ClassVar[str] = "AUTOCOMMIT"  # SQLAlchemy's name for the level of `transaction`

    def __init__(self, connection: sa.Connection, url: sa.URL, schema: str) -> None:
        self.connection, self.url = connection, url
        self.dialect = url.get_backend_name()
        self.schema_name = schema
        self.schema = identifier(schema)
        self._in_transaction = False

    @classmethod
    @contextmanager
    def open(cls, url: sa.URL, schema: str = "", *, read_only: bool = False) -> Iterator[Self]:
        with explained(url, cls._classify):
            address, arguments = cls._connect_arguments(url, read_only)
            engine = sa.create_engine(
                address,
                poolclass=sa.NullPool,  # a pooled connection would keep a DuckDB file locked
                isolation_level="AUTOCOMMIT",
                connect_args=arguments,
                execution_options={"no_parameters": True},
            )
            with engine.connect() as connection:
                database = cls(connection, url, schema)
                database._start_session()
                yield database

    def render(self, statement: Statement, /, **values: object) -> Sql:
        if isinstance(statement, Sql):
            return statement
        if not isinstance(statement, str):
            return compile_core(self.dialect, statement)
        text = render(self.dialect, statement, **{"schema": self.schema, **values})
        if rehearsal := current_rehearsal():
            rehearsal.names[text] = statement
        return text

    def result(self, statement: Statement, /, **values: object) -> sa.CursorResult[Any]:
        text = self.render(statement, **values)
        with self._sending(text):
            return self.connection.exec_driver_sql(str(text))

    def execute(self, statement: Statement, /, **values: object) -> None:
        self.result(statement, **values).close()

    def rows(self, statement: Statement, /, **values: object) -> Sequence[sa.Row[Any]]:
        with self._explained():
            return self.result(statement, **values).all()

    def row(self, statement: Statement, /, **values: object) -> sa.Row[Any]:
        (only,) = self.rows(statement, **values)
        return only

    def arrow(self, statement: Statement, /, **values: object) -> pa.Table:
        query = self.render(statement, **values)
        with self._sending(query):
            return self._read(query)

    def stream(self, statement: Statement, /, **values: object) -> Generator[pa.Table]:
        """The result in bounded pieces."""
        query = self.render(statement, **values)
        with self._sending(query):
            yield from self._stream(query)

    def insert(self, table: Sql, rows: pa.Table) -> None:
        """Bulk-write `rows` to the columns of the same names."""
        if rows.num_rows:
            with self._sending():
                self._write(table, rows)

    def insert_rows(self, table: Sql, rows: Sequence[Mapping[str, object]]) -> None:
        """Write bookkeeping rows, which are usually few."""
        if len(rows) > _INLINE_ROWS:
            import pyarrow as pa

            self.insert(table, pa.Table.from_pylist(rows))
        elif rows:
            self.execute(self.core(table, *rows[0]).insert().values(list(map(dict, rows))))

    def update(self, table: str, changes: Mapping[str, object], **where: object) -> None:
        rows = self.core(table, *{*changes, *where})
        matches = (rows.c[column] == value for column, value in where.items())
        self.execute(rows.update().where(*matches).values(dict(changes)))

    def delete(self, table: str, **among: Collection[object]) -> None:
        """The rows whose columns have one of the given values: all, if no column is named."""
        rows = self.core(table, *among)
        matches = (rows.c[column].in_(values) for column, values in among.items())
        self.execute(rows.delete().where(*matches))

    def drop(self, table: Sql) -> None:
        self.execute(Sql(f"DROP TABLE {table}"))

    def copy_from(self, other: Database, query: Sql, table: Sql) -> None:
        """Stream the result of a query in another database into a table of this one."""
        with closing(other.stream(query)) as pieces:  # half read, it would tie the connection up
            for rows in pieces:
                self.insert(table, rows)

    def table(self, name: str) -> Sql:
        """One of the bandit's tables, for a template."""
        return Sql(f"{self.schema}.{identifier(name)}")

    def core(self, table: str, *columns: str) -> sa.TableClause:
        """One of the bandit's tables, or any that `Sql` names, for a Core statement.

        Nothing is reflected, so name the columns that the statement uses.
        """
        name = str(table if isinstance(table, Sql) else self.table(table))
        quoted = (sa.quoted_name(column, quote=True) for column in columns)
        return sa.table(sa.quoted_name(name, quote=False), *map(sa.column, quoted))

    def columns(self, name: str) -> list[str]:
        with self.result(sa.select("*").select_from(self.core(name)).limit(0)) as result:
            return list(result.keys())

    @contextmanager
    def transaction(self, *, keep: bool = True) -> Iterator[None]:
        """All or nothing, on one snapshot. An inner block joins the outer one."""
        if self._in_transaction:
            yield
            return
        with self._explained(), ExitStack() as afterwards:
            self._set_isolation(self.isolation)
            afterwards.callback(self._leave_transaction)
            self._in_transaction = True
            with self.connection.begin() as transaction:
                self._start_transaction()
                yield
                # After an error that a caller swallowed, COMMIT would roll back without a word.
                self.connection.exec_driver_sql("SELECT 1").close()
                if not keep:
                    transaction.rollback()

    def _leave_transaction(self) -> None:
        self._in_transaction = False
        with suppress(EstimatorError), self._explained():  # the connection may be what failed
            self._set_isolation("AUTOCOMMIT")

    def _set_isolation(self, level: Any) -> None:
        self.connection.commit()  # of nothing: SQLAlchemy counts a lone statement as a beginning
        self.connection.execution_options(isolation_level=level)

    def _explained(self) -> AbstractContextManager[None]:
        if self.connection.invalidated:  # SQLAlchemy would connect again, without the lock
            raise Failure.AWAY.error(self.url, "the connection was lost")
        return explained(self.url, self._classify)

    @contextmanager
    def _sending(self, statement: Sql | None = None) -> Iterator[None]:
        if statement and (rehearsal := current_rehearsal()):
            rehearsal.record(self.dialect, statement)
        with self._explained():
            yield

    # What any engine may do in its own way.

    @classmethod
    def _connect_arguments(cls, url: sa.URL, read_only: bool) -> tuple[sa.URL, dict[str, Any]]:
        return url, {}

    @staticmethod
    def _classify(error: BaseException) -> Failure | None:
        """None for an error that is not the driver's."""
        raise NotImplementedError

    def _start_session(self) -> None:
        """Keep results from depending on the machine's or the server's defaults."""

    def _start_transaction(self) -> None:
        pass

    def _read(self, query: Sql) -> pa.Table:
        import pyarrow as pa

        return pa.concat_tables(self._stream(query), promote_options="permissive")

    def _stream(self, query: Sql) -> Iterator[pa.Table]:
        import pyarrow as pa

        result = self.connection.exec_driver_sql(str(query))
        names = list(result.keys())
        yield pa.table({name: [] for name in names})
        for rows in result.partitions(BATCH_ROWS):
            yield pa.table([list(column) for column in zip(*rows, strict=True)], names=names)

    def analyze(self, table: Sql, *columns: str) -> None:
        """Tell the planner of a table that was filled a moment ago."""

    # What an engine must add to keep a bandit.

    @classmethod
    def open_locked(
        cls, url: sa.URL, schema: str, *, shared: bool, wait: int
    ) -> AbstractContextManager[Database]:
        """As `open`, once other writers have left. Raises TimeoutError after `wait` seconds."""
        raise NotImplementedError

    def tables(self) -> list[str]:
        """The tables and views in the bandit's schema, whoever may read them."""
        raise NotImplementedError

    def reclaim_space(self, tables: Sequence[str]) -> None:
        """After many rows were deleted, and outside a transaction."""
        raise NotImplementedError

    def migrating(self) -> AbstractContextManager[Callable[[Sequence[str]], None]]:
        """Within a transaction, makes the bandit's schema the one that bare names mean.

        Gives a function to call with the names of the bandit's tables and views, whenever there
        may be new ones.
        """
        raise NotImplementedError

    def _write(self, table: Sql, rows: pa.Table) -> None:
        raise NotImplementedError

    @property
    def _driver(self) -> Any:
        return self.connection.connection.dbapi_connection
