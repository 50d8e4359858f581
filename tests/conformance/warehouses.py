"""Tables in databases that run none of our SQL: MariaDB, ClickHouse and SQLite."""

import uuid
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path

import pytest
import sqlalchemy as sa

from estimator.storage import parse_url
from tests.servers.mariadb import mariadb_server
from tests.servers.postgres import missing

__all__ = ["clickhouse", "clickhouse_place", "mariadb", "mariadb_place", "sqlite_place"]

COLUMNS = "ts {time}, page {text}, ad {text}, request {text}, views {whole}, clicks {whole}"


class WarehousePlace:
    sees_timeless = False
    time, text, whole, options = "DATETIME(6)", "VARCHAR(200)", "BIGINT", ""

    def __init__(self, url):
        self.url = url
        self.engine = sa.create_engine(parse_url(url, Path()), poolclass=sa.NullPool)
        self.table = self.create(COLUMNS)
        query = f"SELECT * FROM {self.table} WHERE ts >= :since AND ts < :until"
        self.source = {"path": None, "database": url, "query": query}

    def create(self, columns):
        name = f"t_{uuid.uuid4().hex}"
        columns = columns.format(time=self.time, text=self.text, whole=self.whole)
        self.sql(f"CREATE TABLE {name} ({columns}) {self.options}")
        return name

    def sql(self, statement):
        with self.engine.begin() as connection:
            connection.exec_driver_sql(statement.replace("%", self.percent))

    def insert(self, rows, table=None):
        if values := ", ".join(f"({', '.join(map(self.literal, row))})" for row in rows):
            self.sql(f"INSERT INTO {table or self.table} VALUES {values}")

    def delete(self, column, low, high):
        low, high = self.literal(low), self.literal(high)
        self.sql(f"DELETE FROM {self.table} WHERE {column} >= {low} AND {column} < {high}")

    percent, backslash = "%%", "\\\\"

    def literal(self, value):
        if isinstance(value, datetime):
            value = str(value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value)
        if isinstance(value, str):
            return "'" + value.replace("\\", self.backslash).replace("'", "''") + "'"
        return "NULL" if value is None else str(value)


class SqlitePlace(WarehousePlace):
    percent, backslash = "%", "\\"


class ClickHousePlace(WarehousePlace):
    # A column's own zone must not move the bounds.
    time = "Nullable(DateTime64(6, 'Asia/Tokyo'))"
    text, whole = "Nullable(String)", "Nullable(Int64)"
    options = "ENGINE = MergeTree ORDER BY tuple()"

    def literal(self, value):
        text = super().literal(value)
        return f"toDateTime64({text}, 6, 'UTC')" if isinstance(value, datetime) else text


@pytest.fixture(scope="session")
def mariadb():
    if not find_spec("pymysql"):
        missing("PyMySQL")
    with mariadb_server() as url:
        yield url


@pytest.fixture(scope="session")
def clickhouse(tmp_path_factory):
    """ClickHouse's own embedded build, through the driver that its servers take."""
    if not (find_spec("chdb") and find_spec("clickhouse_connect")):
        missing("chdb")
    url = f"clickhousedb:///?interface=chdb&path={tmp_path_factory.mktemp('clickhouse')}"
    with sa.create_engine(url, poolclass=sa.NullPool).connect():  # keeps the engine running
        yield url


@pytest.fixture
def mariadb_place(mariadb):
    return WarehousePlace(mariadb)


@pytest.fixture
def clickhouse_place(clickhouse):
    return ClickHousePlace(clickhouse)


@pytest.fixture
def sqlite_place(tmp_path):
    return SqlitePlace(f"sqlite:///{tmp_path}/shop.sqlite")
