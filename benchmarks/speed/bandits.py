"""A bandit in a scratch folder, with default settings, fed a period at a time."""

import uuid
from pathlib import Path

import psycopg
from sqlalchemy import make_url

from benchmarks.speed.events import Traffic
from benchmarks.speed.measure import COMMAND, Timing, timed

_MAPPINGS = 'time = "ts"\nslot = "slot"\narm = "arm"\nclicks = "click"\n'


class FileBandit:
    """DuckDB, reading files."""

    def __init__(self, scratch: Path, traffic: Traffic, ending: str = "parquet") -> None:
        self.folder, self.traffic, self.ending = scratch / uuid.uuid4().hex, traffic, ending
        self.folder.mkdir()
        self.periods = 0
        self.config = self.folder / "estimator.toml"
        self.config.write_text(f'[source]\npath = "events/*.{ending}"\n{_MAPPINGS}')

    def add_periods(self, periods: int = 1) -> Path:
        file = self.folder / "events" / f"{self.periods:05}.{self.ending}"
        self.traffic.write(file, self.periods, periods)
        self.periods += periods
        return file

    def add_settings(self, text: str) -> None:
        self.config.write_text(self.config.read_text() + text)

    def command(self, *arguments: object, exits: tuple[int, ...] = (0,)) -> Timing:
        return timed(COMMAND, *arguments, folder=self.folder, exits=exits)

    def one_more_period(self) -> Timing:
        self.add_periods()
        return self.command("run")

    def forget(self) -> None:
        (self.folder / "estimator.duckdb").unlink(missing_ok=True)


class TableBandit(FileBandit):
    """PostgreSQL, reading a table with an index on its time column."""

    def __init__(self, scratch: Path, traffic: Traffic, server: str) -> None:
        super().__init__(scratch, traffic, "csv")
        self.url = make_url(server).set(drivername="postgresql").render_as_string()
        name = f"speed_{self.folder.name}"
        self.sql(f"CREATE DATABASE {name}")
        self.url = make_url(self.url).set(database=name).render_as_string()
        ids = ", request text" if traffic.has_ids else ""
        self.sql(f"CREATE TABLE events (ts timestamptz, slot text, arm text, click integer{ids})")
        self.sql("CREATE INDEX ON events (ts)")
        self.config.write_text(f'database = "{self.url}"\n[source]\ntable = "events"\n{_MAPPINGS}')

    def sql(self, statement: str) -> list[tuple[object, ...]]:
        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []

    def load(self, table: str, file: Path) -> None:
        with (
            psycopg.connect(self.url) as connection,
            connection.cursor().copy(f"COPY {table} FROM STDIN (FORMAT csv, HEADER)") as copy,
            file.open("rb") as rows,
        ):
            while block := rows.read(1 << 20):
                copy.write(block)
        file.unlink()

    def add_periods(self, periods: int = 1) -> Path:
        self.load("events", file := super().add_periods(periods))
        # So that neither side of a comparison pays for the load.
        self.sql("VACUUM ANALYZE")
        self.sql("CHECKPOINT")
        return file

    def forget(self) -> None:
        self.sql("DROP SCHEMA IF EXISTS bandit CASCADE")
