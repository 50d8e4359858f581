"""The product's regret beside its peers', as Markdown tables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from scipy.stats import gmean

from benchmarks.arena.hindsight import PRIOR_CLICKS, best_tuning, peer_regret
from benchmarks.arena.peers import Tuning
from benchmarks.arena.scenarios import SCENARIOS, SIZES, Scenario
from estimator.arrays import Floats
from estimator.settings.model import ModelSettings
from estimator.simulation.bandit import Bandit
from estimator.simulation.loop import EvenSplit


@dataclass(frozen=True)
class Standing:
    """Each policy's regret in one scenario, as [seeds, periods]."""

    product: Floats
    tuning: Tuning
    tuned: Floats  # bayesianbandits under that tuning
    weak_prior: Floats  # the same with its prior held at one click
    mabwiser: Floats | None
    even: Floats

    def ratio(self, bayesianbandits: Floats) -> float:
        """The product's regret over the better peer's."""
        peers = [bayesianbandits] if self.mabwiser is None else [bayesianbandits, self.mabwiser]
        return mean(self.product) / min(map(mean, peers))

    def error(self) -> float:
        """The standard error of the ratio to the tuned peer, from paired seeds."""
        ours, theirs = self.product.sum(axis=1), self.tuned.sum(axis=1)
        residuals = ours - theirs * ours.mean() / theirs.mean()
        return float(residuals.std(ddof=1) / np.sqrt(len(ours)) / theirs.mean())


def mean(regret: Floats) -> float:
    return float(regret.sum(axis=1).mean())


@cache
def product_regret(scenario: Scenario, **settings: str) -> Floats:
    bandit = partial(Bandit, settings=ModelSettings(**settings))
    return np.array([scenario.regret(bandit, seed) for seed in scenario.seeds])


@cache
def standing(scenario: Scenario) -> Standing:
    seeds = scenario.seeds
    weak, free = (best_tuning(scenario, seeds, priors) for priors in ((1.0,), PRIOR_CLICKS))
    searched = {t: peer_regret("arrays", scenario, seeds, tuning=t) for t in (free, weak)}
    tuning = min(searched, key=lambda t: mean(searched[t]))
    # MABWiser takes one row for each view, which at high traffic is billions of rows.
    plays_mabwiser = scenario.size != "high_traffic"
    return Standing(
        product=product_regret(scenario),
        tuning=tuning,
        tuned=peer_regret("package", scenario, seeds, tuning=tuning),
        weak_prior=searched[weak],
        mabwiser=peer_regret("mabwiser", scenario, seeds) if plays_mabwiser else None,
        even=np.array([scenario.regret(EvenSplit, seed) for seed in seeds]),
    )


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def print_standings() -> None:
    header = ["World", "ctr-estimator", "bayesianbandits", "Its tuning", "MABWiser", "Even split"]
    for size in SIZES:
        scenarios = [scenario for scenario in SCENARIOS if scenario.size == size]
        print_table(size, [*header, "Ratio", "Ratio, weak prior"], _rows(scenarios))


def _rows(scenarios: Sequence[Scenario]) -> Iterable[list[str]]:
    ratios = []
    for scenario in scenarios:
        result = standing(scenario)
        ratios.append([result.ratio(result.tuned), result.ratio(result.weak_prior)])
        tuning = result.tuning
        yield [
            scenario.world,
            f"{mean(result.product):,.0f}",
            f"{mean(result.tuned):,.0f}",
            f"{tuning.rule} {tuning.rate:g}, prior {tuning.prior_clicks:g}",
            "not run" if result.mabwiser is None else f"{mean(result.mabwiser):,.0f}",
            f"{mean(result.even):,.0f}",
            f"{ratios[-1][0]:.2f} ± {result.error():.2f}",
            f"{ratios[-1][1]:.2f}",
        ]
    yield ["**Geometric mean**", *[""] * 5, *(f"**{ratio:.2f}**" for ratio in gmean(ratios))]
