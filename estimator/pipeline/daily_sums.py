"""The sums behind lift: formed from history, and kept by the day once history is pruned."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Row

from estimator.settings import Settings
from estimator.storage import Database, Sql

_SERVED_SUMS = (
    *("views", "misplaced", "plan_over_even", "live_views", "reward", "gain"),
    *("squares", "squares_w", "squares_ww", "weight", "unreached_views", "losses"),
    *("believed_reward", "believed_gain"),
)
SUMS = ("periods", "off_plan_views", "simulated_views", *_SERVED_SUMS)


_PIECE_ROWS = 1_000_000

Periods = Sequence[Row[Any]]


def unkept_periods(db: Database) -> Periods:
    return db.rows("analysis/unkept_periods")


def keep_daily_sums(db: Database, settings: Settings, runs: Sequence[int]) -> None:
    """Call before deleting the history of `runs`, in the same transaction."""
    last_run = max(runs, default=0)
    if periods := [period for period in unkept_periods(db) if period.first_run <= last_run]:
        with daily_sums(db, settings, periods) as sums:
            db.execute("analysis/keep_daily_sums", daily_sums=sums)


@contextmanager
def daily_sums(db: Database, settings: Settings, periods: Periods) -> Iterator[Sql]:
    def query(periods: Periods) -> Sql:
        return db.render(
            "analysis/daily_sums",
            first=periods[0].period if periods else 0,
            stop=periods[-1].period + 1 if periods else 0,
            family=settings.model.family,
            periods_a_day=settings.periods_in("1d"),
            served_sums=_SERVED_SUMS,
        )

    size = max(_PIECE_ROWS // max((int(period.history_rows) for period in periods), default=1), 1)
    # PostgreSQL spills to disk early, but DuckDB would first take most of the machine's memory.
    if db.dialect == "postgresql" or len(periods) <= size:
        yield query(periods)
        return
    for first in range(0, len(periods), size):
        piece = query(periods[first : first + size])
        db.execute("analysis/store_piece", daily_sums=piece, is_first=not first)
    yield db.render("analysis/merge_pieces", sums=SUMS)
    db.drop(Sql("pieces"))
