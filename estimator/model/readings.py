"""Poisson counts as normal readings of log CTR, which is what lets effects add."""

import numpy as np

from estimator.arrays import Floats

FAINT = 1e-12  # stands for none, where a ratio must stay finite


def reading(clicks: Floats, due: Floats, variance: float | Floats) -> tuple[Floats, Floats]:
    """log(the rate of `clicks` / the rate `due`), and the clicks that it is worth.

    The likelihood is expanded about the posterior mean under a prior of this `variance`.
    """
    shape = 1 / variance
    fitted = due * (clicks + shape) / (due + shape)
    # Far below the clicks, the expansion would promise more than any rate could give.
    fitted = np.maximum(fitted, clicks - 2 * np.sqrt(clicks))
    return np.log(fitted / due) + clicks / fitted - 1, fitted


def left_out(clicks: Floats, fitted: Floats, precision: Floats) -> Floats:
    """What to add to a reading's squared error to make it −2 × the counts' log likelihood."""
    excess = clicks / fitted - 1
    deviance = 2 * clicks * np.log1p(np.maximum(excess, FAINT - 1)) - fitted * excess * (2 + excess)
    return deviance + np.log(fitted / precision)
