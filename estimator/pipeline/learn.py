"""Feeding the model's learning from the database, and storing each period's common factor."""

from collections.abc import Sequence
from datetime import timedelta
from math import log
from typing import Any

import numpy as np
from msgspec.structs import replace
from sqlalchemy import Row

from estimator.model.learning import Learner, was_restated
from estimator.model.parameters import Parameters, Window
from estimator.model.sample import MOST_PERIODS, SAMPLED_SLOTS, Cells, window_length
from estimator.pipeline.job import Job
from estimator.storage import Database, Sql
from estimator.storage.state import State

Periods = Sequence[Row[Any]]  # the newest first

_ALL_HISTORY = -(2**40)  # as a window's first period, so that older data counts as a restatement


def learn_parameters(
    job: Job, state: State, learner: Learner, earlier: Parameters | None, *, may_learn: bool
) -> tuple[Parameters, bool]:
    """The parameters as of `state.closed_before`, and whether all earlier learning was dropped."""
    database, parameters = job.database, learner.first_guess()
    periods = database.rows(
        "update/newest_periods", closed_before=state.closed_before, most=2 * MOST_PERIODS
    )
    restart = True
    if earlier is not None and earlier.settings == parameters.settings:
        restart = learner.learns and may_learn and (state.recompute or _restated(earlier, periods))
        parameters = parameters if restart else earlier
    if restart:
        database.execute("ledger/delete_all", table=database.table("factors_by_period"))
    if not periods:
        return parameters, restart

    since = periods[-1].period if restart or state.applied_before is None else state.applied_before
    cycle_before = [row.period for row in periods if row.period < since][: learner.cycle - 1]
    first = min(cycle_before, default=since)
    cells = None
    if learner.learns and may_learn and learner.is_due(parameters.learned_from, periods[0].period):
        cells, window = _sample_afresh(job, periods)
        parameters = learner.learn(cells, window, parameters)
        job.summary.notes += _describe(job, parameters)
        database.execute(
            "ledger/delete_before", table=database.table("sampled_cells"), before=first
        )
        cells = cells.take(cells.period >= first)
    elif learner.needs_factors(parameters):
        _extend_sample(database, first, state.applied_before, periods)

    if may_learn and learner.needs_factors(parameters) and periods[0].period >= since:
        factors = learner.period_factors(cells or read_cells(database, first), parameters, since)
        rows = [{"period": period, "factor": factor} for period, factor in factors.items()]
        database.insert_rows(database.table("factors_by_period"), rows)
        parameters = replace(parameters, period_factor=factors.get(periods[0].period, 1.0))
    elif periods[0].period >= since:
        parameters = replace(parameters, period_factor=1.0)
    return replace(parameters, periods=len(periods)), restart


def _window(periods: Periods, first: int, last: int) -> Window:
    rows = [row for row in periods if first <= row.period <= last]
    views, clicks = sum(row.views for row in rows), sum(row.clicks for row in rows)
    return Window(first, last, len(rows), views, clicks)


def _restated(parameters: Parameters, periods: Periods) -> bool:
    then = parameters.learned_from
    return then is not None and was_restated(then, _window(periods, then.first, then.last))


def _sample_afresh(job: Job, periods: Periods) -> tuple[Cells, Window]:
    database, last = job.database, periods[0].period
    cells = database.row("update/count_cells", period=last).cells
    length = window_length(job.settings.calendar.length, cells)
    first = periods[length - 1].period if length <= len(periods) else _ALL_HISTORY
    for table in ("sampled_slots", "sampled_cells"):
        database.execute("storage/clear", table=database.table(table))
    database.execute("update/sample_slots", first=first, last=last, most=SAMPLED_SLOTS)
    database.analyze(database.table("sampled_slots"), "slot")
    _extend_sample(database, first, None, periods)
    return read_cells(database, first), _window(periods, first, last)


def _extend_sample(
    database: Database, first: int, applied_before: int | None, periods: Periods
) -> None:
    database.execute(
        "update/sample_cells",
        first=first,
        applied_before=applied_before,
        closed_before=periods[0].period + 1,
    )


def read_cells(database: Database, first: int, query: Sql | None = None) -> Cells:
    """The sample's cells, or a query's, from the period `first` on."""
    rows = database.arrow("update/sample", query=query, first=first)
    codes, counts = Cells._fields[:5], Cells._fields[5:]
    return Cells._make(
        [np.asarray(rows[name], dtype=np.int64) for name in codes]
        + [np.asarray(rows[name], dtype=np.float64) for name in counts]
    )


def _describe(job: Job, parameters: Parameters) -> list[str]:
    length = job.settings.calendar.length
    if job.settings.model.fixed_discount(length) is not None:
        return []
    hours = log(0.5) / log(parameters.discount) * (length / timedelta(hours=1))
    half_life = f"{hours:.3g} hours" if hours < 48 else f"{round(hours / 24, 1):g} days"
    return [f"Learned half-life: {half_life} (discount {parameters.discount:.4f})."]
