"""Moving Arrow tables in and out by each engine's fastest door."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from estimator.storage.failures import explained
from estimator.storage.templates import Sql

if TYPE_CHECKING:
    from estimator.storage.database import Database

BATCH_ROWS = 250_000
_BATCH_BYTES = 32 << 20

_POSTGRES_TYPES = {
    16: pa.bool_(),
    20: pa.int64(),
    21: pa.int16(),
    23: pa.int32(),
    700: pa.float64(),
    701: pa.float64(),
    1082: pa.date32(),
    1114: pa.timestamp("us"),
    1184: pa.timestamp("us", "UTC"),
    1700: pa.float64(),
}


def _driver(database: Database) -> Any:
    return database.connection.connection.dbapi_connection


def read(database: Database, query: Sql) -> pa.Table:
    if database.dialect == "duckdb":
        return _driver(database).sql(str(query)).to_arrow_table()
    return pa.concat_tables(stream(database, query), promote_options="permissive")


def stream(database: Database, query: Sql) -> Iterator[pa.Table]:
    """The result in bounded pieces."""
    with explained(database.url):
        if database.dialect == "duckdb":
            for batch in _driver(database).sql(str(query)).to_arrow_reader(BATCH_ROWS):
                yield pa.Table.from_batches([batch])
        elif database.dialect == "postgresql":
            yield from _copy_out(database, query)
        else:
            yield from _fetch(database, query)


def _fetch(database: Database, query: Sql) -> Iterator[pa.Table]:
    result = database.result(query)
    names = list(result.keys())
    yield pa.table({name: [] for name in names})
    for rows in result.partitions(BATCH_ROWS):
        yield pa.table([list(column) for column in zip(*rows, strict=True)], names=names)


def _postgres_schema(database: Database, query: Sql) -> pa.Schema:
    with _driver(database).cursor() as cursor:
        cursor.execute(str(database.render("storage/no_rows", query=query)))
        return pa.schema(
            (column.name, _POSTGRES_TYPES.get(column.type_code, pa.string()))
            for column in cursor.description
        )


def _copy_out(database: Database, query: Sql) -> Iterator[pa.Table]:
    from pyarrow import csv

    schema = _postgres_schema(database, query)
    with _driver(database).cursor() as cursor:

        def parse(text: bytearray) -> pa.Table:
            if not text:
                return schema.empty_table()
            return csv.read_csv(
                pa.BufferReader(pa.py_buffer(text)),
                csv.ReadOptions(column_names=schema.names),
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

        text = bytearray()
        with cursor.copy(str(database.render("storage/copy_out", query=query))) as copy:
            for row in copy:
                text += row
                if len(text) > _BATCH_BYTES:
                    yield parse(text)
                    text = bytearray()
        yield parse(text)


def write(database: Database, table: Sql, rows: pa.Table) -> None:
    if not rows.num_rows:
        return
    values = {"table": table, "columns": rows.column_names}
    driver = _driver(database)
    if database.dialect == "duckdb":
        driver.register("incoming_rows", rows)
        database.execute("storage/insert_incoming", **values)
        driver.unregister("incoming_rows")
        return
    from pgpq import ArrowToPostgresBinaryEncoder

    # Binary COPY converts nothing, so the columns must have the table's own types.
    schema = _postgres_schema(database, database.render("storage/select_columns", **values))
    encoder = ArrowToPostgresBinaryEncoder(schema)
    statement = str(database.render("storage/copy_in", **values))
    with driver.cursor() as cursor, cursor.copy(statement) as copy:
        copy.write(encoder.write_header())
        for batch in rows.to_batches(BATCH_ROWS // 10):
            columns = list(map(_without_nul, batch.cast(schema).columns))
            copy.write(encoder.write_batch(pa.record_batch(columns, schema=schema)))
        copy.write(encoder.finish())


def _without_nul(column: pa.Array) -> pa.Array:
    """PostgreSQL's text cannot hold NUL, and one junk id must not stop every run."""
    import pyarrow.compute as pc

    return pc.replace_substring(column, "\0", "\ufffd") if column.type == pa.string() else column
