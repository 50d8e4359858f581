"""The arena's scenarios and seeds."""

from collections.abc import Callable

import numpy as np

from benchmarks.arena.banners import banner_world
from estimator.simulation.loop import Outcome, Policy, play
from estimator.simulation.worlds import WORLDS, Size, World

TUNING_SEEDS = (0, 1, 2)
REPORT_SEEDS = (100, 101, 102, 103, 104)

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
