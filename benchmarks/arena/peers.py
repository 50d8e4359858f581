"""Other packages as policies.

Each peer learns through its own package. It would draw once for each request, so an arm's share
is the probability that its draw is highest; that is computed from the package's posterior,
because drawing for millions of requests would take days.
"""

from dataclasses import dataclass

import numpy as np
from bayesianbandits import ExponentialForgetting, GammaRegressor, StabilizedForgetting
from mabwiser.mab import MAB, LearningPolicy

from estimator.allocation import prob_best
from estimator.arrays import Bools, Floats
from estimator.model.distributions import Beta, Gamma
from estimator.simulation.loop import Batch
from estimator.simulation.worlds import World

SMALL_SHAPE = 0.01
RULES = {"stabilized": StabilizedForgetting, "exponential": ExponentialForgetting}


@dataclass(frozen=True)
class Tuning:
    rule: str
    rate: float
    prior_clicks: float

    def prior(self, world: World) -> Floats:
        """Shape and rate, centred on the world's true average CTR."""
        return self.prior_clicks * np.array([1, 1 / world.ctr[world.live].mean()])


class Thompson:
    def __init__(self, world: World) -> None:
        self.slot = world.slot

    def posterior(self) -> Gamma | Beta:
        raise NotImplementedError

    def shares(self, live: Bools) -> Floats:
        posterior, slot, scale = self.posterior().take(live), self.slot[live], 1.0
        if isinstance(posterior, Gamma):
            # A forgotten prior takes shapes towards 0, where an arm's chance goes with its shape.
            shape = np.maximum(posterior.shape, SMALL_SHAPE)
            posterior, scale = Gamma(shape, posterior.rate), posterior.shape / shape
        chance = prob_best(posterior, slot) * scale
        shares = np.zeros((len(live), 1))
        shares[live, 0] = chance / np.bincount(slot, chance)[slot]
        return shares


class BayesianBandits(Thompson):
    def __init__(self, world: World, tuning: Tuning) -> None:
        super().__init__(world)
        self.model = GammaRegressor(*tuning.prior(world), random_state=0)
        self._rule = RULES[tuning.rule](tuning.rate)
        self.model.decay(self._rule)

    def posterior(self) -> Gamma:
        known, prior = self.model.coef_, self.model.prior_
        return Gamma(*np.array([known.get(pair, prior) for pair in range(len(self.slot))]).T)

    def observe(self, batch: Batch) -> None:
        self.model.decay(self._rule)
        if len(batch.pair):
            # Two weighted rows for each pair stand for all its clicks and all its misses.
            self.model.partial_fit(
                np.tile(batch.pair, 2)[:, None],
                np.repeat([1, 0], len(batch.pair)),
                np.concatenate([batch.clicks, batch.views - batch.clicks]),
            )
        if batch.late is not None and len(pair := np.flatnonzero(late := batch.late.sum(axis=0))):
            # Many clicks on a sliver of a view: the views themselves are counted already.
            self.model.partial_fit(pair[:, None], late[pair] * 10**9, np.full(len(pair), 1e-9))


class BayesianBanditsInArrays(Thompson):
    """The same arithmetic, many times faster: only for finding the package's best tuning."""

    def __init__(self, world: World, tuning: Tuning) -> None:
        super().__init__(world)
        prior = tuning.prior(world)
        self._rate = tuning.rate
        self._floor = prior if tuning.rule == "stabilized" else 0.0
        self._state = np.tile(prior, (len(world.slot), 1))
        self._seen = np.zeros(len(world.slot), dtype=bool)

    def posterior(self) -> Gamma:
        return Gamma(*self._state.T)

    def observe(self, batch: Batch) -> None:
        seen = self._seen
        self._state[seen] = self._rate * self._state[seen] + (1 - self._rate) * self._floor
        self._state[batch.pair] += np.column_stack([batch.clicks, batch.views])
        seen[batch.pair] = True
        if batch.late is not None:
            self._state[:, 0] += batch.late.sum(axis=0)


class MABWiser(Thompson):
    """One Beta-Bernoulli bandit for each slot. It has no prior to set, and never forgets."""

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._arm = world.arm.astype(np.int8)
        self.bandits = [
            MAB(self._arm[world.slot == slot].tolist(), LearningPolicy.ThompsonSampling())
            for slot in np.unique(world.slot)
        ]

    def posterior(self) -> Beta:
        counts = [
            (bandit._imp.arm_to_success_count[arm], bandit._imp.arm_to_fail_count[arm])
            for bandit in self.bandits
            for arm in bandit.arms
        ]
        return Beta(*np.array(counts, dtype=float).T)

    def observe(self, batch: Batch) -> None:
        for slot in np.unique(self.slot[batch.pair]):
            rows = self.slot[batch.pair] == slot
            arms, clicks = self._arm[batch.pair[rows]], batch.clicks[rows]
            counts = np.concatenate([clicks, batch.views[rows] - clicks]).astype(int)
            rewards = np.repeat([1, 0], len(arms))
            self.bandits[slot].partial_fit(
                np.repeat(np.tile(arms, 2), counts), np.repeat(rewards, counts)
            )


class MABWiserInArrays(Thompson):
    """The same arithmetic. The package takes a row for each view, and the arena has billions."""

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._state = np.ones((2, len(world.slot)))

    def posterior(self) -> Beta:
        return Beta(*self._state)

    def observe(self, batch: Batch) -> None:
        self._state[:, batch.pair] += batch.clicks, batch.views - batch.clicks
        if batch.late is not None:
            self._state[0] += batch.late.sum(axis=0)
