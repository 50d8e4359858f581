"""A bandit whose counts are kept in memory, for the arena, the backtest and the replay."""

from collections import deque
from collections.abc import Mapping

import numpy as np

from estimator.arrays import Bools, Floats, Ints
from estimator.model.delays import Seen, learn_delays, seen_arriving
from estimator.model.factors import Layout
from estimator.model.interface import Arms, Beliefs, State
from estimator.model.learning import BEGINNING, WINDOWS_KEPT, Learner, Sampled, Totals, outcomes_in
from estimator.model.parameters import Delays
from estimator.model.sample import SAMPLED_SLOTS, Cells, joined, sums, window_length
from estimator.model.sightings import OLDEST_AGE, PERIODS_KEPT, Sightings, seen_in

Measures = Mapping[str, Floats]


class OnlineModel:
    def __init__(self, learner: Learner, layout: Layout) -> None:
        self.learner, self._layout, self._arms = learner, layout, range(layout.arm.size)
        self.parameters, self.now = learner.first_guess(), 0
        self.state = State(layout)
        self._window = window = learner.goal.window
        self._history: dict[int, Cells] = {}  # by view period; `more` holds each cell's pair
        self._arrived: dict[int, list[Cells]] = {}  # outcomes, by the period in which they came
        self._totals: dict[int, tuple[int, float, float]] = {}
        self._sightings: list[tuple[int, int, Floats, Floats]] = []
        self._ages = np.empty((4, 0))  # each outcome's view period, arm, age and number
        self._earlier: deque[tuple[int, State]] = deque(maxlen=2 * (window or OLDEST_AGE))
        self._changed: set[int] = set()  # view periods, since the last `observe`
        self._amended = False

    def observe(
        self,
        pair: Ints,
        views: Floats,
        clicks: Floats,
        position: Ints | None = None,
        repeat: Ints | None = None,
        spread: Floats | None = None,
        more: Measures | None = None,
    ) -> None:
        """Take in the next period's cells."""
        if len(pair):
            cells = self._cells(np.full(len(pair), self.now), pair, views, clicks, more or {})
            given = {"position": position, "repeat": repeat, "spread": spread}
            self._record(cells._replace(**{k: v for k, v in given.items() if v is not None}))  # type: ignore[arg-type]
        self.now += 1
        period, *counts = np.array(list(self._totals.values())).reshape(-1, 3).T
        totals = Totals(self.now, period.astype(np.int64), *counts)
        self.parameters, since = self.learner.revise(self.parameters, self.now - 1, totals, self)
        self._step_from(since if self.learner.by_arrival else min([since, *self._changed]))
        self._changed.clear()

    def amend(self, period: Ints, pair: Ints, clicks: Floats, more: Measures | None = None) -> None:
        """Add outcomes to earlier periods. They come in the period of the next `observe`."""
        self._amended = True
        self._record(self._cells(period, pair, 0 * clicks, clicks, more or {}))

    def wait(self, periods: int) -> None:
        """Let periods pass with no traffic."""
        self.now += periods

    def beliefs(self, live: Bools) -> Beliefs:
        return self.learner.model.predict(self.state, Arms(self.now, live), self.parameters)

    def newest_outcome(self) -> int | None:
        return max(self._arrived, default=None)

    def delays(self, heard_before: int) -> tuple[Delays, Seen | None]:
        if self._window is None:
            for period in self._changed:
                cells, arms = self._history[period], len(self._arms)
                totals = (sums(cells.arm, x, arms) for x in (cells.views, outcomes_in(cells)))
                self._sightings.append((period, self.now, *totals))  # type: ignore[arg-type]
        if not self._amended:
            return Delays(), None
        seen = self._sighted() if self._window is None else self._aged(heard_before, self._window)
        return learn_delays(seen), seen

    def sample(self) -> Sampled:
        history = list(self._history.values())
        length = window_length(self.learner.period, len(history[-1].period))
        first = int(history[-length].period[0]) if length <= len(history) else BEGINNING
        cells = self._with_outcomes(history[-length:], first, self.now)
        busiest = np.argsort(-np.bincount(cells.slot, cells.views), kind="stable")[:SAMPLED_SLOTS]
        cells = cells.take(np.isin(cells.slot, busiest) & (cells.period >= first))
        return Sampled(_apart(cells)[0], self._layout.traits, self._arms, first)

    def _sighted(self) -> Seen:
        self._sightings = [each for each in self._sightings if each[0] >= self.now - PERIODS_KEPT]
        period, run, views, outcomes = map(np.array, zip(*self._sightings, strict=True))
        at, arm = np.nonzero(views + outcomes)
        sightings = Sightings(arm, period[at], run[at], views[at, arm], outcomes[at, arm])
        return seen_in(sightings, self.now, self._arms)

    def _aged(self, heard_before: int, window: int) -> Seen:
        self._ages = self._ages[:, self._ages[0] >= self.now - WINDOWS_KEPT * window]
        (period, arm, age), outcomes = self._ages[:3].astype(np.int64), self._ages[3]
        oldest = np.minimum(heard_before - 1 - period, window)
        size = len(self._arms) * (window + 1)
        came, reached = (sums(arm * (window + 1) + x, outcomes, size) for x in (age, oldest))
        arm, age = np.divmod(np.arange(size), window + 1)
        return seen_arriving(arm, age, came, reached, self._arms)

    def _cells(
        self, period: Ints, pair: Ints, views: Floats, clicks: Floats, given: Measures
    ) -> Cells:
        zeros, none = np.zeros_like(pair), np.zeros(len(pair))
        more = {name: given.get(name, none) for name in self.learner.measures if given}
        more["pair"] = none + pair
        if self.learner.by_arrival:
            more["age"] = none - 1
        slot, arm = self._layout.slot.key[pair], self._layout.arm.key[pair]
        return Cells(period, slot, arm, zeros + 1, zeros, views, clicks, none, more)

    def _record(self, cells: Cells) -> None:
        if self._window is not None and cells.clicks.any():
            came = cells.take(cells.clicks != 0)
            age = self.now - came.period
            ages = came.period, came.arm, age, outcomes_in(came)
            self._ages = np.hstack([self._ages, ages])
            came = came._replace(views=0 * came.views, more={**came.more, "age": age.astype(float)})
            self._arrived.setdefault(self.now, []).append(came)
        if self.learner.by_arrival and not cells.views.any():
            return
        for period in np.unique(cells.period).tolist():
            parts = [self._history[period]] if period in self._history else []
            self._history[period] = whole = joined([*parts, cells.take(cells.period == period)])
            self._totals[period] = period, whole.views.sum(), whole.clicks.sum()
            self._changed.add(period)

    def _with_outcomes(self, parts: list[Cells], first: int, end: int) -> Cells:
        """Where they count by arrival, with those that came in these periods."""
        if self.learner.by_arrival:
            came = (self._arrived.get(at, ()) for at in range(max(first, min(self._history)), end))
            parts = parts + [cells for each in came for cells in each]
        return joined(parts)

    def _step_from(self, since: int) -> None:
        state, learner = self.state, self.learner
        start = next(iter(self._history), self.now)
        every = range(start, self.now) if learner.by_arrival else self._history
        periods = [period for period in every if period >= since]
        if len(periods) > len(self._earlier) + 1 or since == BEGINNING:
            state, periods = State(self._layout), list(every)
            self._earlier.clear()
        while self._earlier and self._earlier[-1][0] >= since:
            state = self._earlier.pop()[1]
        schedule = learner.schedule(self.parameters, self.now)
        viewed = schedule.viewed(periods) if schedule else periods
        if parts := [self._history[period] for period in viewed if period in self._history]:
            waited = (self._window or 0) // 4 + 1
            cells, pair = _apart(self._with_outcomes(parts, periods[0] - waited, self.now))
            size, parameters = len(self._layout), self.parameters
            for counts in learner.counts(
                cells, pair, size, self._arms, parameters, self.now, periods
            ):
                self._earlier.append((counts.period, state))
                state = learner.model.step(state, counts, parameters)
        self.state = state


def _apart(cells: Cells) -> tuple[Cells, Ints]:
    more = dict(cells.more)
    pair = more.pop("pair").astype(np.int64)
    return cells._replace(more=more), pair
