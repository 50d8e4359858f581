"""Stepping the model and the allocation through logs, each period on earlier periods alone."""

import numpy as np
import pyarrow as pa

from estimator.analysis.off_policy import Decisions
from estimator.arrays import Bools, Floats, Ints
from estimator.model.online import OnlineModel
from estimator.pipeline.advance import ABSENT_FOR, OWED_VIEWS
from estimator.pipeline.arms import live_at
from estimator.pipeline.draw import allocate_live
from estimator.pipeline.pairs import Pairs, floats, gather_pairs
from estimator.settings import Settings


class _Policy:
    """The bandit as it would have stood at the start of each period."""

    def __init__(self, settings: Settings, logs: pa.Table, listed: pa.Table | None) -> None:
        self._settings = settings
        self._listed, self._seen = listed, logs.group_by(["slot", "arm"]).aggregate([])
        self.pairs = self._pairs_at(logs["period"][0].as_py())
        slot, size = self.pairs.slot, len(self.pairs.slot)
        self.model = OnlineModel(settings.model, settings.calendar.length, slot, self.pairs.arm)
        self._last_seen = np.full(size, np.nan)
        self._last_propensity, self._owed = np.zeros(size), np.zeros(size)
        self._shares = np.full((size, settings.allocation.positions), np.nan)

    def _pairs_at(self, period: int) -> Pairs:
        start = self._settings.calendar.start(period)
        return gather_pairs(
            self._seen, None if self._listed is None else live_at(self._listed, start)
        )

    def _live(self, period: int) -> Bools:
        if self._listed is not None:
            return self._pairs_at(period).live
        absent = period - self._last_seen > self._settings.calendar.periods_in(ABSENT_FOR)
        return np.asarray(~np.isnan(self._last_seen) & ~(absent & (self._owed >= OWED_VIEWS)))

    def decide(self, period: int) -> tuple[Floats, Floats]:
        """Shares as [pairs, positions], NaN for a slot with no live arm; and expected rewards."""
        settings, slot, live = self._settings.allocation, self.pairs.slot, self._live(period)
        rows = np.flatnonzero(live)
        beliefs = self.model.beliefs(live)
        allocation = allocate_live(settings, self.pairs, beliefs, rows, self._shares[rows])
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
