"""What positions, fatigue and revenue are worth: the product with each, and ignoring it."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.arena.fatigue import fatigue_regrets
from benchmarks.arena.scenarios import Scenario
from benchmarks.arena.standings import mean, print_table, product_regret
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
    positions, revenue = Scenario("positions"), Scenario("revenue")
    blind = partial(PositionBlind, settings=ModelSettings())
    ignoring = np.array([positions.regret(blind, seed) for seed in positions.seeds])
    yield "positions", mean(product_regret(positions)), mean(ignoring)

    mapped, unmapped = np.mean([fatigue_regrets(seed) for seed in positions.seeds], axis=0)
    yield "fatigue", mapped, unmapped

    for family in ("normal", "normal_unknown_variance"):
        using = mean(product_regret(revenue, family=family))
        yield f"revenue, `{family}`", using, mean(product_regret(revenue))
