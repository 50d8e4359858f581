"""All that the report shows, read in one go so that the database is soon free again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from math import ceil
from typing import Any

import numpy as np

from estimator.analysis.evaluation import Evaluation, evaluate_in
from estimator.analysis.health import Health, health_of
from estimator.analysis.names import require_slots
from estimator.analysis.standing import slot_beliefs
from estimator.arrays import Floats
from estimator.settings import Settings
from estimator.storage import Database

COLOURED_ARMS = 7
_BUCKETS = 48
_CAMPAIGNS = 50
# A very large bandit gets a shorter trend and window, so that its report stays quick.
_TREND_CELLS = 30_000_000
_LIFT_ROWS = 3_000_000


@dataclass(frozen=True)
class Trend:
    """Counts as [series, buckets]: a series for each coloured arm, and a last one for the rest."""

    edges: list[datetime]
    views: Floats
    clicks: Floats


@dataclass(frozen=True)
class Slot:
    name: str
    arms: Sequence[Mapping[str, Any]]  # rows of `posterior` with their top shares, largest first
    trend: Trend | None
    evaluation: Evaluation


@dataclass(frozen=True)
class Contents:
    health: Health
    evaluation: Evaluation
    slots: list[Slot]
    all_slots: int
    chosen: bool  # whether the user named the slots
    delivery: Sequence[Any]  # rows of the table, the most urgent first


def read_contents(db: Database, settings: Settings, chosen: Sequence[str], top: int) -> Contents:
    if chosen:
        require_slots(db, chosen)
    health = health_of(db, settings)
    evaluation = evaluate_in(db, settings, history_rows=_LIFT_ROWS)
    largest = db.rows("analysis/slot_sizes", most=top)
    if health.live_run is None or not largest:
        return Contents(health, evaluation, [], 0, False, [])
    arms: dict[str, list[dict[str, Any]]] = {
        name: [] for name in chosen or [row.slot for row in largest]
    }
    beliefs = slot_beliefs(db, health.live_run, list(arms))
    for belief in sorted(beliefs, key=lambda belief: -belief["share"]):
        arms[belief["slot"]].append(belief)
    trends = _read_trends(db, settings, arms, largest[0].pairs)
    slots = [Slot(name, arms[name], trends.get(name), evaluation.of_slot(name)) for name in arms]
    values = {"run_id": health.live_run, "now": datetime.now(UTC), "most": _CAMPAIGNS}
    delivery = db.rows("pacing/concerns", **values)
    return Contents(health, evaluation, slots, largest[0].slots, bool(chosen), delivery)


def _read_trends(
    db: Database, settings: Settings, arms: Mapping[str, Sequence[Mapping[str, Any]]], pairs: int
) -> dict[str, Trend]:
    most = min(max(settings.periods_in("30d"), 2 * _BUCKETS), max(_TREND_CELLS // pairs, 12))
    span = db.row("analysis/last_periods", most=most)
    first, stop = span.first, span.stop
    if first is None:
        return {}
    width = ceil((stop - first) / _BUCKETS)
    edges = [settings.calendar.start(period) for period in (*range(first, stop, width), stop)]
    series = {
        (slot, belief["arm"]): number
        for slot, beliefs in arms.items()
        for number, belief in enumerate(beliefs[:COLOURED_ARMS])
    }
    trends: dict[str, Trend] = {}
    for row in db.rows("analysis/trend", slots=list(arms), first=first, stop=stop, width=width):
        if row.slot not in trends:
            trends[row.slot] = Trend(edges, *np.zeros((2, COLOURED_ARMS + 1, len(edges) - 1)))
        place = series.get((row.slot, row.arm), COLOURED_ARMS), row.bucket
        trends[row.slot].views[place] += row.views
        trends[row.slot].clicks[place] += row.clicks
    return {slot: trend for slot, trend in trends.items() if trend.views.any()}
