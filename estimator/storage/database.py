"""One open connection, which runs the files of `sql/` and moves rows in bulk."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, CursorResult, Row

from estimator.errors import EstimatorError
from estimator.storage.failures import explained
from estimator.storage.templates import Sql, identifier, render

if TYPE_CHECKING:
    import pyarrow as pa

_INLINE_ROWS = 50


class Database:
    """Each method takes a file's name under `sql/` and its values, or else rendered `Sql`."""

    def __init__(self, connection: Connection, schema: str) -> None:
        self.connection = connection
        self.url = connection.engine.url
        self.dialect = self.url.get_backend_name()
        self.schema_name = schema
        self.schema = identifier(schema)
        self._in_transaction = False

    def render(self, name: str, /, **values: object) -> Sql:
        if isinstance(name, Sql):
            return name
        return render(self.dialect, name, **{"schema": self.schema, **values})

    def result(self, name: str, /, **values: object) -> CursorResult[Any]:
        statement = str(self.render(name, **values))
        with explained(self.url):
            return self.connection.exec_driver_sql(statement)

    def execute(self, name: str, /, **values: object) -> None:
        self.result(name, **values).close()

    def rows(self, name: str, /, **values: object) -> Sequence[Row[Any]]:
        with explained(self.url):
            return self.result(name, **values).all()

    def row(self, name: str, /, **values: object) -> Row[Any]:
        (only,) = self.rows(name, **values)
        return only

    def arrow(self, name: str, /, **values: object) -> pa.Table:
        from estimator.storage import bulk

        with explained(self.url):
            return bulk.read(self, self.render(name, **values))

    def insert(self, table: Sql, rows: pa.Table) -> None:
        """Bulk-write `rows` to the columns of the same names."""
        from estimator.storage import bulk

        with explained(self.url):
            bulk.write(self, table, rows)

    def insert_rows(self, table: Sql, rows: Sequence[Mapping[str, object]]) -> None:
        """Write bookkeeping rows, which are usually few."""
        if len(rows) > _INLINE_ROWS:
            import pyarrow as pa

            self.insert(table, pa.Table.from_pylist(rows))
        elif rows:
            values = [list(row.values()) for row in rows]
            self.execute("storage/insert_values", table=table, columns=list(rows[0]), rows=values)

    def analyze(self, table: Sql, *columns: str) -> None:
        """PostgreSQL plans badly for a table filled a moment ago. DuckDB needs no telling."""
        if self.dialect == "postgresql":
            self.execute("storage/analyze", table=table, columns=columns)

    def copy_from(self, other: Database, query: Sql, table: Sql) -> None:
        """Stream the result of a query in another database into a table of this one."""
        from estimator.storage import bulk

        for rows in bulk.stream(other, query):
            self.insert(table, rows)

    def table(self, name: str) -> Sql:
        return Sql(f"{self.schema}.{name}")

    def columns(self, name: str) -> list[str]:
        everything = self.render("storage/select", table=self.table(name), slot=None, order=[])
        with self.result("storage/no_rows", query=everything) as result:
            return list(result.keys())

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing, on one snapshot. An inner block joins the outer one."""
        if self._in_transaction:
            yield
            return
        self._in_transaction = True
        try:
            self.execute("storage/begin")
            yield
            self.execute(Sql("COMMIT"))
        except BaseException:
            with suppress(EstimatorError):  # a lost connection has rolled back already
                self.execute(Sql("ROLLBACK"))
            raise
        finally:
            self._in_transaction = False
