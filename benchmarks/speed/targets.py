"""The comparisons that have a target. Each yields rows: work, ours, beside, theirs, ratio."""

import os
import sys
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

import psycopg

from benchmarks.speed.bandits import FileBandit, TableBandit
from benchmarks.speed.events import START, Traffic
from benchmarks.speed.measure import COMMAND, Timing, median, timed, yardstick
from benchmarks.speed.shops import FileShop, TableShop

HEADER = ("Work", "ctr-estimator", "Beside", "Its time", "Ratio", "Threads on each side")
Rows = Iterator[tuple[object, ...]]

WEEK = 168
LONG = Traffic(slots=1_000, events_a_period=50_000_000 // WEEK + 1)
WIDE = Traffic(slots=50_000, events_a_period=5_000_000)
LOOK_BACK = 48  # periods, by default
CORES = os.cpu_count()
BOTH_ALL = f"{CORES} and {CORES}"


def _slower(
    work: str, ours: Timing, beside: str, theirs: Timing, threads: str = BOTH_ALL
) -> tuple[object, ...]:
    return work, ours, beside, theirs, f"{ours.seconds / theirs.seconds:.2f}× its time", threads


def _faster(
    work: str, ours: Timing, beside: str, theirs: Timing, threads: str
) -> tuple[object, ...]:
    return work, ours, beside, theirs, f"{theirs.seconds / ours.seconds:.0f}× faster", threads


def _server_threads(bandit: TableBandit) -> str:
    ((workers,),) = bandit.sql("SHOW max_parallel_workers_per_gather")
    return f"up to {1 + int(workers)} server processes"


def _first_run(bandit: FileBandit) -> Timing:
    bandit.forget()
    return bandit.command("run")


def first_run(scratch: Path, server: str) -> Rows:
    bandit = FileBandit(scratch, LONG)
    events = bandit.add_periods(WEEK)
    pairs = [
        (_first_run(bandit), yardstick("bare_duckdb", events, scratch / "bare.duckdb"))
        for _ in range(3)
    ]
    ours, bare = map(median, zip(*pairs, strict=True))
    work = "First run: 50M Parquet events, 1,000 slots × 20 arms, 168 periods"
    yield _slower(work, ours, "Bare DuckDB `GROUP BY`", bare)


def peers(scratch: Path, server: str) -> Rows:
    bandit = FileBandit(scratch, LONG)
    events = bandit.add_periods(WEEK)
    ours = median(_first_run(bandit) for _ in range(3))
    for peer in ("bayesianbandits", "mabwiser"):
        theirs = yardstick("peers", peer, events, scratch / "peer.parquet")
        yield _faster("The same first run", ours, f"pandas with {peer}", theirs, f"{CORES} and 1")


def one_more_period(scratch: Path, server: str) -> Rows:
    bandit, state = FileBandit(scratch, WIDE), scratch / "plain.duckdb"
    yardstick("plain_sql_numpy", bandit.add_periods(), state)
    bandit.command("run")
    ours = median(bandit.one_more_period() for _ in range(3))
    plain = yardstick("plain_sql_numpy", max(bandit.folder.glob("events/*")), state, "draw")
    work = "One more period: 50,000 slots × 20 arms, 5M new events"
    threads = f"{CORES}; and {CORES} for the SQL, then 1 for the draws"
    yield _faster(work, ours, "Plain SQL, then 10,000 NumPy draws a slot", plain, threads)


def _one_more_hour_on_postgres(scratch: Path, server: str, traffic: Traffic) -> Rows:
    bandit = TableBandit(scratch, traffic, server)
    bandit.add_periods(LOOK_BACK + 1)
    bandit.command("run")
    pairs = [(bandit.one_more_period(), _bare_hour(bandit)) for _ in range(3)]
    ours, bare = map(median, zip(*pairs, strict=True))
    work = (
        f"One more hour on PostgreSQL, look-back full: {traffic.slots * traffic.arms:,} pairs, "
        f"{traffic.events_a_period:,} events an hour"
    )
    threads = f"{CORES} and 1, each with {_server_threads(bandit)}"
    yield _slower(work, ours, "Bare `GROUP BY`, and `COPY` of the same rows", bare, threads)


def _bare_hour(bandit: TableBandit) -> Timing:
    bandit.sql("DROP SCHEMA IF EXISTS bare CASCADE; CREATE SCHEMA bare")
    for table in ("posterior_rows", "allocation_rows"):
        bandit.sql(f"CREATE TABLE bare.{table} (LIKE bandit.{table})")
        rows = f"SELECT * FROM bandit.{table} WHERE run_id = (SELECT live_run FROM bandit.state)"
        with (
            psycopg.connect(bandit.url) as connection,
            connection.cursor().copy(f"COPY ({rows}) TO STDOUT (FORMAT binary)") as copy,
            (bandit.folder / f"{table}.copy").open("wb") as file,
        ):
            file.writelines(copy)
    bandit.sql("CHECKPOINT")
    start = START + timedelta(hours=bandit.periods - 1)
    return yardstick("bare_postgres", bandit.url, start, bandit.folder)


def postgres(scratch: Path, server: str) -> Rows:
    return _one_more_hour_on_postgres(scratch, server, Traffic(5_000, 500_000))


def postgres_wide(scratch: Path, server: str) -> Rows:
    """Its 260M events take about 30 GB of disk."""
    return _one_more_hour_on_postgres(scratch, server, WIDE)


def history(scratch: Path, server: str) -> Rows:
    traffic = Traffic(slots=100, events_a_period=5_000)
    week, year = FileBandit(scratch, traffic), FileBandit(scratch, traffic)
    for bandit, days in ((week, 7), (year, 365)):
        for _ in range(days):
            bandit.add_periods(24)
        bandit.command("run")
    pairs = [(year.one_more_period(), week.one_more_period()) for _ in range(7)]
    late, early = map(median, zip(*pairs, strict=True))
    yield _slower("One more period after a year: 100 slots × 20 arms", late, "After a week", early)


def growth(scratch: Path, server: str) -> Rows:
    def first(slots: int, events: int) -> Timing:
        bandit = FileBandit(scratch, Traffic(slots, events // 24))
        bandit.add_periods(24)
        return median(_first_run(bandit) for _ in range(3))

    usual, beside = first(2_000, 10_000_000), "10M events, 2,000 slots, 24 periods"
    yield _slower("First run with ten times the events", first(2_000, 100_000_000), beside, usual)
    yield _slower("First run with ten times the slots", first(20_000, 10_000_000), beside, usual)


def _with_ids(bandit: FileBandit) -> FileBandit:
    bandit.add_settings('impression = "request"\n')
    return bandit


def outcomes(scratch: Path, server: str) -> Rows:
    traffic = Traffic(slots=100, events_a_period=50_000, has_ids=True)
    files = FileBandit(scratch, traffic), FileBandit(scratch, traffic), FileShop(scratch, traffic)
    tables = [kind(scratch, traffic, server) for kind in (TableBandit, TableBandit, TableShop)]
    tables[1].sql("CREATE INDEX ON events (request)")
    # Ten days, of hourly files or in a table.
    for engine, (plain, by_id, shop), step in (("DuckDB", files, 1), ("PostgreSQL", tables, 120)):
        bandits = plain, _with_ids(by_id), shop
        for bandit in bandits:
            for _ in range(240 // step):
                bandit.add_periods(step)
            bandit.command("run")
        rounds = [[bandit.one_more_period() for bandit in bandits] for _ in range(5)]
        joined, *others = map(median, zip(*rounds, strict=True))
        for name, ours in zip(("`impression`", "`[outcomes]`"), others, strict=True):
            work = f"One more hour of 50,000 views with {name}, window full, on {engine}"
            yield _slower(work, ours, "The same events without", joined)


def start_up(scratch: Path, server: str) -> Rows:
    bandit = FileBandit(scratch, Traffic(slots=1_000, events_a_period=100_000))
    bandit.add_periods(24)
    bandit.command("run")
    imports = "import duckdb, sqlalchemy"
    triples = [
        (timed(COMMAND, "--help"), bandit.command("run"), timed(sys.executable, "-c", imports))
        for _ in range(9)
    ]
    helping, idle, importing = map(median, zip(*triples, strict=True))
    yield _slower("`estimator --help`", helping, f"`{imports}`", importing, "1 and 1")
    yield _slower("A run with nothing due", idle, f"`{imports}`", importing, f"{CORES} and 1")


CASES = (
    first_run,
    peers,
    one_more_period,
    postgres,
    postgres_wide,
    history,
    growth,
    outcomes,
    start_up,
)
