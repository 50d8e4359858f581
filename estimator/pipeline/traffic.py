"""The traffic forecast, from a small table of the newest periods' views by slot."""

import numpy as np
import pyarrow as pa
from sqlalchemy import func, select

from estimator.allocation.forecast import HISTORY, Forecast, learn_traffic
from estimator.arrays import Ints
from estimator.periods import instant
from estimator.pipeline.allocations import seconds
from estimator.pipeline.job import Job
from estimator.pipeline.pairs import Pairs, codes, floats
from estimator.rollup.counted import views_by_period

_MOST_PERIODS = 2_000
# A large bandit learns its slots' levels from fewer periods, and their cycle from the totals.
_ROWS_KEPT, _CELLS_READ = 500_000, 4_000_000


def forecast_traffic(job: Job, pairs: Pairs, before: int) -> Forecast:
    """For the slots of `pairs`, from the periods before one."""
    database, calendar, slots = job.database, job.settings.calendar, len(pairs.slot_names)
    count = int(np.clip(HISTORY / calendar.length.total_seconds(), 2, _MOST_PERIODS))
    totals = views_by_period(database, before - count, before - 1)
    first = min(totals, default=before - 1)
    starts = [
        calendar.start(period).astimezone(calendar.zone) for period in range(first, before + 1)
    ]
    edges = np.array([start.timestamp() for start in starts])
    offsets = np.array([start.replace(tzinfo=instant(0).tzinfo).timestamp() for start in starts])
    oldest = max(first, before - max(_ROWS_KEPT // slots, 2))
    oldest = _count(job, totals, oldest, before, max(_CELLS_READ // len(pairs.slot), 2))

    rows = database.arrow(database.core("traffic", "period", "slot", "views", "unfilled").select())
    slot, period = codes(rows["slot"], pairs.slot_names), np.asarray(rows["period"]) - oldest
    cell, shape = (period * slots + slot)[slot >= 0], (before - oldest, slots)
    views, unfilled = (
        np.bincount(cell, floats(rows[name])[slot >= 0], shape[0] * slots).reshape(shape)
        for name in ("views", "unfilled")
    )
    positions = job.settings.allocation.positions
    every = np.array([totals.get(period, 0) / positions for period in range(first, before)])
    filled = np.clip(1.0 - unfilled, 0, 1)
    wider = every if oldest > first else None
    return learn_traffic(edges, offsets - edges, views / positions, filled, wider)


def _count(job: Job, totals: dict[int, int], oldest: int, before: int, most: int) -> int:
    """Brings the table in line with the periods' totals. Gives the first period that it holds."""
    database = job.database
    table = database.core("traffic", "period", "views")
    sums = select(table.c.period, func.sum(table.c.views).label("views")).group_by(table.c.period)
    held = {row.period: row.views for row in database.rows(sums)}
    newest = max(held, default=oldest - 1)
    due = [
        period
        for period in range(oldest, before)
        if period > newest or held.get(period, 0) != totals.get(period, 0)
    ]
    if len(due) > most:
        oldest, due = due[-most - 1] + 1, due[-most:]
    period = table.c.period
    database.execute(table.delete().where(~period.between(oldest, before - 1) | period.in_(due)))
    if due:
        database.execute("pacing/count_traffic", periods=due)
        _note_unfilled(job, np.array(due))
    return oldest


def _note_unfilled(job: Job, periods: Ints) -> None:
    """A publication is in force as the view `in_force` has it, but that lacks the empty periods."""
    database, calendar = job.database, job.settings.calendar
    runs = database.core("runs", "run_id", "status", "published_at", "as_of")
    published = database.arrow(runs.select().filter_by(status="published").order_by("run_id"))
    if not published.num_rows:
        return
    start, end = (
        np.array([calendar.start(int(period) + side).timestamp() for period in periods])
        for side in (0, 1)
    )
    wall, run_ids = seconds(published["published_at"]), np.asarray(published["run_id"])
    as_of = np.maximum.accumulate(np.nan_to_num(seconds(published["as_of"]), nan=-np.inf))
    spans = []  # of a run within a period
    for period, low, high in zip(periods, start, end, strict=True):
        since = np.append(wall if high > wall[0] else as_of, np.inf).clip(low, high)
        for at in np.flatnonzero(np.diff(since) > 0):
            spans.append((run_ids[at], period, since[at], since[at + 1], high - low))
    if not spans:
        return
    names = ("run_id", "period", "since", "until", "length")
    in_force = pa.table(dict(zip(names, map(list, zip(*spans, strict=True)), strict=True)))
    rows = database.arrow(
        "pacing/filling",
        run_ids=sorted({int(span[0]) for span in spans}),
        positions=job.settings.allocation.positions,
        before=instant(end.max()),
    ).join(in_force, "run_id", join_type="inner")
    since, until = floats(rows["since"]), floats(rows["until"])
    served = np.fmin(seconds(rows["ends_at"]), until).clip(min=since) - since
    unfilled = (until - since - served * floats(rows["filled"])) / floats(rows["length"])
    columns = {"views": 0 * unfilled, "unfilled": unfilled}
    columns |= {"period": rows["period"], "slot": rows["slot"]}
    database.insert(database.table("traffic"), pa.table(columns))
