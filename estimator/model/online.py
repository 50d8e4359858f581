"""The pipeline's model without a database, one period at a time.

It learns through the same `Learner` as estimator/pipeline/update.py, and sums as sql/update/ does.
"""

from datetime import timedelta

import numpy as np
from msgspec.structs import replace

from estimator.arrays import Bools, Floats, Ints
from estimator.model import believe
from estimator.model.beliefs import Beliefs, Evidence
from estimator.model.learning import Learner, exposure_of
from estimator.model.parameters import MEMORIES, Window
from estimator.model.sample import SAMPLED_SLOTS, Cells, window_length
from estimator.settings.model import ModelSettings


class OnlineModel:
    def __init__(self, settings: ModelSettings, period: timedelta, slot: Ints, arm: Ints) -> None:
        self._settings, self._period, self._slot, self._arm = settings, period, slot, arm
        self._learner = Learner(settings, period, positions=False, repeats=False)
        self.parameters = self._learner.first_guess()
        self._history: list[tuple[Ints, Cells]] = []  # pairs and cells of each period with data
        self._factors: dict[int, float] = {}
        self._sampled = np.zeros(slot.max(initial=0) + 1, dtype=bool)
        self._now = 0
        self._sum_afresh()

    def observe(
        self,
        pair: Ints,
        views: Floats,
        clicks: Floats,
        position: Ints | None = None,
        repeat: Ints | None = None,
        spread: Floats | None = None,
    ) -> None:
        """Take in one period's cells."""
        if not len(pair):
            self.wait(1)
            return
        if not self._history:
            mapped = position is not None, repeat is not None
            self._learner = Learner(self._settings, self._period, *mapped)
            self.parameters = self._learner.first_guess()
        zeros = np.zeros_like(pair)
        cells = Cells(
            zeros + self._now,
            self._slot[pair],
            self._arm[pair],
            zeros + 1 if position is None else position,
            zeros if repeat is None else repeat,
            views,
            clicks,
            np.zeros(len(pair)) if spread is None else spread,
        )
        self._history.append((pair, cells))
        weights = self.parameters.weights
        self._update_parameters()
        self._now += 1
        if self.parameters.weights == weights:
            self._add(pair, cells)
        else:
            self._sum_afresh()

    def wait(self, periods: int) -> None:
        """Let periods pass with no traffic."""
        self._now += periods
        self._fade(self._now)

    def beliefs(self, live: Bools) -> Beliefs:
        evidence = Evidence(self._slot, self._arm, live, self._sums)
        return believe(evidence, self._settings, self.parameters)

    def _update_parameters(self) -> None:
        learner = self._learner
        if learner.learns and learner.is_due(self.parameters.learned_from, self._now):
            length = window_length(self._period, len(self._history[-1][0]))
            cells = self._newest(length)
            traffic = np.bincount(cells.slot, cells.views, len(self._sampled))
            self._sampled[:] = False
            self._sampled[np.argsort(-traffic, kind="stable")[:SAMPLED_SLOTS]] = True
            periods = min(length, len(self._history))
            window = Window(
                int(cells.period[0]), self._now, periods, cells.views.sum(), cells.clicks.sum()
            )
            self._learn(cells.take(self._sampled[cells.slot]), window)
        if learner.needs_factors(self.parameters):
            cells = self._newest(learner.cycle)
            sample = cells.take(self._sampled[cells.slot])
            self._factors |= learner.period_factors(sample, self.parameters, self._now)
        self.parameters = replace(
            self.parameters,
            period_factor=self._factors.get(self._now, 1.0),
            periods=len(self._history),
        )

    def _learn(self, sample: Cells, window: Window) -> None:
        self.parameters = self._learner.learn(sample, window, self.parameters)

    def _newest(self, periods: int) -> Cells:
        columns = zip(*(cells for _, cells in self._history[-periods:]), strict=True)
        return Cells._make(map(np.concatenate, columns))

    def _sum_afresh(self) -> None:
        names = ("alpha", "gamma", "effective_gamma", "spread")
        self._discounts = dict.fromkeys(names, self.parameters.discount)
        for memory in MEMORIES if self.parameters.tracked else ():
            self._discounts[f"clicks_{memory}"] = self._discounts[f"views_{memory}"] = (
                1 - 1 / memory
            )
        self._sums = {name: np.zeros(len(self._slot)) for name in self._discounts}
        self._summed_before = 0
        for pair, cells in self._history:
            self._add(pair, cells)

    def _fade(self, before: int) -> None:
        for name, discount in self._discounts.items():
            self._sums[name] = self._sums[name] * discount ** (before - self._summed_before)
        self._summed_before = before

    def _add(self, pair: Ints, cells: Cells) -> None:
        period, sums = int(cells.period[0]), self._sums
        self._fade(period + 1)
        weights = exposure_of(self.parameters).weights(cells.position, cells.repeat)
        weighted = cells.views * weights * self._factors.get(period, 1.0)
        clicks, views, effective = (
            np.bincount(pair, values, len(self._slot))
            for values in (cells.clicks, cells.views, weighted)
        )
        if self._settings.takes_rewards:
            centre = (sums["alpha"] + clicks) / np.maximum(sums["gamma"] + views, 1e-300)
            added = cells.spread + _squares(cells.clicks, cells.views, centre[pair])
            sums["spread"] += _squares(sums["alpha"], sums["gamma"], centre)
            sums["spread"] += np.bincount(pair, added, len(self._slot))
        sums["alpha"] += clicks
        sums["gamma"] += views
        sums["effective_gamma"] += effective
        for memory in MEMORIES if self.parameters.tracked else ():
            sums[f"clicks_{memory}"] += clicks
            sums[f"views_{memory}"] += effective


def _squares(rewards: Floats, views: Floats, centre: Floats) -> Floats:
    """What the distance of a group's mean from `centre` adds to the squares about it."""
    return views * (rewards / np.where(views > 0, views, 1) - centre) ** 2
