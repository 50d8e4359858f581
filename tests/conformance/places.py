"""The places where a user may keep events, behind one interface.

source                      what the settings say of it
insert(rows)                rows have COLUMNS
delete(column, low, high)   the rows with low <= column < high
sees_timeless               optional; False if rows with no time cannot be read
"""

import csv
import io
import os
from pathlib import Path

import pyarrow as pa

from estimator.storage.templates import literal
from tests.scale.warehouse import Warehouse

COLUMNS = {
    "ts": "timestamp(6) with time zone",
    "page": "varchar",
    "ad": "varchar",
    "request": "varchar",
    "views": "bigint",
    "clicks": "bigint",
}
_TYPES = [pa.timestamp("us", "UTC"), *[pa.string()] * 3, pa.int64(), pa.int64()]
SCHEMA = pa.schema(zip(COLUMNS, _TYPES, strict=True))


def arrow(rows):
    return pa.Table.from_pylist([dict(zip(COLUMNS, row, strict=True)) for row in rows], SCHEMA)


def csv_text(rows, columns=COLUMNS):
    csv.writer(text := io.StringIO()).writerows([columns, *rows])
    return text.getvalue()


def is_within(row, column, low, high):
    value = row[list(COLUMNS).index(column)]
    return value is not None and low <= value < high


class Folder:
    """A local folder that acts as a `Bucket` does."""

    def __init__(self, path):
        self.url = str(path)
        path.mkdir(exist_ok=True)

    def put(self, name, text):
        Path(self.url, name).write_bytes(text.encode())

    def delete(self, name):
        Path(self.url, name).unlink()


class Files:
    """A CSV file for each insert."""

    def __init__(self, folder):
        self.folder, self.files, self.source = folder, {}, {"path": f"{folder.url}/*.csv"}

    def insert(self, rows):
        self._put(f"{len(self.files)}.csv", rows)

    def delete(self, column, low, high):
        for name, rows in self.files.items():
            if (kept := [row for row in rows if not is_within(row, column, low, high)]) != rows:
                self._put(name, kept)

    def _put(self, name, rows):
        self.files[name] = rows
        self.folder.put(name, csv_text(rows)) if rows else self.folder.delete(name)


class Table(Warehouse):
    def __init__(self, url):
        super().__init__(url, COLUMNS | ({"ts": "timestamptz"} if "duckdb:" in url else {}))

    def delete(self, column, low, high):
        within = f"{column} >= {literal(low)} AND {column} < {literal(high)}"
        self.sql(f"DELETE FROM {self.table} WHERE {within}")


def _store_options(url, names):
    """The writers are told our endpoint and keys outright, so that they look nowhere else."""
    variables = ("AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION")
    if not url.startswith("s3://"):
        return {}
    assert os.environ["AWS_ENDPOINT_URL"].startswith("http://127.0.0.1:")
    return {name: os.environ[variable] for name, variable in zip(names, variables, strict=True)}


class Delta:
    def __init__(self, url, **layout):
        self.url, self.layout, self.source = str(url), layout, {"path": str(url)}
        names = ("aws_endpoint", "aws_access_key_id", "aws_secret_access_key", "aws_region")
        options = _store_options(self.url, names)
        self.options = options | {"allow_http": "true"} if options else None

    @property
    def table(self):
        from deltalake import DeltaTable

        return DeltaTable(self.url, storage_options=self.options)

    def insert(self, rows, mode="append"):
        from deltalake import write_deltalake

        write_deltalake(
            self.url, arrow(rows), mode=mode, storage_options=self.options, **self.layout
        )

    def delete(self, column, low, high):
        self.table.delete(f"{column} >= '{low}' AND {column} < '{high}'")


class Iceberg:
    def __init__(self, url, scratch, partition_by=()):
        from pyiceberg.catalog.sql import SqlCatalog

        self.url, self.source = str(url), {"path": str(url)}
        names = ("s3.endpoint", "s3.access-key-id", "s3.secret-access-key", "s3.region")
        options = _store_options(self.url, names) | {"s3.resolve-region": "false"}
        self.catalog = SqlCatalog("lake", uri=f"sqlite:///{scratch}/catalog.db", **options)
        self.catalog.create_namespace_if_not_exists("ads")
        self.table = self.catalog.create_table("ads.events", SCHEMA, location=self.url)
        for column in partition_by:
            self.table.update_spec().add_identity(column).commit()

    def insert(self, rows, mode="append"):
        getattr(self.table, mode)(arrow(rows))

    def delete(self, column, low, high):
        from pyiceberg.expressions import GreaterThanOrEqual, LessThan

        self.table.delete(GreaterThanOrEqual(column, low) & LessThan(column, high))
