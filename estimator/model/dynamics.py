"""Learning how click rates differ and move, and following the level that they share."""

import numpy as np
from msgspec.structs import astuple

from estimator.arrays import Floats
from estimator.model.parameters import Dynamics
from estimator.model.sample import Grid
from estimator.model.tracking import Stretch, Tracker, stretch_of

# The first guess is a log-normal prior with these standard deviations, within these bounds.
_GUESS = np.log(astuple(Dynamics()))
_DOUBT = np.array([1.5, 1.2, 2.5, 2.5, 2.5, 2.5, 2.5, 3.0, 3.0])
_LEAST = np.log([1e-3, 5e-3, 1e-6, 1e-6, 1e-6, 1e-6, 1e-6, 1e-6, 1e-6])
_MOST = np.log([1.0, 1.0, 0.3, 0.3, 0.3, 0.3, 0.5, 0.25, 0.25])

_PROBE = 0.5  # in the log of a parameter
_STRIDES = np.array([0.25, 0.5, 1.0, 2.0, 4.0])
_MOST_ROUNDS = 4
_STRETCHES_PER_DOUBLING = 4
_NOTABLE_SWING = 5e-4
_MOST_FACTOR = 4.0


def learn_dynamics(grid: Grid, start: Dynamics) -> Dynamics:
    """Climbs the one-step-ahead likelihood by Newton steps, each parameter probed on its own."""
    point = np.log(astuple(start))
    probes = _PROBE * np.vstack([0 * point, np.eye(len(point)), -np.eye(len(point))])
    stretches, levelled = _stretches(grid, np.zeros(len(grid.period))), False
    for _ in range(_MOST_ROUNDS):
        if not levelled and swings(dynamics := Dynamics(*np.exp(point))):
            stretches, levelled = _stretches(grid, _levels(grid, dynamics)), True
        scores = _scores(grid, stretches, point + probes)
        here, (up, down) = scores[0], scores[1:].reshape(2, -1)
        bend = np.maximum((2 * here - up - down) / _PROBE**2, _DOUBT**-2)
        step = np.clip((up - down) / (2 * _PROBE) / bend, -1, 1)
        tried = np.clip(point + _STRIDES[:, None] * step, _LEAST, _MOST)
        gains = _scores(grid, stretches, tried) - here
        if gains.max() > 0:
            point = tried[gains.argmax()]
        if gains.max() < 1:
            break
    return Dynamics(*(float(f"{value:.3g}") for value in np.exp(point)))


def swings(dynamics: Dynamics) -> bool:
    """Whether arms rise and fall together by enough to need period factors."""
    return max(dynamics.slot_swing, dynamics.shared_swing) > _NOTABLE_SWING


def period_factors(grid: Grid, dynamics: Dynamics, cycle: int) -> Floats:
    """Each period's common level, over its average in the last `cycle` periods.

    Only the swing is divided out. A lasting move stays in the sums, for the filter to explain.
    """
    if not swings(dynamics):
        return np.ones(len(grid.period))
    levels = _levels(grid, dynamics)
    cycle = min(cycle, len(levels))
    usual = np.pad(np.convolve(levels, np.full(cycle, 1 / cycle), "valid"), (cycle - 1, 0), "edge")
    return np.clip(np.exp(levels - usual), 1 / _MOST_FACTOR, _MOST_FACTOR).round(4)


def _tracker(grid: Grid, dynamics: Floats) -> Tracker:
    return Tracker(grid.slot, grid.arm, grid.clicks.sum(axis=0), grid.views.sum(axis=0), dynamics)


def _levels(grid: Grid, dynamics: Dynamics) -> Floats:
    """The log of the level that all arms share, in each period."""
    tracker, levels = _tracker(grid, np.array([astuple(dynamics)])), []
    gaps = np.diff(grid.period, prepend=grid.period[0])
    for clicks, views, gap in zip(grid.clicks, grid.views, gaps, strict=True):
        tracker.observe(stretch_of(clicks, views, gap, 1))
        levels.append(tracker.level[0])
    return np.array(levels)


def _stretches(grid: Grid, levels: Floats) -> list[Stretch]:
    """Single periods show luck and swings, and ever longer stretches before them show drift."""
    lengths = 2 ** (np.arange(len(grid.period)) // _STRETCHES_PER_DOUBLING).clip(max=20)
    starts = (len(grid.period) - np.cumsum(lengths))[::-1]
    starts = np.append(0, starts[starts > 0])
    periods = np.diff(starts, append=len(grid.period))
    traffic = grid.views.sum(axis=1) + 1e-9

    def averages(values: Floats) -> Floats:
        return np.add.reduceat(values * traffic, starts) / np.add.reduceat(traffic, starts)

    # Within a stretch, an arm shown at a good hour must not look like a good arm.
    factors = np.exp(levels)
    factors /= np.repeat(averages(factors), periods)
    views = np.add.reduceat(grid.views * factors[:, None], starts)
    middles = averages(grid.period - grid.period[-1] + 0.0)
    gaps = np.diff(middles, prepend=middles[0])
    return list(map(stretch_of, np.add.reduceat(grid.clicks, starts), views, gaps, periods))


def _scores(grid: Grid, stretches: list[Stretch], points: Floats) -> Floats:
    tracker = _tracker(grid, np.exp(points))
    for stretch in stretches:
        tracker.observe(stretch, score=True)
    return np.asarray(tracker.log_likelihood - (((points - _GUESS) / _DOUBT) ** 2).sum(axis=1) / 2)
