"""A user's folder: a settings file, event files and a database."""

import csv
import json
from datetime import UTC, datetime, timedelta

from click.testing import CliRunner

import estimator
from estimator.cli import main
from estimator.settings import load_settings
from estimator.storage import Sql, connect, parse_url
from estimator.storage.templates import literal

START = datetime(2024, 3, 1, tzinfo=UTC)
COLUMNS = ("ts", "slot", "arm", "views", "clicks")
SOURCE = {
    "path": "events/*.csv",
    "time": "ts",
    "slot": "slot",
    "arm": "arm",
    "views": "views",
    "clicks": "clicks",
}


TABLE = {"path": None, "table": "events"}
# The mappings of the public daily reports.
REAL_FILES = {
    "banners_daily.csv.gz": {
        "time": {"sql": "strptime('2020 ' || month || ' ' || day, '%Y %B %d')"},
        "slot": "placement",
        "arm": "banner",
        "views": "displays",
    },
    "advertisers_daily.csv.gz": {
        "time": "date",
        "slot": None,
        "arm": "advertiser",
        "views": "impressions",
    },
}


def hour(number):
    return START + timedelta(hours=number)


def toml_value(value):
    if isinstance(value, dict):
        pairs = (f"{key} = {toml_value(item)}" for key, item in value.items() if item is not None)
        return "{ " + ", ".join(pairs) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml_value, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


class Project:
    def __init__(self, folder, database="duckdb:///estimator.duckdb"):
        self.folder, self.database = folder, database
        self.config = folder / "estimator.toml"
        self.configure()

    def configure(self, source=None, **settings):
        """Write the settings. `source` overrides SOURCE key by key; None removes a key."""
        values = {"database": self.database, "source": SOURCE | (source or {}), **settings}
        lines = (f"{key} = {toml_value(value)}\n" for key, value in values.items())
        self.config.write_text("".join(lines), encoding="utf-8")

    @property
    def settings(self):
        return load_settings(self.config)

    def write(self, name, rows, columns=COLUMNS):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([columns, *rows])
        return path

    def run(self, **arguments):
        return estimator.run(self.config, **arguments)

    def cli(self, *arguments):
        """The result has exit_code, stdout and stderr. A traceback fails the test."""
        arguments = [*map(str, arguments), "--config", str(self.config)]
        return CliRunner().invoke(main, arguments, catch_exceptions=False)

    def connect(self):
        return connect(parse_url(self.database, self.folder))

    def sql(self, statement):
        with self.connect() as database:
            result = database.result(Sql(statement))
            return result.all() if result.returns_rows else []

    def rows(self, table, *columns):
        """Some columns of one of the bandit's tables, as sorted tuples."""
        names = ", ".join(f'"{column}"' for column in columns)
        return sorted(map(tuple, self.sql(f"SELECT {names} FROM bandit.{table}")))

    def counts(self):
        """(views, clicks) by (period_start, slot, arm)."""
        rows = self.sql(
            "SELECT period_start, slot, arm, sum(views), sum(clicks) FROM bandit.counts "
            "GROUP BY 1, 2, 3"
        )
        return {tuple(row[:3]): (int(row[3]), row[4]) for row in rows}

    def posterior(self, column):
        """One column of the live posterior, by (slot, arm)."""
        return {row[:2]: row[2] for row in self.rows("posterior", "slot", "arm", column)}

    def shares(self, position=1):
        """The live shares by (slot, arm)."""
        rows = self.rows("allocation", "position", "slot", "arm", "share")
        return {(slot, arm): share for place, slot, arm, share in rows if place == position}

    def load(self, rows, table="events", columns=None):
        """Add rows to a table of the bandit's database, which is made if need be."""
        columns = columns or "ts TIMESTAMPTZ, slot TEXT, arm TEXT, views BIGINT, clicks FLOAT8"
        values = ", ".join(f"({literal(row)})" for row in rows)
        self.sql(
            f"CREATE TABLE IF NOT EXISTS {table} ({columns})"
            + (f"; INSERT INTO {table} VALUES {values}" if rows else "")
        )
