"""A table of events in another database."""

import random
import uuid
from datetime import timedelta
from pathlib import Path

from estimator.storage import Sql, connect, parse_url
from estimator.storage.templates import literal
from tests.project import hour

COLUMNS = {
    "ts": "timestamp(6) with time zone",
    "page": "varchar",
    "country": "varchar",
    "ad": "bigint",
    "request": "varchar",
    "rank": "integer",
    "views": "integer",
    "clicked": "boolean",
    "revenue": "double precision",
}
PAGES = ["home", "a|b", "back\\slash", "it's 100%: 日本 ?"]


def random_events(seed, hours, count):
    chance = random.Random(seed)
    return [
        (
            hour(chance.choice(hours)) + timedelta(seconds=chance.randrange(3600)),
            chance.choice(PAGES),
            chance.choice(["JP", "007"]),
            chance.choice([1, 2, 2**62 + 1]),
            f"{seed}-{number}",
            chance.randint(1, 2),
            1,
            chance.random() < 0.3,
            round(chance.gauss(2, 1), 3),
        )
        for number in range(count)
    ]


class Warehouse:
    def __init__(self, url, columns=COLUMNS, partitioning="day(ts)", schema=None):
        self.url = url
        self.schema = schema or f"ads_{uuid.uuid4().hex[:8]}"
        self.table = f"{self.schema}.events"
        layout = f"WITH (partitioning = ARRAY['{partitioning}'])" if "trino" in url else ""
        self.sql(f"CREATE SCHEMA {self.schema}")
        typed = ", ".join(f"{name} {kind}" for name, kind in columns.items())
        self.sql(f"CREATE TABLE {self.table} ({typed}) {layout}")

    def sql(self, statement):
        with connect(parse_url(self.url, Path())) as database:
            result = database.result(Sql(statement))
            return result.all() if result.returns_rows else []

    @property
    def source(self):
        return {"path": None, "database": self.url, "table": self.table}

    def insert(self, rows):
        values = Sql(", ").join(Sql(f"({literal(row)})") for row in rows)
        self.sql(f"INSERT INTO {self.table} VALUES {values}")
