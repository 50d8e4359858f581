"""The sums behind lift: formed from history, and kept by the day once history is pruned."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from estimator.settings import Settings
from estimator.storage import Database, Sql

if TYPE_CHECKING:
    import pyarrow as pa

_SERVED_SUMS = (
    *("views", "misplaced", "plan_over_even", "live_views", "reward", "gain"),
    *("squares", "squares_w", "squares_ww", "weight", "unreached_views", "losses"),
)
SUMS = ("periods", "off_plan_views", "simulated_views", *_SERVED_SUMS)


def keep_daily_sums(db: Database, settings: Settings, runs: Sequence[int]) -> None:
    """Call before deleting the history of `runs`, in the same transaction."""
    if runs:
        unkept = _unkept_sums(db, settings, last_run=max(runs))
        db.execute("analysis/keep_daily_sums", daily_sums=unkept)


def slot_sums(
    db: Database, settings: Settings, start: datetime | None, until: datetime | None
) -> pa.Table:
    unkept = _unkept_sums(db, settings, start=start, until=until)
    return db.arrow("analysis/slot_sums", daily_sums=unkept, sums=SUMS, start=start, until=until)


def _unkept_sums(
    db: Database,
    settings: Settings,
    start: datetime | None = None,
    until: datetime | None = None,
    last_run: int | None = None,
) -> Sql:
    span = db.row("analysis/unkept_periods", start=start, until=until, last_run=last_run)
    return db.render(
        "analysis/daily_sums",
        first=span.first or 0,
        stop=span.stop or 0,
        family=settings.model.family,
        periods_a_day=settings.periods_in("1d"),
        served_sums=_SERVED_SUMS,
    )
