"""Beliefs about a rate, times something that is itself in doubt."""

from dataclasses import replace

from estimator.arrays import Floats
from estimator.model.distributions import Distribution, Gamma
from estimator.model.interface import Beliefs


def scaled(beliefs: Beliefs, by: Floats, doubt: Floats, common: Floats | float = 0.0) -> Beliefs:
    """Doubts are variances of the log of `by`. The `common` one cannot reorder a slot's arms."""

    def product(rate: Distribution, variance: Floats) -> Gamma:
        assert isinstance(rate, Gamma)
        shape = 1 / (1 / rate.shape + variance)
        return Gamma(shape, shape / (rate.mean() * by))

    sampled = posterior = product(beliefs.posterior, doubt)
    if "optimism" in (columns := beliefs.columns):
        sampled = posterior.raised(columns["optimism"]).sharpened(columns["sharpening"])
    coming = product(beliefs.coming, doubt + common)
    return replace(beliefs, posterior=posterior, coming=coming, sampled=sampled)
