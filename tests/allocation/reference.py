"""Independent answers for Thompson shares, from SciPy's distributions and from plain draws."""

import numpy as np
from scipy import special, stats

from estimator.model.distributions import Beta, Gamma, Normal, StudentT


def _frozen(distribution, bid):
    match distribution:
        case Gamma(shape, rate):  # in logarithms, where a shape of 0.01 does not underflow
            return stats.loggamma(shape, loc=np.log(bid / rate))
        case Beta(a, b):
            return stats.beta(a, b, scale=bid)
        case Normal(centre, scale):
            return stats.norm(centre * bid, scale * bid)
        case StudentT(dof, centre, scale):
            return stats.t(dof, centre * bid, scale * bid)


def integrated(distribution, bid=1.0, nodes=3000):
    """One slot's P(best): ∫ Π F_others dF_arm, by the midpoint rule on the arms' own quantiles."""
    frozen = _frozen(distribution, bid)
    arms = len(distribution.mean())
    levels = special.ndtr(np.linspace(-5.5, 5.5, max(2 * nodes // arms, 23)))
    points = frozen.ppf(levels[:, None])
    below = frozen.cdf(np.unique(points[points >= points[0].max()])[:, None])
    middle = np.maximum((below[1:] + below[:-1]) / 2, 1e-300)
    return (np.diff(below, axis=0) * middle.prod(axis=1, keepdims=True) / middle).sum(axis=0)


def drawn(distribution, bid=1.0, positions=1, draws=200_000):
    """One slot's [positions, arms] frequencies."""
    arms = len(distribution.mean())
    values = _frozen(distribution, bid).rvs((draws, arms), random_state=np.random.default_rng(0))
    ranking = np.argsort(-values, axis=1)[:, :positions]
    return np.array([np.bincount(column, minlength=arms) for column in ranking.T]) / draws


def distance(shares, others):
    """Total variation: the part of the traffic that would have to move."""
    return np.abs(shares - others).sum(axis=-1) / 2


def error_of_draws(truth, draws=10_000):
    """The mean distance of that many independent draws from the truth."""
    p = np.clip(truth, 0, 1)
    below = np.floor(draws * p) + 1  # de Moivre's formula for a binomial's mean deviation
    return (below * (1 - p) * stats.binom.pmf(below, draws, p)).sum(axis=-1) / draws


def log_uniform(rng, low, high, size):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def contenders(rng, family, arms, shapes=(1, 1e4)):
    """Posteriors whose means differ by about their own spreads, so that many of them can win."""
    shape = log_uniform(rng, *shapes, arms)
    ahead = rng.normal(size=arms) / np.sqrt(shape + 2)
    mean = 0.02 * np.exp(ahead)
    return {
        "gamma": Gamma(shape, shape / mean),
        "beta": Beta(shape, shape / mean - shape),
        "normal": Normal(ahead - 3, (shape + 2) ** -0.5),
        "student": StudentT(1.5 + shape, ahead - 3, (shape + 2) ** -0.5),
    }[family]


FAMILIES = ("gamma", "beta", "normal", "student")
