"""Posterior densities, recovered from the `mean` and the interval that `posterior` holds."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from estimator.arrays import Floats
from estimator.model.distributions import Beta, Distribution, Gamma, Normal, StudentT
from estimator.settings.model import FamilyName

_STEPS = np.linspace(0, 1, 62)[1:-1, None]


def densities(arms: Sequence[Mapping[str, Any]], family: FamilyName) -> tuple[Floats, Floats]:
    """Points and heights, each [points, arms], of the family's curve with each arm's interval."""
    mean, low, high, dof = (
        np.array([arm[key] for arm in arms], dtype=np.float64)
        for key in ("mean", "mean_low", "mean_high", "variance_dof")
    )
    width = np.maximum(high - low, 1e-12 * np.abs(mean) + 1e-100)
    spread = width / 4
    for _ in range(12):
        curve = _with_spread(family, mean, spread, dof)
        start, end = curve.interval()
        spread = spread * np.clip(width / np.maximum(end - start, 1e-100), 0.5, 1.5)
    least = 0 if isinstance(curve, Gamma | Beta) else -np.inf
    most = 1 if isinstance(curve, Beta) else np.inf
    start, end = np.maximum(low - width / 2, least), np.minimum(high + width / 2, most)
    points = start + (end - start) * _STEPS
    logs = _log_heights(curve, points)
    heights = np.exp(logs - logs.max(axis=0))
    return points, heights / np.trapezoid(heights, points, axis=0)


def _log_heights(curve: Distribution, x: Floats) -> Floats:
    """Up to a constant for each arm."""
    match curve:
        case Gamma(shape, rate):
            return (shape - 1) * np.log(x) - rate * x
        case Beta(a, b):
            return (a - 1) * np.log(x) + (b - 1) * np.log1p(-x)
        case Normal(centre, scale):
            return -(((x - centre) / scale) ** 2) / 2
        case StudentT(dof, centre, scale):
            return -(dof + 1) / 2 * np.log1p(((x - centre) / scale) ** 2 / dof)


def _with_spread(family: FamilyName, mean: Floats, spread: Floats, dof: Floats) -> Distribution:
    if family == "normal":
        return Normal(mean, spread)
    if family == "normal_unknown_variance":
        return StudentT(dof, mean, spread)
    mean = np.maximum(mean, 1e-100)
    shape = np.maximum((mean / spread) ** 2, 0.05)
    if family == "gamma_poisson":
        return Gamma(shape, shape / mean)
    size = np.maximum(shape * (1 - mean) / mean - 1, 0.1)
    return Beta(size * mean, size * np.maximum(1 - mean, 1e-12))
