"""The arena's scenarios and seeds."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from benchmarks.arena.real_series import advertiser_world, banner_world
from estimator.arrays import Floats
from estimator.simulation.loop import Policy, play
from estimator.simulation.worlds import WORLDS, Size, World

SEVEN_WORLDS = ("stationary", "drift", "abrupt", "churn", "daily_cycle", "unrelated", "banners")
NEWS_AND_SERIES = ("articles", "advertisers")
UNTIDY_FEEDS = ("late_clicks", "all_clicks_late", "bots")  # each is the stationary world
SEEDS = range(200, 220)  # for reporting; the model is tuned on those below 100
FEW_SEEDS = SEEDS[:5]  # for comparisons whose differences are large
SIZES = {
    "usual": Size(),
    "one_slot": Size(slots=1),
    "high_traffic": Size(traffic=30),
    "low_traffic": Size(traffic=1 / 30),
}


class Result(NamedTuple):
    regret: Floats  # the expected reward lost in each period
    flips: float


class Scenario(NamedTuple):
    world: str
    size: str = "usual"

    def build(self, seed: int) -> World:
        rng, size = np.random.default_rng([seed, 0]), SIZES[self.size]
        if self.world == "banners":
            return banner_world(size.traffic)
        if self.world == "advertisers":
            return advertiser_world(rng, size.traffic)
        return WORLDS[self.world](rng, size)

    def result(self, policy: Callable[[World], Policy], seed: int) -> Result:
        """Every policy meets the same world under the same seed."""
        world = self.build(seed)
        outcome = play(world, policy(world), np.random.default_rng([seed, 1]))
        return Result((outcome.best - outcome.earned).sum(axis=1), outcome.flips)


# Real series and the front page have slots of their own, so they are never cut down to one.
SCENARIOS = [
    Scenario(world, size)
    for size in SIZES
    for world in (*SEVEN_WORLDS, *NEWS_AND_SERIES)
    if size != "one_slot" or world not in ("banners", *NEWS_AND_SERIES)
] + [Scenario(world) for world in UNTIDY_FEEDS]
