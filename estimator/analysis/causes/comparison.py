"""Two successive publications of a slot, side by side. Any number take the same few queries."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
from sqlalchemy import func, select

from estimator.arrays import Floats
from estimator.model.parameters import Parameters
from estimator.pipeline.runs import Run
from estimator.settings import Settings
from estimator.settings.source import key_parts
from estimator.storage import Database
from estimator.storage.state import read_state

_BELIEF = (
    *("live", "alpha", "gamma", "mean", "mean_low", "mean_high", "discount", "weight", "factor"),
    *("prior_gamma", "arm_lift", "age", "prob_jumped", "set_aside", "bid", "min_share"),
    *("max_share", "explore"),
)
_PLAN = ("share", "thompson_share", "bound_by", "draw_mean", "draw_sd", "draw_skew")
_LONGEST_SPAN = 10**6  # in periods, for a publication that came before any

Arms = Mapping[str, Mapping[str, Any]]
Counts = Mapping[str, tuple[float, float]]  # views and clicks, by arm


@dataclass(frozen=True)
class Side:
    """One publication's figures, in the order of `arms`. An arm that it lacked has defaults."""

    run: Run
    rows: Arms
    arms: Sequence[str]

    def __call__(self, column: str, default: float = 0.0) -> Floats:
        values = np.array(self.values(column), dtype=float)
        return np.where(np.isnan(values), default, values)

    def values(self, column: str) -> list[Any]:
        return [self.rows.get(arm, {}).get(column) for arm in self.arms]


@dataclass(frozen=True)
class Interval:
    """What happened to the whole bandit between two publications."""

    before: Run
    after: Run
    span: tuple[int, int]  # the new periods: the first, and the one after the last
    restated_from: datetime | None
    current: bool  # whether `cells` still holds just what the later run saw

    @property
    def periods(self) -> int:
        return self.span[1] - self.span[0]

    @cached_property
    def parameters(self) -> tuple[Parameters, Parameters]:
        before, after = (
            msgspec.json.decode(run.parameters or "{}", type=Parameters)
            for run in (self.before, self.after)
        )
        return before, after

    @property
    def relearned(self) -> bool:
        return self.parameters[0].learned_from != self.parameters[1].learned_from

    @cached_property
    def _settings(self) -> list[dict[str, Any]]:
        """Empty for a run from a release that kept none."""
        return [json.loads(run.settings or "{}") for run in (self.before, self.after)]

    @property
    def rebuilt(self) -> bool:
        old, new = (each.get("counts") for each in self._settings)
        return bool(old and new and old != new)

    @cached_property
    def changed_settings(self) -> dict[str, tuple[object, object]]:
        old, new = self._settings
        return {
            f"{section}.{key}": (old[section][key], value)
            for section in ("model", "allocation")
            for key, value in new.get(section, {}).items()
            if old.get(section, {}).get(key, value) != value
        }


@dataclass(frozen=True)
class Comparison:
    interval: Interval
    arms: Sequence[str]  # those that are live on either side
    before: Side
    after: Side
    counts: Counts  # in the new periods
    yesterday: Counts  # in the same hours a day before; empty where periods are days
    pooled: Collection[str]  # arms whose estimates also learn from other slots or arms


def read_comparisons(
    db: Database, settings: Settings, wanted: Collection[tuple[int, str]]
) -> dict[tuple[int, str], Comparison]:
    """By the later run and the slot. Those with no earlier publication in history are left out."""
    intervals = read_intervals(db, settings, {run_id for run_id, _ in wanted})
    if not (wanted := sorted(pair for pair in wanted if pair[0] in intervals)):
        return {}
    both = {*wanted, *((intervals[run_id].before.run_id, slot) for run_id, slot in wanted)}
    rows: dict[tuple[int, str], dict[str, dict[str, Any]]] = defaultdict(dict)
    for table, columns in (("posterior_rows", _BELIEF), ("allocation_rows", _PLAN)):
        values = {"table": db.table(table), "columns": columns, "top": columns is _PLAN}
        for row in db.rows("analysis/rows_of_slots", wanted=sorted(both), **values):
            figures = rows[row.run_id, row.slot].setdefault(row.arm, {})
            figures.update(zip(columns, row[3:], strict=True))

    day = settings.calendar.periods_in(timedelta(days=1))

    def day_before(span: tuple[int, int]) -> tuple[int, int]:
        return (span[0] - day, span[1] - day) if span[1] - span[0] < day else (0, 0)

    spans = {each for i in intervals.values() for each in (i.span, day_before(i.span))}
    counts = _read_counts(db, spans, {slot for _, slot in wanted})
    pooled = _pooled(db, settings, {arm for arms in rows.values() for arm in arms if arm})
    found = {}
    for run_id, slot in wanted:
        interval = intervals[run_id]
        old, new = rows[interval.before.run_id, slot], rows[run_id, slot]
        arms = sorted({arm for side in (old, new) for arm, row in side.items() if row.get("live")})
        sides = Side(interval.before, old, arms), Side(interval.after, new, arms)
        windows = counts[interval.span, slot], counts[day_before(interval.span), slot]
        found[run_id, slot] = Comparison(interval, arms, *sides, *windows, pooled)
    return found


def read_intervals(db: Database, settings: Settings, run_ids: set[int]) -> dict[int, Interval]:
    if not run_ids:
        return {}
    table = db.core("runs", "run_id", "status", "history_rows")
    run_id, kept = table.c.run_id, (table.c.status == "published") & (table.c.history_rows > 0)
    first = select(func.max(run_id)).where(kept, run_id < min(run_ids)).scalar_subquery()
    span = run_id.between(func.coalesce(first, min(run_ids)), max(run_ids))
    runs = db.rows(select("*").select_from(table).where(span).order_by(run_id))
    revision, calendar = read_state(db).revision, settings.calendar
    intervals, before, restated = {}, None, []
    for run in runs:
        restated += [run.restated_from] if run.restated_from else []  # a held run's count too
        if run.status != "published" or not run.history_rows:
            continue
        if before and run.run_id in run_ids:
            stop = calendar.period_at(run.as_of) if run.as_of else 0
            start = calendar.period_at(before.as_of) if before.as_of else stop - _LONGEST_SPAN
            new = (min(start, stop), stop) if run.as_of else (0, 0)
            since = min(restated, default=None)
            intervals[run.run_id] = Interval(before, run, new, since, run.revision == revision)
        before = run
        if run.revision is not None:  # else it took in no counts
            restated = []
    return intervals


def _read_counts(
    db: Database, spans: set[tuple[int, int]], slots: set[str]
) -> Mapping[tuple[tuple[int, int], str], Counts]:
    counts: dict[tuple[tuple[int, int], str], dict[str, tuple[float, float]]] = defaultdict(dict)
    if filled := sorted(span for span in spans if span[0] < span[1]):
        for row in db.rows("analysis/window_counts", spans=filled, slots=sorted(slots)):
            counts[(row.first, row.stop), row.slot][row.arm] = row.views, row.clicks
    return counts


def _pooled(db: Database, settings: Settings, arms: set[str]) -> Collection[str]:
    if len(key_parts(settings.source.arm)) > 1 or (settings.arms and settings.arms.features):
        return arms
    arm = db.core("evidence", "arm").c.arm
    query = select(arm).where(arm.in_(sorted(arms))).group_by(arm).having(func.count() > 1)
    return {row.arm for row in db.rows(query)}
