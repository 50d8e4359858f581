"""Stepping the model and the allocation through logs, each period on earlier periods alone."""

from dataclasses import replace
from datetime import UTC, datetime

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
from estimator.pipeline.pairs import Pairs, features_of, floats, gather_pairs
from estimator.settings import Settings


class _Policy:
    """The bandit as it would have stood at the start of each period."""

    def __init__(self, settings: Settings, logs: pa.Table, listed: pa.Table | None) -> None:
        self._settings = settings
        self.pairs = gather_pairs(logs.group_by(["slot", "arm"]).aggregate([]))
        self._flights: Floats | None = None
        if listed is not None:
            self.pairs, self._flights = _with_terms(settings, self.pairs, listed)
            end = settings.calendar.start(logs["period"][-1].as_py() + 1).timestamp()
            starts_at = self._flights[0]
            starts_at[starts_at >= end] = np.nan  # that of a later flight than the logs show
        layout = described(settings, self.pairs).state.layout
        self.model = OnlineModel(learner_for(settings), layout)
        self._presence = State(layout)
        self._propensity = np.full(len(layout), np.nan)
        self._shares: Floats | None = None

    def _live(self, period: int, shown: Ints) -> Bools:
        """The logs say which arms there were, since the list says only which there are today."""
        presence, calendar = self._presence, self._settings.calendar
        seen = presence["views_seen"] > 0
        live = seen & ~retirement.retired(presence, calendar.periods_in(retirement.DAY))
        if self._flights is None:
            return live
        # A list would have told the bandit at once of an arm that came, was paused or ended.
        live &= presence["owed_views"] < retirement.OWED_VIEWS
        live[shown[~seen[shown]]] = True
        before, start = (calendar.start(at).timestamp() for at in (period - 1, period))
        starts_at, ends_at = self._flights
        outlasted = (ends_at <= before) & (presence["last_seen"] == period - 1)
        return np.asarray(live & ~(starts_at > start) & (outlasted | ~(ends_at <= start)))

    def decide(self, period: int, shown: Ints) -> tuple[Floats, Floats]:
        """Shares as [pairs, positions], NaN for a slot with no live arm; and expected rewards."""
        settings, slot, live = self._settings.allocation, self.pairs.slot, self._live(period, shown)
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


def _with_terms(settings: Settings, pairs: Pairs, listed: pa.Table) -> tuple[Pairs, Floats]:
    """The logs' pairs with the list's bids, limits and features; and their starts and ends."""
    rows = live_at(settings, listed, datetime.now(UTC))
    every = gather_pairs(pairs.table(), listed=rows)
    place = every.locate(pairs.table())
    limits = {name: values[place] for name, values in every.limits.items()}
    for name in limits.keys() & {"bid", "max_share"}:
        limits[name][limits[name] == 0] = np.nan  # a pause by another name
    if (bid := limits.get("bid")) is not None and not np.isnan(bid).all():
        unknown = np.isnan(bid) & np.isnan(every.listed_numbers("live")[place])
        bid[unknown | (every.limits["bid"][place] == 0)] = np.nanmedian(bid)
    pairs = replace(pairs, limits=limits, features=features_of(rows, pairs.arm_names))
    return pairs, np.array([every.listed_numbers(at)[place] for at in ("starts_at", "ends_at")])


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
        shares, means = policy.decide(int(now), pair[start:stop])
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
