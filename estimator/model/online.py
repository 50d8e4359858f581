"""A bandit whose counts are kept in memory, for the arena, the backtest and the replay."""

from collections import deque

import numpy as np

from estimator.arrays import Bools, Floats, Ints
from estimator.model.factors import Layout
from estimator.model.interface import Arms, Beliefs, State
from estimator.model.learning import BEGINNING, Learner
from estimator.model.maturity import OLDEST_AGE, SIGHTINGS_KEPT, Totals
from estimator.model.sample import SAMPLED_SLOTS, Cells, counts_by_period, window_length
from estimator.model.traits import Traits


class OnlineModel:
    def __init__(self, learner: Learner, layout: Layout) -> None:
        self.learner, self._layout = learner, layout
        self.parameters, self.now = learner.first_guess(), 0
        self.state = State(layout)
        self._history: dict[int, tuple[Ints, Cells]] = {}  # each cell's pair, and the cells
        self._totals: dict[int, tuple[int, float, float]] = {}
        self._sightings: deque[Totals] = deque(maxlen=SIGHTINGS_KEPT)
        self._earlier: deque[tuple[int, State]] = deque(maxlen=OLDEST_AGE)  # before each period
        self._restated = 0

    def observe(
        self,
        pair: Ints,
        views: Floats,
        clicks: Floats,
        position: Ints | None = None,
        repeat: Ints | None = None,
        spread: Floats | None = None,
    ) -> None:
        """Take in the next period's cells."""
        if len(pair):
            self._record(self.now, pair, views, clicks, position, repeat, spread)
        self.now += 1
        period, *sums = np.array(list(self._totals.values())).reshape(-1, 3).T
        self._seen = totals = Totals(self.now, period.astype(np.int64), *sums)
        if self._restated < self.now - 1 or self._sightings:
            self._sightings.append(totals.newest(OLDEST_AGE))
        self.parameters, since = self.learner.revise(self.parameters, self.now - 1, totals, self)
        self._step_from(min(self._restated, since))
        self._restated = self.now

    def amend(self, period: int, pair: Ints, clicks: Floats) -> None:
        """Add late clicks to an earlier period. They count from the next `observe`."""
        if not self._sightings:
            self._sightings.append(self._seen.newest(OLDEST_AGE))
        self._record(period, pair, 0 * clicks, clicks, None, None, None)
        self._restated = min(self._restated, period)

    def wait(self, periods: int) -> None:
        """Let periods pass with no traffic."""
        self.now += periods
        self._restated = self.now

    def beliefs(self, live: Bools) -> Beliefs:
        return self.learner.model.predict(self.state, Arms(self.now, live), self.parameters)

    def sightings(self) -> list[Totals]:
        return list(self._sightings)

    def sample(self) -> tuple[Cells, Traits, int]:
        history = list(self._history.values())
        length = window_length(self.learner.period, len(history[-1][0]))
        cells = _joined([cells for _, cells in history[-length:]])
        busiest = np.argsort(-np.bincount(cells.slot, cells.views), kind="stable")[:SAMPLED_SLOTS]
        first = int(cells.period[0]) if length <= len(history) else BEGINNING
        return cells.take(np.isin(cells.slot, busiest)), self._layout.traits, first

    def _record(
        self,
        period: int,
        pair: Ints,
        views: Floats,
        clicks: Floats,
        position: Ints | None,
        repeat: Ints | None,
        spread: Floats | None,
    ) -> None:
        zeros, layout = np.zeros_like(pair), self._layout
        cells = Cells(
            zeros + period,
            layout.slot.key[pair],
            layout.arm.key[pair],
            zeros + 1 if position is None else position,
            zeros if repeat is None else repeat,
            views,
            clicks,
            np.zeros(len(pair)) if spread is None else spread,
        )
        if earlier := self._history.get(period):
            pair, cells = np.append(earlier[0], pair), _joined([earlier[1], cells])
        self._history[period] = pair, cells
        self._totals[period] = period, cells.views.sum(), cells.clicks.sum()

    def _step_from(self, since: int) -> None:
        state, pairs = self.state, len(self._layout)
        periods = [period for period in self._history if period >= since]
        if len(periods) > len(self._earlier) + 1 or since == BEGINNING:
            state, periods = State(self._layout), list(self._history)
            self._earlier.clear()
        while self._earlier and self._earlier[-1][0] >= since:
            state = self._earlier.pop()[1]
        for period in periods:
            self._earlier.append((period, state))
            pair, cells = self._history[period]
            (counts,) = counts_by_period(cells, pair, pairs, self.parameters, self.now)
            state = self.learner.model.step(state, counts, self.parameters)
        self.state = state


def _joined(parts: list[Cells]) -> Cells:
    return Cells._make(map(np.concatenate, zip(*parts, strict=True)))
