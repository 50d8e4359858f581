"""The conjugate families: each turns discounted sums into a posterior of the reward per view.

The sums are `gamma` (views), `alpha` (clicks, or rewards) and, for the normal families, `spread`
(the squared distances of rewards from `alpha / gamma`).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from estimator.arrays import Floats, Ints
from estimator.model import families_priors as priors
from estimator.model.distributions import Beta, Distribution, Gamma, Normal, StudentT
from estimator.model.families_priors import Prior, Sums
from estimator.settings.model import FamilyName

# The posterior of the mean, and any further columns of the `posterior` table.
Posterior = tuple[Distribution, dict[str, Floats]]


@dataclass(frozen=True)
class Family:
    posterior: Callable[[Sums, Prior], Posterior]
    learn_prior: Callable[[Ints, Sums], Prior]


def _gamma_poisson(sums: Sums, prior: Prior) -> Posterior:
    return Gamma(prior["alpha"] + sums["alpha"], prior["gamma"] + sums["gamma"]), {}


def _beta_binomial(sums: Sums, prior: Prior) -> Posterior:
    misses = np.maximum(sums["gamma"] - sums["alpha"], 0)
    return Beta(prior["alpha"] + sums["alpha"], prior["beta"] + misses), {}


def _normal(sums: Sums, prior: Prior) -> Posterior:
    noise = np.zeros_like(sums["gamma"]) + prior["noise_variance"]
    strength = noise / prior["variance"] + sums["gamma"]
    centre = prior["mean"] + (sums["alpha"] - sums["gamma"] * prior["mean"]) / strength
    return Normal(centre, np.sqrt(noise / strength)), {"noise_variance": noise}


def _normal_unknown_variance(sums: Sums, prior: Prior) -> Posterior:
    views = sums["gamma"]
    strength = prior["strength"] + views
    surprise = priors.mean_reward(sums, prior["mean"]) - prior["mean"]
    squares = np.maximum(sums["spread"], 0) + surprise**2 * views * prior["strength"] / strength
    dof, noise = _update_variance(prior, views, squares)
    mean = StudentT(dof, prior["mean"] + surprise * views / strength, np.sqrt(noise / strength))
    return mean, {"noise_variance": noise, "variance_dof": dof}


def variance_given_mean(sums: Sums, prior: Prior) -> tuple[Floats, Floats]:
    """Learn only the variance, where the prior's `mean` is known to be true.

    Returns the degrees of freedom and the scale of a scaled inverse chi-squared posterior.
    """
    views = sums["gamma"]
    surprise = priors.mean_reward(sums, prior["mean"]) - prior["mean"]
    return _update_variance(prior, views, sums["spread"] + views * surprise**2)


def _update_variance(prior: Prior, views: Floats, squares: Floats) -> tuple[Floats, Floats]:
    dof = prior["dof"] + views
    return dof, (prior["dof"] * prior["variance"] + squares) / dof


FAMILIES: dict[FamilyName, Family] = {
    "gamma_poisson": Family(_gamma_poisson, priors.gamma_prior),
    "beta_binomial": Family(_beta_binomial, priors.beta_prior),
    "normal": Family(_normal, priors.normal_prior),
    "normal_unknown_variance": Family(_normal_unknown_variance, priors.unknown_variance_prior),
}
