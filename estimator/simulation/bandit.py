"""This product as a policy: its own model and allocation code, with no database."""

import numpy as np

from estimator.allocation.policy import allocate_live, shares_by_pair
from estimator.arrays import Bools, Floats
from estimator.model.factors import Layout
from estimator.model.learning import CLICKS, Goal, Learner
from estimator.model.online import OnlineModel
from estimator.settings.model import ModelSettings
from estimator.settings.sections import AllocationSettings
from estimator.simulation.loop import Batch
from estimator.simulation.worlds import World


class Bandit:
    def __init__(
        self, world: World, settings: ModelSettings, *, repeats: bool = False, goal: Goal = CLICKS
    ) -> None:
        positions = len(world.position_factors)
        learner = Learner(
            settings, world.period, positions=positions > 1, repeats=repeats, goal=goal
        )
        self.model = OnlineModel(learner, Layout(world.slot, world.arm, traits=world.traits))
        self._slot, self._allocation = world.slot, AllocationSettings(positions=positions)
        self._takes_rewards = settings.takes_rewards
        self._served: Floats | None = None

    def shares(self, live: Bools) -> Floats:
        self.beliefs, pairs = self.model.beliefs(live), np.flatnonzero(live)
        settings, slot = self._allocation, self._slot
        allocation = allocate_live(settings, self.beliefs, slot, pairs, {}, served=self._served)
        self._served = shares_by_pair(allocation, slot, pairs, settings.positions)
        return np.nan_to_num(self._served)

    def observe(self, batch: Batch) -> None:
        for age, late in enumerate(() if batch.late is None else batch.late, 1):
            if len(pair := np.flatnonzero(late)):
                self.model.amend(np.full(len(pair), self.model.now - age), pair, late[pair])
        if self._takes_rewards and batch.revenue is not None:
            reward, spread = batch.revenue, batch.spread
        else:
            reward, spread = batch.clicks, None
        self.model.observe(batch.pair, batch.views, reward, batch.position, batch.repeat, spread)
