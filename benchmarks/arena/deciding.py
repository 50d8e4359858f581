"""A/B/n tests that end when `leaders.decided` says so, beside a fixed horizon.

python -m benchmarks.arena.deciding            1,000 tests a world, as the slots of one bandit
python -m benchmarks.arena.deciding alone      200, each in a bandit of its own
"""

import sys
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from estimator.allocation import prob_best
from estimator.allocation.policy import allocate_live
from estimator.allocation.settling import expected_losses
from estimator.model.factors import Layout
from estimator.model.learning import Learner
from estimator.model.online import OnlineModel
from estimator.settings.model import ModelSettings
from estimator.settings.sections import AllocationSettings

NEGLIGIBLE = 0.0005  # as in the view
TESTS, PERIODS, TRAFFIC, RATE, SEED = 1000, 168, 30_000, 0.02, 400
SETTINGS = {"The recipe": AllocationSettings(explore=0.2), "Defaults": AllocationSettings()}
WORLDS = {
    "4 arms, 30% apart": lambda rng: np.exp(0.3 * rng.normal(size=(TESTS, 4))),
    "4 arms, 10% apart": lambda rng: np.exp(0.1 * rng.normal(size=(TESTS, 4))),
    "4 arms, 3% apart": lambda rng: np.exp(0.03 * rng.normal(size=(TESTS, 4))),
    "2 arms, one 2% better": lambda _: np.tile([1, 1.02], (TESTS, 1)),
    "2 arms, one 1.1% better": lambda _: np.tile([1, 1.011], (TESTS, 1)),
}


class Result(NamedTuple):
    decided: float
    median_periods: float
    named_wrong: float
    lost: float
    fixed_lost: float
    fixed_periods: int


def run_tests(rng, rates, settings):
    """For each: whether it was decided, its periods, its leader's shortfall and its lost clicks."""
    (tests, arms), allocation = rates.shape, SETTINGS[settings]
    slot, pairs = np.arange(tests).repeat(arms), np.arange(rates.size)
    model = OnlineModel(Learner(ModelSettings(), timedelta(hours=1)), Layout(slot, pairs))
    decided, periods, worse, lost = np.zeros((4, tests))
    for period in range(PERIODS + 1):
        beliefs = model.beliefs(pairs >= 0)
        best, mean = prob_best(beliefs.posterior, slot), beliefs.coming.mean()
        loss = expected_losses(beliefs.posterior, slot, None, best, mean)
        leads, going = ~np.isnan(loss), decided == 0
        periods[going], worse[going] = period, (1 - rates.ravel()[leads] / rates.max(axis=1))[going]
        decided[loss[leads] <= NEGLIGIBLE * mean[leads]] = 1
        if decided.all() or period == PERIODS:
            break
        shares = allocate_live(allocation, beliefs, slot, pairs, {}, best=best).share
        shares = shares.reshape(-1, arms)
        lost += (1 - decided) * TRAFFIC * (rates.max(axis=1) - (shares * rates).sum(axis=1))
        views = rng.multinomial(TRAFFIC, shares / shares.sum(axis=1, keepdims=True))
        seen, clicks = np.flatnonzero(views), rng.binomial(views, rates)
        model.observe(seen, views.ravel()[seen].astype(float), clicks.ravel()[seen].astype(float))
    return np.array([decided, periods, worse, lost])


def fixed_horizon(rng, rates, wrong):
    """The lost clicks and the periods of the shortest even split that is as seldom wrong."""
    rates, views = rates.repeat(10, axis=0), TRAFFIC // rates.shape[1]
    clicks, worse = np.zeros(rates.shape), 1 - rates / rates.max(axis=1, keepdims=True)
    periods = 0
    while True:
        clicks, periods = clicks + rng.binomial(views, rates), periods + 1
        if np.mean(np.take_along_axis(worse, clicks.argmax(axis=1)[:, None], 1) > 0.01) <= wrong:
            return periods * TRAFFIC * np.mean(rates.max(axis=1) - rates.mean(axis=1)), periods


def compare(world, settings, *, alone=False, tests=TESTS):
    rng = np.random.default_rng(SEED)
    rates = RATE * WORLDS[world](rng)[:tests]
    groups = np.split(rates, tests if alone else 1)
    decided, periods, worse, lost = np.hstack([run_tests(rng, each, settings) for each in groups])
    wrong = worse > 0.01  # a test that is still open after a week goes to its leader
    fixed = fixed_horizon(rng, rates, max(wrong.mean(), 1 / tests))
    return Result(decided.mean(), np.median(periods), np.mean(decided * wrong), lost.mean(), *fixed)


def main(alone):
    cases = [(world, settings, TESTS) for world in WORLDS for settings in SETTINGS]
    if alone:
        cases = [
            (world, "The recipe", 200) for world in ("2 arms, one 1.1% better", "4 arms, 10% apart")
        ]
    for world, settings, tests in cases:
        found = compare(world, settings, alone=alone, tests=tests)
        print(
            f"| {world} | {settings} | {found.decided:.0%} | {found.median_periods:.0f} | "
            f"{found.named_wrong:.1%} | {found.lost:,.0f} | "
            f"{found.fixed_lost:,.0f} in {found.fixed_periods} hours |",
            flush=True,
        )


if __name__ == "__main__":
    main(alone=sys.argv[1:] == ["alone"])
