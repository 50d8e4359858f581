"""Stepping the model and the allocation through logs, each period on earlier periods alone."""

import numpy as np
import pyarrow as pa

from estimator.allocation.policy import allocate_live, shares_by_pair
from estimator.analysis.off_policy import Decisions
from estimator.arrays import Bools, Floats, Ints
from estimator.model import retirement
from estimator.model.interface import State
from estimator.model.online import OnlineModel
from estimator.model.sample import no_counts
from estimator.pipeline.arms import live_at
from estimator.pipeline.context import described
from estimator.pipeline.learn import learner_for
from estimator.pipeline.pairs import Pairs, floats, gather_pairs
from estimator.settings import Settings


class _Policy:
    """The bandit as it would have stood at the start of each period."""

    def __init__(self, settings: Settings, logs: pa.Table, listed: pa.Table | None) -> None:
        self._settings = settings
        self._listed, self._seen = listed, logs.group_by(["slot", "arm"]).aggregate([])
        self.pairs = self._pairs_at(logs["period"][0].as_py())
        layout = described(settings, self.pairs).state.layout
        self.model = OnlineModel(learner_for(settings), layout)
        self._presence = State(layout)
        self._propensity = np.full(len(layout), np.nan)
        self._shares: Floats | None = None

    def _pairs_at(self, period: int) -> Pairs:
        start = self._settings.calendar.start(period)
        listed = self._listed and live_at(self._settings, self._listed, start)
        return gather_pairs(self._seen, listed=listed)

    def _live(self, period: int) -> Bools:
        if self._listed is not None:
            return self._pairs_at(period).live
        day = self._settings.calendar.periods_in(retirement.DAY)
        return (self._presence["views_seen"] > 0) & ~retirement.retired(self._presence, day)

    def decide(self, period: int) -> tuple[Floats, Floats]:
        """Shares as [pairs, positions], NaN for a slot with no live arm; and expected rewards."""
        settings, slot, live = self._settings.allocation, self.pairs.slot, self._live(period)
        self.model.wait(period - self.model.now)
        rows, beliefs, last = np.flatnonzero(live), self.model.beliefs(live), self._shares
        allocation = allocate_live(
            settings, beliefs, slot, rows, self.pairs.limits, served=last, step_base=last
        )
        self._shares = shares_by_pair(allocation, slot, rows, settings.positions)
        return self._shares, beliefs.coming.mean()

    def note_views(self, period: int, pair: Ints, views: Floats, propensity: Floats) -> None:
        """The logs' own policy served these views, so an arm is owed its last propensity."""
        self._propensity[pair] = propensity
        size = len(self._propensity)
        counts = no_counts(period, size)._replace(
            views=np.bincount(pair, views, size).astype(float)
        )
        self._presence = retirement.note_absences(self._presence, counts, self._propensity)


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
            spread[rows] if settings.sums_rewards else None,
        )

    periods, starts = np.unique(period, return_index=True)
    for now, start, stop in zip(periods, starts, [*starts[1:], len(pair)], strict=True):
        shares, means = policy.decide(int(now))
        worth = np.array([np.bincount(slot, means * part) for part in shares.T]).T
        rows = start + np.flatnonzero((column[start:stop] >= 0) & (column[start:stop] < positions))
        share[rows] = shares[pair[rows], column[rows]]
        predicted[rows] = means[pair[rows]]
        predicted_policy[rows] = worth[slot[pair[rows]], column[rows]]
        observe(slice(start, stop))
        policy.note_views(int(now), pair[start:stop], views[start:stop], propensity[start:stop])

    if not settings.sums_rewards:
        spread = rewards * np.maximum(1 - rewards / np.maximum(views, 1), 0)
    return Decisions(views, rewards, spread, propensity, share, predicted, predicted_policy)
