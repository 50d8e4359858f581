"""Stepping the model and the allocation through logs, each period on earlier periods alone."""

from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from estimator.allocation import allocate
from estimator.analysis.off_policy import Decisions
from estimator.arrays import Bools, Floats, Ints
from estimator.model.online import OnlineModel
from estimator.pipeline.advance import ABSENT_FOR, OWED_VIEWS
from estimator.pipeline.pairs import floats, gather_pairs
from estimator.settings import Settings


class _Policy:
    """The bandit as it would have stood at the start of each period."""

    def __init__(self, settings: Settings, logs: pa.Table, listed: pa.Table | None) -> None:
        self._settings = settings
        if listed is not None:
            listed = listed.append_column("live", listed["active"])
        self.pairs = gather_pairs(logs.group_by(["slot", "arm"]).aggregate([]), listed)
        self._listed = listed
        self._seen = logs.group_by(["slot", "arm"]).aggregate([])
        slot, size = self.pairs.slot, len(self.pairs.slot)
        self.model = OnlineModel(settings.model, settings.calendar.length, slot, self.pairs.arm)
        self._last_seen = np.full(size, np.nan)
        self._last_propensity, self._owed = np.zeros(size), np.zeros(size)
        self._shares = np.full((size, settings.allocation.positions), np.nan)

    def _live(self, period: int) -> Bools:
        calendar = self._settings.calendar
        if self._listed is not None:
            return gather_pairs(self._seen, _listed_at(self._listed, calendar.start(period))).live
        absent = period - self._last_seen > calendar.periods_in(ABSENT_FOR)
        return np.asarray(~np.isnan(self._last_seen) & ~(absent & (self._owed >= OWED_VIEWS)))

    def decide(self, period: int) -> tuple[Floats, Floats]:
        """Shares as [pairs, positions], NaN for a slot with no live arm; and expected rewards."""
        settings, slot, live = self._settings.allocation, self.pairs.slot, self._live(period)
        rows = np.flatnonzero(live)
        beliefs = self.model.beliefs(live)
        limits = {name: column[rows] for name, column in self.pairs.limits.items()}
        explore = beliefs.explore
        allocation = allocate(
            beliefs.sampled.take(rows),
            slot[rows],
            explore=explore
            if settings.explore is None
            else np.full_like(explore, settings.explore),
            positions=settings.positions,
            bid=np.nan_to_num(limits["bid"], nan=1) if "bid" in limits else None,
            min_share=limits.get("min_share"),
            max_share=limits.get("max_share"),
            previous=self._shares[rows],
            max_step=settings.max_step,
        )
        filled = np.bincount(slot, live)[slot, None] > np.arange(settings.positions)
        self._shares = np.where(filled, 0.0, np.nan)
        self._shares[rows[allocation.pair], allocation.position - 1] = allocation.share
        return self._shares, beliefs.columns["mean"]

    def note_views(self, period: int, pair: Ints, views: Floats, propensity: Floats) -> None:
        """An arm that the logs stop showing is retired, as a run would retire it."""
        slot = self.pairs.slot
        self._owed += self._last_propensity * np.bincount(slot[pair], views, slot[-1] + 1)[slot]
        self._owed[pair], self._last_seen[pair] = 0, period
        self._last_propensity[pair] = np.nan_to_num(propensity)


def _listed_at(listed: pa.Table, time: datetime) -> pa.Table:
    moment = pa.scalar(time, listed["starts_at"].type)
    started = pc.less_equal(listed["starts_at"], moment).fill_null(True)
    not_ended = pc.greater(listed["ends_at"], moment).fill_null(True)
    live = pc.and_(listed["active"], pc.and_(started, not_ended))
    return listed.drop_columns("live").append_column("live", live)


def replay_logs(settings: Settings, logs: pa.Table, listed: pa.Table | None) -> Decisions:
    """One entry per row of `logs`, which are in time order; `share` is NaN where there was none."""
    policy = _Policy(settings, logs, listed)
    pair, slot = policy.pairs.locate(logs), policy.pairs.slot
    period, position, repeat = (
        np.asarray(logs[name], dtype=np.int64) for name in ("period", "position", "repeat")
    )
    views, rewards, spread, propensity = (
        floats(logs[name]) for name in ("views", "clicks", "spread", "propensity")
    )
    positions, source = settings.allocation.positions, settings.source
    column = position - 1 if positions > 1 else np.zeros_like(position)
    share, predicted, predicted_policy = np.full((3, len(pair)), np.nan)

    def observe(rows: slice) -> None:
        policy.model.observe(
            pair[rows],
            views[rows],
            rewards[rows],
            position[rows] if source.position else None,
            repeat[rows] if source.repeat else None,
            spread[rows] if settings.model.takes_rewards else None,
        )

    periods, starts = np.unique(period, return_index=True)
    gaps = np.diff(periods, prepend=periods[0] - 1) - 1
    for now, gap, start, stop in zip(periods, gaps, starts, [*starts[1:], len(pair)], strict=True):
        if gap:
            policy.model.wait(int(gap))
        shares, means = policy.decide(int(now))
        worth = np.array([np.bincount(slot, means * part) for part in shares.T]).T
        rows = start + np.flatnonzero((column[start:stop] >= 0) & (column[start:stop] < positions))
        share[rows] = shares[pair[rows], column[rows]]
        predicted[rows] = means[pair[rows]]
        predicted_policy[rows] = worth[slot[pair[rows]], column[rows]]
        observe(slice(start, stop))
        policy.note_views(int(now), pair[start:stop], views[start:stop], propensity[start:stop])

    if not settings.model.takes_rewards:
        spread = rewards * np.maximum(1 - rewards / np.maximum(views, 1), 0)
    return Decisions(views, rewards, spread, propensity, share, predicted, predicted_policy)
