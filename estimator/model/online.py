"""The pipeline's model without a database, one period at a time."""

from datetime import timedelta

import numpy as np

from estimator.arrays import Bools, Floats, Ints
from estimator.model import Parameters, believe
from estimator.model.beliefs import Beliefs, Evidence
from estimator.settings.model import ModelSettings


class OnlineModel:
    def __init__(self, settings: ModelSettings, period: timedelta, slot: Ints, arm: Ints) -> None:
        self._settings, self._slot, self._arm = settings, slot, arm
        self.parameters = Parameters(discount=settings.fixed_discount(period) or 0.99)
        self._sums = {name: np.zeros(len(slot)) for name in ("alpha", "gamma", "spread")}

    def observe(
        self,
        pair: Ints,
        views: Floats,
        clicks: Floats,
        position: Ints | None = None,
        repeat: Ints | None = None,
        spread: Floats | None = None,
    ) -> None:
        added = {"alpha": clicks, "gamma": views, "spread": 0 * views if spread is None else spread}
        for name, values in added.items():
            self._sums[name] *= self.parameters.discount
            self._sums[name] += np.bincount(pair, values, len(self._slot))

    def beliefs(self, live: Bools) -> Beliefs:
        evidence = Evidence(self._slot, self._arm, live, self._sums)
        return believe(evidence, self._settings, self.parameters)
