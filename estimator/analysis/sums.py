"""The sums behind lift, over a window."""

from __future__ import annotations

from datetime import datetime
from itertools import accumulate
from typing import TYPE_CHECKING

from estimator.pipeline.daily_sums import COLUMNS, SUMS, Periods, daily_sums
from estimator.settings import Settings
from estimator.storage import Database

if TYPE_CHECKING:
    import pyarrow as pa

RECENT_SUMS = ("periods", "live_views", "holdout_views", "weight")  # also over the last two days


def newest_within(periods: Periods, history_rows: int) -> Periods:
    """As many of the newest periods as that many rows of history cover, and at least one."""
    totals = accumulate(period.history_rows for period in reversed(periods))
    return periods[-max(sum(total <= history_rows for total in totals), 1) :]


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
    with daily_sums(db, settings, within) as sums:
        names = {"columns": COLUMNS, "sums": SUMS, "recent_sums": RECENT_SUMS}
        return db.arrow("analysis/slot_sums", daily_sums=sums, start=start, until=until, **names)
