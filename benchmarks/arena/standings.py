"""The product's regret beside its peers', as Markdown tables."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from joblib import Parallel, delayed
from scipy.stats import gmean

from benchmarks.arena.hindsight import best_tuning, peer_results
from benchmarks.arena.peers import Tuning
from benchmarks.arena.scenarios import (
    SCENARIOS,
    SEEDS,
    SEVEN_WORLDS,
    SIZES,
    UNTIDY_FEEDS,
    Result,
    Scenario,
)
from estimator.arrays import Floats
from estimator.settings.model import ModelSettings
from estimator.simulation.bandit import Bandit
from estimator.simulation.loop import EvenSplit, Policy
from estimator.simulation.worlds import World

Results = Sequence[Result]  # one for each seed


@dataclass(frozen=True)
class Standing:
    product: Results
    tuning: Tuning
    tuned: Results  # bayesianbandits under that tuning
    mabwiser: Results
    even: Results

    @property
    def peer(self) -> Results:
        return min(self.tuned, self.mabwiser, key=mean)


def totals(results: Results) -> Floats:
    return np.array([result.regret.sum() for result in results])


def mean(results: Results) -> float:
    return float(totals(results).mean())


def ratio(ours: Results, theirs: Results) -> str:
    """With its standard error, from paired seeds."""
    value = mean(ours) / mean(theirs)
    residuals = totals(ours) - value * totals(theirs)
    return f"{value:.2f} ± {residuals.std(ddof=1) / np.sqrt(len(ours)) / mean(theirs):.2f}"


def played(scenario: Scenario, policy: Callable[[World], Policy], seeds: Sequence[int]) -> Results:
    return Parallel(n_jobs=-1)(delayed(scenario.result)(policy, seed) for seed in seeds)


@cache
def product_results(scenario: Scenario, **settings: str) -> Results:
    return played(scenario, partial(Bandit, settings=ModelSettings(**settings)), SEEDS)


@cache
def standing(scenario: Scenario) -> Standing:
    tuning = best_tuning(scenario, SEEDS)
    return Standing(
        product=product_results(scenario),
        tuning=tuning,
        tuned=peer_results("package", scenario, SEEDS, tuning=tuning),
        mabwiser=peer_results("mabwiser", scenario, SEEDS),
        even=played(scenario, EvenSplit, SEEDS),
    )


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def print_standings() -> None:
    header = ["World", "ctr-estimator", "Best peer", "Its tuning", "Even split", "Ratio"]
    header += ["Worst seed", "Flips", "Peer's flips"]
    for size in SIZES:
        worlds = [s for s in SCENARIOS if s.size == size and s.world not in UNTIDY_FEEDS]
        print_table(size, header, _rows(worlds))
    clean = product_results(Scenario("stationary"))
    rows = ([*_row(s), ratio(product_results(s), clean)] for s in map(Scenario, UNTIDY_FEEDS))
    print_table("untidy feeds", [*header, "Over a clean feed"], rows)


def _rows(scenarios: Sequence[Scenario]) -> Iterable[list[str]]:
    seven = [scenario for scenario in scenarios if scenario.world in SEVEN_WORLDS]
    yield from map(_row, seven)
    average = gmean([mean(result.product) / mean(result.peer) for result in map(standing, seven)])
    yield ["**Geometric mean**", *[""] * 4, f"**{average:.2f}**", *[""] * 3]
    yield from map(_row, scenarios[len(seven) :])


def _row(scenario: Scenario) -> list[str]:
    result = standing(scenario)
    ours, peer, tuning = result.product, result.peer, result.tuning
    tuned = f"{tuning.rule} {tuning.rate:g}, prior {tuning.prior_clicks:g}"
    return [
        scenario.world,
        f"{mean(ours):,.0f}",
        f"{mean(peer):,.0f}",
        tuned if peer is result.tuned else "MABWiser",
        f"{mean(result.even):,.0f}",
        ratio(ours, peer),
        f"{totals(ours).max():,.0f} / {totals(peer).max():,.0f}",
        *(f"{np.mean([each.flips for each in side]):.1%}" for side in (ours, peer)),
    ]
