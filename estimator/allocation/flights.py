"""Budgets and goals over time: how fast each may be used, and for how long unwatched.

Times are seconds since the epoch. An array of constraints is [len(PACED), campaigns]. A campaign's
*use* is [2, campaigns, parts of the day]: its spend and its views a second, to go with a forecast.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from estimator.allocation.forecast import DAY, Forecast
from estimator.arrays import Bools, Floats

BUDGET, DAILY, GOAL = range(3)
MEASURE = [0, 0, 1]  # spend or views, for each of those
LONGEST_LEASE = 7 * DAY
GRACE = 3  # runs that may be missed before an arm stops

_AIM = np.array([[0.996], [0.996], [1.0]])  # a budget is a little better missed than passed
# The pace of the last runs, from the very last. Each can then mend the errors of the one before,
# and its own are smaller. Where runs are rare, so long a taper would bend the whole flight.
_TAPER, _SHORT_TAPER, _RARE = (0.1, 0.3, 0.6), (0.3,), 2 * 3600
_OPEN_ENDED = 2  # the runs over which what is left is spread, where a flight has no end


@dataclass(frozen=True)
class Clock:
    now: float
    step: float  # between runs
    midnights: Floats  # the last one, and those of the LONGEST_LEASE


@dataclass(frozen=True)
class Terms:
    amount: Floats  # of each constraint; NaN where unset
    start: Floats  # per campaign; infinite where it has none
    end: Floats
    click: Floats  # the least that one costs


@dataclass(frozen=True)
class Flights:
    clock: Clock
    forecast: Forecast
    terms: Terms
    counted: Floats  # against each constraint
    pending: Floats  # expected to be used already, and not yet counted
    efficiency: Floats  # [2, campaigns]: what is really used, over what a plan comes to

    @cached_property
    def unused(self) -> Floats:
        """Infinite where unset."""
        unused = self.terms.amount - self.counted - self.pending
        return np.where(np.isnan(unused), np.inf, unused)

    @cached_property
    def left(self) -> Floats:
        """What may still be planned for."""
        left, click = self.unused - (1 - _AIM) * np.nan_to_num(self.terms.amount), self.terms.click
        too_little = self.unused < np.array([click, click, 0 * click + 1]) * (1 - 1e-9)
        return np.where(too_little, 0, np.maximum(left, 0))

    @cached_property
    def spent(self) -> Bools:
        return np.asarray((self.left == 0).any(axis=0))

    @cached_property
    def windows(self) -> tuple[Floats, Floats]:
        """When each constraint's count starts and ends."""
        today, tomorrow = self.clock.midnights[:2]
        start, end = self.terms.start, self.terms.end
        return (
            np.array([start, np.maximum(start, today), start]),
            np.array([end, np.minimum(end, tomorrow), end]),
        )

    @cached_property
    def _ahead(self) -> tuple[Floats, Floats]:
        """The exposure over which to spread what is left, and the least: that of one run."""
        now, step, end = self.clock.now, self.clock.step, self.windows[1]
        exposure, bounded = self.forecast.exposure, np.isfinite(end)
        end = np.where(bounded, end, now + _OPEN_ENDED * step)
        soon, whole = np.minimum(end, now + step), exposure(now, end)
        pace = np.ones(end.shape)  # of the coming run
        for before, part in enumerate(_TAPER if step < _RARE else _SHORT_TAPER):
            stop, spared = end - before * step, (1 - part) * bounded
            start = np.maximum(stop - step, now)
            whole -= spared[..., None] * exposure(start, stop)
            pace -= spared * (np.minimum(stop, soon) - start).clip(0) / (soon - now).clip(1)
        return whole / pace[..., None], exposure(now, soon)

    def room(self, use: Floats) -> Floats:
        """By what factor each constraint would let this use grow."""
        use = (use * self.efficiency[..., None])[MEASURE]
        planned = np.maximum(*((use * exposure).sum(axis=2) for exposure in self._ahead))
        room = np.full(planned.shape, np.inf)
        with np.errstate(over="ignore"):
            np.divide(self.left, planned, where=planned > 0, out=room)
        return room

    def between(self, use: Floats, start: Floats | float, end: Floats | float) -> Floats:
        """What each constraint would count; NaN over a time without bounds."""
        bounded = np.isfinite(start) & np.isfinite(end)
        exposure = self.forecast.exposure(np.where(bounded, start, 0), np.where(bounded, end, 0))
        counted = ((use * self.efficiency[..., None])[MEASURE] * exposure).sum(axis=2)
        return np.where(bounded, counted, np.nan)

    def lease(self, use: Floats, known: Bools) -> Floats:
        """When each campaign must stop if no run follows.

        That is once it should have used half of what is left, so that a forecast may be out by a
        factor of two. It may go on for GRACE runs, but never past all that is left. One whose
        traffic is not `known` gets those runs alone.
        """
        now, midnights = self.clock.now, self.clock.midnights
        parts = self.forecast.rate.shape[1]
        times = np.union1d(midnights[0] + np.arange(8 * parts) * DAY / parts, midnights)
        times = np.append(now, times[(times > now) & (times < now + LONGEST_LEASE)])
        day = np.searchsorted(midnights, times, "right") - 1
        exposure = self.forecast.exposure(times[:-1], times[1:])
        rates = use * self.efficiency[..., None]
        left = self.unused * 1.01  # past the solver's error
        counted, stops = np.zeros_like(left), np.full((2, *left.shape), now + LONGEST_LEASE)
        for at, (start, end) in enumerate(pairwise(times)):
            if at and day[at] > day[at - 1]:
                counted[DAILY], left[DAILY] = 0, np.fmin(self.terms.amount[DAILY], np.inf)
            more = (rates @ exposure[at])[MEASURE]
            for stop, part in zip(stops, (0.5, 1), strict=True):
                reached = (counted + more > part * left) & (stop > end) & (more > 0)
                within = np.maximum(part * left - counted, 0)[reached] / more[reached]
                stop[reached] = start + (end - start) * within
            counted += more
        half, whole = stops.min(axis=1)
        grace = now + GRACE * max(self.clock.step, 3600)
        return np.asarray(np.minimum(whole, np.maximum(np.where(known, half, now), grace)))
