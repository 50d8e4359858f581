"""This product as a policy: its own model and allocation code, with no database."""

import numpy as np

from estimator.allocation import allocate
from estimator.arrays import Bools, Floats
from estimator.model.online import OnlineModel
from estimator.settings.model import ModelSettings
from estimator.simulation.loop import Batch
from estimator.simulation.worlds import World


class Bandit:
    def __init__(self, world: World, settings: ModelSettings) -> None:
        self.model = OnlineModel(settings, world.period, world.slot, world.arm)
        self._world = world
        self._takes_rewards = settings.takes_rewards

    def shares(self, live: Bools) -> Floats:
        self.beliefs = beliefs = self.model.beliefs(live)
        pairs = np.flatnonzero(live)
        positions = len(self._world.position_factors)
        allocation = allocate(
            beliefs.sampled.take(pairs),
            self._world.slot[pairs],
            explore=beliefs.explore,
            positions=positions,
        )
        shares = np.zeros((len(live), positions))
        shares[pairs[allocation.pair], allocation.position - 1] = allocation.share
        return shares

    def observe(self, batch: Batch) -> None:
        if self._takes_rewards and batch.revenue is not None:
            reward, spread = batch.revenue, batch.spread
        else:
            reward, spread = batch.clicks, None
        self.model.observe(batch.pair, batch.views, reward, batch.position, batch.repeat, spread)
