"""How much a view is worth, given where it was shown and how often the user had seen the arm.

Expected clicks are views × the arm's CTR × factor[position] × exp(−rate × repeat). A bandit puts
good arms on top and repeats them, so raw CTRs by position or repeat mislead. Here an arm is only
ever compared with itself: its CTR drops out of how its clicks divide among its own cells.
"""

from typing import NamedTuple

import numpy as np

from estimator.arrays import Bools, Floats, Ints
from estimator.limits import MAX_REPEAT
from estimator.model.parameters import Parameters

_MOST_CELLS = 300_000  # beyond this, the pairs with the most clicks are enough
_PRIOR_VARIANCE = 0.25  # of log factor for each doubling of position, and of typical fatigue
_SLACK = 0.05  # the part of that variance by which comparing across periods may mislead


class Exposure(NamedTuple):
    # By position: 1 at position 1, and entry 0 is for views whose position is not known.
    position_factors: Floats
    fatigue_rate: float


def weights_of(parameters: Parameters, position: Ints, repeat: Ints) -> Floats:
    """What one view counts for. A position past the last known one is taken as that one."""
    factor = np.take(parameters.position_factors, position, mode="clip")
    return np.asarray(factor * np.exp(-np.minimum((parameters.fatigue_rate or 0) * repeat, 50)))


class _Cells(NamedTuple):
    period: Ints
    pair: Ints
    position: Ints
    repeat: Ints
    views: Floats
    clicks: Floats

    def take(self, rows: Ints | Bools) -> "_Cells":
        return _Cells._make(column[rows] for column in self)


def learn_exposure(
    period: Ints,
    pair: Ints,
    position: Ints | None,
    repeat: Ints | None,
    views: Floats,
    clicks: Floats,
) -> Exposure:
    """Fit both effects to cells of counts. Where the counts say nothing, there is no effect."""
    position = np.ones_like(pair) if position is None else np.maximum(position, 0)
    repeat = np.zeros_like(pair) if repeat is None else repeat
    cells = _Cells(period, pair, position, repeat, views, clicks)
    # Cells at the cap hold every later view too, so their true repeat is not known.
    cells = _most_telling(cells.take((views > 0) & (clicks >= 0) & (repeat < MAX_REPEAT)))
    every_position = np.arange(position.max(initial=1) + 1)
    if not len(cells.pair):
        return Exposure(np.ones(len(every_position)), 0.0)

    positions = np.union1d(cells.position, [0, 1])
    log_factors, rate = _fit(cells, positions)
    if rate < 0:  # A rising CTR would grow without bound over a user's repeats.
        log_factors, rate = _fit(cells._replace(repeat=np.zeros_like(cells.repeat)), positions)
    return Exposure(np.exp(np.interp(every_position, positions, log_factors)), rate)


def _most_telling(cells: _Cells) -> _Cells:
    """Drop pairs with no clicks, the least clicked where there are many, and outlying repeats."""
    if not len(cells.pair):
        return cells
    # A crawler's click on its fortieth view would outweigh dozens of people's.
    usual = np.quantile(cells.repeat, 0.99, weights=cells.views, method="inverted_cdf")
    cells = cells.take(cells.repeat <= max(usual, 10))

    _, pair, sizes = np.unique(cells.pair, return_inverse=True, return_counts=True)
    clicks = np.bincount(pair, cells.clicks)
    order = np.argsort(-clicks, kind="stable")
    kept = np.zeros(len(clicks), dtype=bool)
    kept[order] = np.cumsum(sizes[order]) - sizes[order] < _MOST_CELLS
    cells = cells.take((kept & (clicks > 0))[pair])
    return cells.take(np.lexsort((cells.repeat, cells.position, cells.period, cells.pair)))


def _fit(cells: _Cells, positions: Ints) -> tuple[Floats, float]:
    """The log factors of `positions`, which start 0, 1, and the fatigue rate.

    Comparing within a period is immune to drift and to the bandit's choices, but is blind where
    an arm keeps one position all period. So a comparison across periods serves as its prior.
    """
    typical_repeat = max(np.sqrt(np.average(cells.repeat**2.0, weights=cells.clicks)), 1.0)
    design = _Design(np.searchsorted(positions, cells.position), -cells.repeat / typical_repeat)
    prior = _prior_covariance(positions)
    new_pair = np.diff(cells.pair, prepend=-1) != 0
    new_period = new_pair | (np.diff(cells.period, prepend=0) != 0)

    effects, covariance = _posterior(cells, design, new_pair, np.zeros(len(prior)), prior)
    effects, _ = _posterior(cells, design, new_period, effects, covariance + _SLACK * prior)
    return effects[:-1] - effects[1], float(effects[-1] / typical_repeat)


def _prior_covariance(positions: Ints) -> Floats:
    """Log factors walk at random down the page; the unknown position and fatigue stand apart."""
    depth = np.log2(np.maximum(positions, 1))
    covariance = np.zeros((len(positions) + 1,) * 2)
    # Only ratios of factors matter. The added 1 leaves their common level free.
    covariance[:-1, :-1] = np.minimum.outer(depth, depth) + 1
    covariance[0, 0] += 1
    covariance[-1, -1] = 1
    return _PRIOR_VARIANCE * covariance


class _Design(NamedTuple):
    """A cell's log weight is effects[column] + effects[-1] × fatigue."""

    column: Ints
    fatigue: Floats


def _posterior(
    cells: _Cells, design: _Design, starts_group: Bools, mean: Floats, covariance: Floats
) -> tuple[Floats, Floats]:
    """The mode and covariance of the effects, given how each group's clicks divide."""
    from scipy.optimize import minimize
    from scipy.sparse import csr_array

    starts, group = np.flatnonzero(starts_group), np.cumsum(starts_group) - 1
    cell = np.arange(len(group))
    columns = np.concatenate([design.column, np.full(len(cell), len(mean) - 1)])
    features = csr_array(
        (np.concatenate([np.ones(len(cell)), design.fatigue]), (np.tile(cell, 2), columns))
    )
    totals, log_views = np.bincount(group, cells.clicks), np.log(cells.views)
    precision = np.linalg.inv(covariance)

    def log_shares(effects: Floats) -> Floats:
        weight = log_views + features @ effects
        weight -= np.maximum.reduceat(weight, starts)[group]
        return np.asarray(weight - np.log(np.bincount(group, np.exp(weight)))[group])

    def loss(effects: Floats) -> tuple[float, Floats]:
        log_share, pull = log_shares(effects), precision @ (effects - mean)
        excess = totals[group] * np.exp(log_share) - cells.clicks
        value = pull @ (effects - mean) / 2 - cells.clicks @ log_share
        return float(value), pull + features.T @ excess

    def curvature(effects: Floats) -> Floats:
        share = np.exp(log_shares(effects))
        centres = csr_array((share * np.sqrt(totals[group]), (group, cell))) @ features
        squares = features.T @ features.multiply((totals[group] * share)[:, None])
        return np.asarray(precision + (squares - centres.T @ centres).toarray())

    mode = minimize(loss, mean, jac=True, hess=curvature, method="trust-exact", tol=1e-3).x
    return mode, np.asarray(np.linalg.inv(curvature(mode)), dtype=np.float64)
