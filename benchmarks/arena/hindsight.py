"""The peers' results, with bayesianbandits tuned for each world in hindsight.

They do not depend on the product's model and are slow to find, so they are kept on disk.
"""

from collections.abc import Sequence
from functools import partial
from importlib.metadata import version
from itertools import product
from math import ceil
from pathlib import Path

from joblib import Memory

from benchmarks.arena import peers
from benchmarks.arena.peers import RULES, Tuning
from benchmarks.arena.scenarios import Result, Scenario

RATES = (1.0, 0.998, 0.995, 0.99, 0.98, 0.95, 0.9, 0.8, 0.6, 0.3)
PRIOR_CLICKS = (1.0, 4.0, 16.0, 64.0)

PEERS = {
    "package": peers.BayesianBandits,
    "arrays": peers.BayesianBanditsInArrays,
    "mabwiser": peers.MABWiserInArrays,
}
CACHE = Path(__file__).parent / ".cache"
VERSIONS = f"bayesianbandits-{version('bayesianbandits')}-mabwiser-{version('mabwiser')}"


@Memory(CACHE / VERSIONS, verbose=0).cache
def _result(peer: str, scenario: Scenario, seed: int, **options: Tuning) -> Result:
    return scenario.result(partial(PEERS[peer], **options), seed)


def peer_results(
    peer: str, scenario: Scenario, seeds: Sequence[int], **options: Tuning
) -> list[Result]:
    return [_result(peer, scenario, seed, **options) for seed in seeds]


def best_tuning(scenario: Scenario, seeds: Sequence[int]) -> Tuning:
    """The rule, rate and prior strength with the least regret on these very seeds.

    Every tuning plays a fifth of the seeds, and the better ones go on to the rest.
    """

    def regret(played: Sequence[int], tuning: Tuning) -> float:
        return sum(
            each.regret.sum() for each in peer_results("arrays", scenario, played, tuning=tuning)
        )

    tunings = [
        Tuning(rule, rate, clicks)
        for rule, rate, clicks in product(RULES, RATES, PRIOR_CLICKS)
        if (rule, rate) != ("exponential", 1.0)  # with no forgetting, the rules are one
    ]
    for fifths, kept in [(1, 18), (3, 6), (5, 1)]:
        played = seeds[: ceil(fifths * len(seeds) / 5)]
        tunings = sorted(tunings, key=partial(regret, played))[:kept]
    return tunings[0]
