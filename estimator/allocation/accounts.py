"""What the counts do not say of a campaign: clicks to come, the time since, and how plans turn out.

Times are seconds since the epoch. Arrays with a first axis of 2 hold spend and views.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from estimator.allocation.flights import Clock, Flights, Terms
from estimator.allocation.forecast import Forecast
from estimator.arrays import Floats

PLANS_KEPT = 24
_HALF_LIFE = 6  # runs
_CLICKS, _VIEWS = 30.0, 100.0  # what a guess counts for
_MOST_EFFICIENCY = 3.0  # either way. Beyond it, serving or tracking is broken, and may be mended


class Plan(NamedTuple):
    """What one publication meant each campaign to get."""

    since: float
    until: Floats
    per_request: Floats  # [2, campaigns], of all slots' requests; NaN for one that it did not pace


@dataclass(frozen=True)
class Accounts:
    edges: Floats  # of the newest periods
    counted: Floats  # [2, campaigns, periods]
    share_in: Floats  # of each period's clicks
    requests: Floats  # in each period; NaN where unknown
    plans: Sequence[Plan]  # oldest first

    def flights(
        self, clock: Clock, forecast: Forecast, terms: Terms, totals: Floats, usual: Floats
    ) -> Flights:
        """`totals` is what was counted since each start, and `usual` a guess at a view's spend."""
        since = np.array([terms.start, np.maximum(terms.start, clock.midnights[0])])
        today = (self.counted[0] * (self.edges[1:] > since[1][:, None])).sum(axis=1)
        efficiency = self._efficiency(clock.step, terms.click)
        in_flight, in_day = (efficiency * self._uncounted(forecast, x, clock.now) for x in since)
        spend = self._to_come(since, clock.step, terms.click, usual) + np.array(
            [in_flight[0], in_day[0]]
        )
        counted, pending = np.array([totals[0], today, totals[1]]), np.vstack([spend, in_flight[1]])
        return Flights(clock, forecast, terms, counted, pending, efficiency)

    def _to_come(self, since: Floats, step: float, click: Floats, usual: Floats) -> Floats:
        """The spend that the views since a time have yet to bring.

        A view is worth what its plan took it for, corrected by how such guesses have turned out.
        """
        (spend, views), guess = self.counted, _CLICKS * click + 1e-300
        weight = guess / np.maximum(usual, 1e-12)
        overall = (spend.sum(axis=1) + guess) / (views @ self.share_in + weight)
        worth, middles = (
            np.tile(overall[:, None], len(self.share_in)),
            self.edges[:-1] + np.diff(self.edges) / 2,
        )
        for plan in self.plans:
            known = plan.per_request[1] > 0
            planned = plan.per_request[0, known] / plan.per_request[1, known]
            worth[known, np.searchsorted(middles, plan.since) :] = planned[:, None]
        due, recent = views * worth, self._recent(step)
        ratio = (spend @ recent + guess) / (due @ (recent * self.share_in) + guess)
        return np.asarray((due * (self.edges[1:] > since[..., None])) @ (1 - self.share_in) * ratio)

    def _recent(self, step: float) -> Floats:
        return np.asarray(0.5 ** ((self.edges[-1] - self.edges[1:]) / (_HALF_LIFE * step)))

    def _uncounted(self, forecast: Forecast, since: Floats, now: float) -> Floats:
        """[2, campaigns]: what the plans in force came to after the newest period, and a time."""
        total, rate = np.zeros(self.counted.shape[:2]), forecast.rate.sum(axis=0)
        for plan, end in self._in_force(now):
            start = np.maximum(since, max(plan.since, self.edges[-1]))
            total += np.nan_to_num(plan.per_request) * (forecast.exposure(start, end) @ rate)
        return total

    def _efficiency(self, step: float, click: Floats) -> Floats:
        """[2, campaigns]: what was counted over what was planned, lately.

        Eligibility and fatigue make the two differ for good, which feedback alone would only chase.
        """
        edges, planned = self.edges, np.zeros(self.counted.shape[:2])
        first = np.full(len(click), np.inf)
        for plan in reversed(self.plans):
            first[~np.isnan(plan.per_request[0])] = plan.since
        first = np.append(edges, edges[-1])[np.searchsorted(edges, first)]
        weight = self._recent(step) * ~np.isnan(self.requests)
        for measure, seen in enumerate((self.share_in, np.ones(1))):
            so_far = np.append(0, np.cumsum(weight * seen * np.nan_to_num(self.requests)))
            for plan, end in self._in_force(edges[-1]):
                start, stop = np.interp([np.maximum(first, plan.since), end], edges, so_far)
                rate = np.nan_to_num(plan.per_request[measure])
                planned[measure] += rate * np.maximum(stop - start, 0)
        spend, views = (self.counted * (edges[:-1] >= first[:, None])) @ weight
        of_views = (views + _VIEWS) / (planned[1] + _VIEWS)
        guess = _CLICKS * click + 1e-300
        of_spend = of_views * (spend + guess) / (planned[0] * of_views + guess)
        return np.array([of_spend, of_views]).clip(1 / _MOST_EFFICIENCY, _MOST_EFFICIENCY)

    def _in_force(self, now: float) -> list[tuple[Plan, Floats]]:
        following = [*(plan.since for plan in self.plans[1:]), now]
        return [
            (plan, np.fmin(plan.until, min(end, now)))
            for plan, end in zip(self.plans, following, strict=False)
        ]
