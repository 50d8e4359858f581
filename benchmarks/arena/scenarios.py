"""The arena's scenarios and seeds."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from benchmarks.arena.banners import banner_world
from estimator.arrays import Floats
from estimator.simulation.loop import Outcome, Policy, play
from estimator.simulation.worlds import WORLDS, Size, World

SEVEN_WORLDS = ("stationary", "drift", "abrupt", "churn", "daily_cycle", "unrelated", "banners")
SIZES = {
    "usual": Size(),
    "one_slot": Size(slots=1),
    "high_traffic": Size(traffic=30),
    "low_traffic": Size(traffic=1 / 30),
}


def build_world(name: str, size: str, seed: int) -> World:
    if name == "banners":
        return banner_world(SIZES[size].traffic)
    return WORLDS[name](np.random.default_rng([seed, 0]), SIZES[size])


def run(policy: Callable[[World], Policy], name: str, size: str, seed: int) -> Outcome:
    """Every policy meets the same world under the same seed."""
    world = build_world(name, size, seed)
    return play(world, policy(world), np.random.default_rng([seed, 1]))


class Scenario(NamedTuple):
    world: str
    size: str = "usual"

    @property
    def seeds(self) -> range:
        """The seeds for reporting. Those below 100 are for tuning the model.

        One slot alone gets more, since one run of it is mostly luck.
        """
        return range(100, 120 if self.size == "one_slot" else 105)

    def regret(self, policy: Callable[[World], Policy], seed: int) -> Floats:
        """The expected reward lost in each period."""
        outcome = run(policy, self.world, self.size, seed)
        return (outcome.best - outcome.earned).sum(axis=1)


# The banner file has its own slots, so it is never cut down to one.
SCENARIOS = [
    Scenario(world, size)
    for size in SIZES
    for world in SEVEN_WORLDS
    if (world, size) != ("banners", "one_slot")
]
