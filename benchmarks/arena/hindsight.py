"""The peers' results, with bayesianbandits tuned for each world in hindsight.

They do not depend on the product's model and are slow to find, so they are kept on disk.
"""

from collections.abc import Sequence
from functools import partial
from importlib.metadata import version
from itertools import product
from math import ceil
from pathlib import Path

import numpy as np
from joblib import Memory

from benchmarks.arena.peers import RULES, BayesianBandits, BayesianBanditsInArrays, MABWiser, Tuning
from benchmarks.arena.scenarios import Scenario
from estimator.arrays import Floats

RATES = (1.0, 0.998, 0.995, 0.99, 0.98, 0.95, 0.9, 0.8, 0.6, 0.3)
PRIOR_CLICKS = (1.0, 4.0, 16.0, 64.0)

PEERS = {"package": BayesianBandits, "arrays": BayesianBanditsInArrays, "mabwiser": MABWiser}
CACHE = Path(__file__).parent / ".cache"
VERSIONS = f"bayesianbandits-{version('bayesianbandits')}-mabwiser-{version('mabwiser')}"


@Memory(CACHE / VERSIONS, verbose=0).cache
def _regret(peer: str, scenario: Scenario, seed: int, **options: Tuning) -> Floats:
    return scenario.regret(partial(PEERS[peer], **options), seed)


def peer_regret(peer: str, scenario: Scenario, seeds: Sequence[int], **options: Tuning) -> Floats:
    """Regret in each period, [seeds, periods]."""
    return np.array([_regret(peer, scenario, seed, **options) for seed in seeds])


def best_tuning(scenario: Scenario, seeds: Sequence[int], priors: Sequence[float]) -> Tuning:
    """The rule, rate and prior strength with the least regret on these very seeds.

    Every tuning plays a fifth of the seeds, and the better ones go on to the rest.
    """
    tunings = [
        Tuning(rule, rate, clicks)
        for rule, rate, clicks in product(RULES, RATES, priors)
        if (rule, rate) != ("exponential", 1.0)  # with no forgetting, the rules are one
    ]
    for fifths, kept in [(1, 4 * len(priors) + 2), (3, 6), (5, 1)]:
        played = seeds[: ceil(fifths * len(seeds) / 5)]
        regret = {t: peer_regret("arrays", scenario, played, tuning=t).sum() for t in tunings}
        tunings = sorted(regret, key=regret.__getitem__)[:kept]
    return tunings[0]
