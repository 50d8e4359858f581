"""What a run leaves on disk, and whether PostgreSQL bloats."""

from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

import duckdb

import estimator
from benchmarks.speed.bandits import FileBandit, TableBandit
from benchmarks.speed.events import START, Traffic
from benchmarks.speed.measure import print_table
from benchmarks.speed.targets import WIDE
from estimator.pipeline import perform, prune_history
from estimator.settings import load_settings

_TABLES = ("cells", "posterior_rows", "allocation_rows")
_RUNS = 2


def _duckdb_bytes(bandit: FileBandit, table: str) -> float:
    with duckdb.connect(bandit.folder / "estimator.duckdb", read_only=True) as connection:
        blocks = f"SELECT count(DISTINCT block_id) FROM pragma_storage_info('bandit.{table}')"
        return connection.sql(blocks).fetchall()[0][0] * 256 * 1024


def _postgres_bytes(bandit: TableBandit, table: str) -> float:
    return float(str(bandit.sql(f"SELECT pg_total_relation_size('bandit.{table}')")[0][0]))


def disk(scratch: Path, server: str) -> None:
    embedded, served = FileBandit(scratch, WIDE), TableBandit(scratch, WIDE, server)
    for _ in range(_RUNS):
        embedded.one_more_period()
        served.one_more_period()
    print_table(
        ("MB a run, at a million pairs", "DuckDB", "PostgreSQL"),
        (
            [
                f"`{table}`",
                f"{_duckdb_bytes(embedded, table) / _RUNS / 1e6:.1f}",
                f"{_postgres_bytes(served, table) / _RUNS / 1e6:.1f}",
            ]
            for table in _TABLES
        ),
    )
    size = "SELECT sum(length(bytes)) / count(DISTINCT before) / 1e6 FROM bandit.checkpoints"
    print(f"\nOne checkpoint: {served.sql(size)[0][0]:.0f} MB")


def bloat(scratch: Path, server: str) -> None:
    """1,000 hourly runs with a prune after every 24, and history capped at 48 runs."""
    bandit = TableBandit(scratch, Traffic(slots=20, events_a_period=1_000), server)
    bandit.add_settings(f"[history]\nmax_rows = {48 * 20 * 20}\n")
    bandit.add_periods(1_008)

    def rows() -> Iterator[list[object]]:
        for run in range(1, 1_009):
            estimator.run(bandit.config, until=START + timedelta(hours=run))
            if run % 24 == 0:
                perform(load_settings(bandit.config), [prune_history])
            if run in (120, 504, 1_008):
                whole = float(str(bandit.sql("SELECT pg_database_size(current_database())")[0][0]))
                events = float(str(bandit.sql("SELECT pg_total_relation_size('events')")[0][0]))
                counts = _postgres_bytes(bandit, "cells")
                yield [run, f"{counts / 1e6:.1f}", f"{(whole - events - counts) / 1e6:.1f}"]

    print_table(("Runs", "Counts, MB", "All else but events, with catalogs, MB"), rows())
