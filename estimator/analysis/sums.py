"""The sums behind lift: formed from history, and kept by the day once history is pruned."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from sqlalchemy import Row

from estimator.settings import Settings
from estimator.storage import Database, Sql

if TYPE_CHECKING:
    import pyarrow as pa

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


def newest_within(periods: Periods, history_rows: int) -> Periods:
    """As many of the newest periods as that many rows of history cover, and at least one."""
    totals = accumulate(period.history_rows for period in reversed(periods))
    return periods[-max(sum(total <= history_rows for total in totals), 1) :]


def keep_daily_sums(db: Database, settings: Settings, runs: Sequence[int]) -> None:
    """Call before deleting the history of `runs`, in the same transaction."""
    last_run = max(runs, default=0)
    if periods := [period for period in unkept_periods(db) if period.first_run <= last_run]:
        with _daily_sums(db, settings, periods) as sums:
            db.execute("analysis/keep_daily_sums", daily_sums=sums)


def slot_sums(
    db: Database,
    settings: Settings,
    periods: Periods,
    start: datetime | None,
    until: datetime | None,
) -> pa.Table:
    """Each slot's sums over the kept days and the given periods that lie within the window."""
    within = [
        period
        for period in periods
        if (not start or period.period_start >= start) and (not until or period.period_end <= until)
    ]
    with _daily_sums(db, settings, within) as sums:
        return db.arrow("analysis/slot_sums", daily_sums=sums, sums=SUMS, start=start, until=until)


@contextmanager
def _daily_sums(db: Database, settings: Settings, periods: Periods) -> Iterator[Sql]:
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
    db.execute("storage/drop", table=Sql("pieces"))
