"""Learning the one discount that best predicts each next period."""

import numpy as np

from estimator.arrays import Floats
from estimator.model import trends
from estimator.model.families_priors import gamma_prior, unknown_variance_prior
from estimator.model.interface import Sample
from estimator.model.sample import Grid, grid_of, squares

FIRST_DISCOUNT = 0.5 ** (1 / 256)
DISCOUNTS = 0.5 ** (2.0 ** -np.arange(-1, 12))  # half-lives of 0.5, 1, 2, ... 2048 periods
_DOUBT = 3.0  # doublings of the half-life about the first guess
# A change means summing all counts afresh, so it must gain this much log likelihood, and this
# part of all the misfit.
_LEAST_GAIN, _LEAST_PART = 2.0, 0.005


def learn_discount(sample: Sample, takes_rewards: bool, cycle: int, current: float | None) -> float:
    grid, slot = grid_of(sample), sample.layout.slot.key
    sums = {"alpha": grid.clicks.sum(axis=0), "gamma": grid.views.sum(axis=0)}
    if takes_rewards:
        between = squares(grid.clicks, grid.views, sums["alpha"] / np.maximum(sums["gamma"], 1))
        sums["spread"] = between.sum(axis=0) + sum(counts.spread for counts in sample.periods)
        prior = unknown_variance_prior(slot, sums)
        mean, strength, noise = (np.asarray(prior[k]) for k in ("mean", "strength", "variance"))
    else:
        # A cycle that all arms share is no reason to forget.
        level = trends.by_time(trends.fit_cycle(grid, cycle), grid.period, cycle)
        grid, prior = (
            grid._replace(views=grid.views * np.exp(level)[:, None]),
            gamma_prior(slot, sums),
        )
        mean, strength, noise = (
            np.asarray(prior["alpha"] / prior["gamma"]),
            np.asarray(prior["gamma"]),
            None,
        )
    misfit = _misfit(grid, mean, strength, noise)
    # Real counts vary more than the likelihood allows, which would overstate every difference.
    scale = max(2 * misfit.min() / max(np.count_nonzero(grid.views), 1), 1)
    doublings = np.log2(np.log(DISCOUNTS) / np.log(FIRST_DISCOUNT))
    cost = misfit / scale + (doublings / _DOUBT) ** 2 / 2
    best = int(cost.argmin())
    if current is not None:
        kept = np.abs(DISCOUNTS - current).argmin()
        if cost[kept] - cost[best] < max(_LEAST_GAIN, _LEAST_PART * cost[best]):
            best = int(kept)
    return float(DISCOUNTS[best])


def _misfit(grid: Grid, mean: Floats, strength: Floats, noise: Floats | None) -> Floats:
    """Half the deviance of one-step-ahead predictions, for each of DISCOUNTS.

    Each pair's prior has a `mean`, worth `strength` views. `noise` is None for clicks.
    """
    excess, seen = np.zeros((2, len(DISCOUNTS), len(mean)))
    misfit = np.zeros(len(DISCOUNTS))
    gaps = np.diff(grid.period, append=grid.period[-1] + 1)
    for clicks, views, gap in zip(grid.clicks, grid.views, gaps, strict=True):
        # Rewards are measured from the prior's mean, which keeps those near 1e9 exact.
        shown = views > 0
        surplus = (clicks - views * mean) * shown
        foreseen = views * excess / (seen + strength)
        if noise is None:
            expected = np.maximum(views * mean + foreseen, 1e-12)
            errors = expected + shown * clicks * (np.log(np.maximum(clicks, 1e-12) / expected) - 1)
        else:
            errors = (surplus - foreseen) ** 2 / (2 * noise * np.maximum(views, 1e-12))
        # Before an arm's first view, every discount predicts the same.
        misfit += (errors * (seen[-1] > 0)).sum(axis=1)
        excess = excess * DISCOUNTS[:, None] + surplus
        seen = seen * DISCOUNTS[:, None] + views
        if gap > 1:
            idle = DISCOUNTS[:, None] ** (gap - 1)
            excess, seen = excess * idle, seen * idle
    return misfit
