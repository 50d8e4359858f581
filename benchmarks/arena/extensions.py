"""What positions, fatigue and revenue are worth: the product with each, and ignoring it."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.arena.fatigue import fatigue_regrets
from benchmarks.arena.scenarios import FEW_SEEDS, Scenario
from benchmarks.arena.standings import mean, played, print_table
from estimator.settings.model import ModelSettings
from estimator.simulation.bandit import Bandit
from estimator.simulation.loop import Batch


class PositionBlind(Bandit):
    """Fills every position, but its logs do not say which."""

    def observe(self, batch: Batch) -> None:
        super().observe(replace(batch, position=None))


def print_extensions() -> None:
    rows = (
        [name, f"{using:,.0f}", f"{ignoring:,.0f}", f"{using / ignoring:.2f}"]
        for name, using, ignoring in _comparisons()
    )
    print_table(
        "Positions, fatigue and revenue", ["World", "With it", "Ignoring it", "Ratio"], rows
    )


def _comparisons() -> Iterable[tuple[str, float, float]]:
    def regret(world: str, policy: type[Bandit] = Bandit, **settings: str) -> float:
        bandit = partial(policy, settings=ModelSettings(**settings))
        return mean(played(Scenario(world), bandit, FEW_SEEDS))

    yield "positions", regret("positions"), regret("positions", PositionBlind)
    mapped, unmapped = np.mean([fatigue_regrets(seed) for seed in FEW_SEEDS], axis=0)
    yield "fatigue", mapped, unmapped
    seeking_clicks = regret("revenue")
    for family in ("normal", "normal_unknown_variance"):
        yield f"revenue, `{family}`", regret("revenue", family=family), seeking_clicks
