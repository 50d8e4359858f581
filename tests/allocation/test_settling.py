"""The expected loss from settling on the leader, against SciPy."""

import numpy as np
import pytest
from scipy import stats

from estimator.allocation import prob_best
from estimator.allocation.settling import expected_losses
from estimator.model.distributions import Beta, Gamma, Normal, StudentT

SLOTS = 25


def posteriors(family, rng, size):
    """Rates near 2%, each known from 0.3 to 100,000 clicks."""
    clicks = np.exp(rng.uniform(np.log(0.3), np.log(1e5), size))
    mean = 0.02 * np.exp(rng.normal(size=size) / np.sqrt(clicks + 3) + 0.02 * rng.normal(size=size))
    scale, dof = mean / np.sqrt(clicks), 4 + clicks
    return {
        "gamma": (Gamma(clicks, clicks / mean), stats.gamma(clicks, scale=mean / clicks)),
        "beta": (Beta(clicks, clicks / mean - clicks), stats.beta(clicks, clicks / mean - clicks)),
        "normal": (Normal(mean - 1, scale), stats.norm(mean - 1, scale)),
        "student": (StudentT(dof, mean, scale), stats.t(dof, mean, scale)),
    }[family]


@pytest.mark.parametrize("arms", [2, 6, 30])
@pytest.mark.parametrize("family", ["gamma", "beta", "normal", "student"])
def test_it_is_the_expected_shortfall_from_the_best_arm(family, arms):
    rng, slot = np.random.default_rng(arms), np.arange(SLOTS).repeat(arms)
    ours, theirs = posteriors(family, rng, len(slot))
    bid = rng.uniform(2, 2.01, len(slot))
    best = prob_best(ours, slot, bid)
    found = expected_losses(ours, slot, bid, best, ours.mean()).reshape(SLOTS, arms)

    levels = stats.norm.cdf(np.linspace(-6, 6, 600 // arms))[:, None]
    points = (theirs.ppf(levels) * bid).reshape(-1, SLOTS, arms).transpose(0, 2, 1)
    points = np.sort(points.reshape(-1, SLOTS), axis=0)
    below = theirs.cdf(points.repeat(arms, axis=1) / bid).reshape(-1, SLOTS, arms)
    leads = np.arange(arms) == best.reshape(SLOTS, arms).argmax(axis=1)[:, None]
    height = below[:, leads] * (1 - np.where(leads, 1, below).prod(axis=2))
    assert np.isnan(found[~leads]).all()
    assert found[leads] == pytest.approx(np.trapezoid(height, points, axis=0), rel=0.05, abs=2e-7)


def test_two_normal_arms_have_a_closed_form_and_a_lone_arm_loses_nothing():
    posterior = Normal(np.array([1e9, 1e9 + 10, 5.0]), np.array([3.0, 4, 1]))
    slot = np.array([0, 0, 1])
    found = expected_losses(posterior, slot, None, prob_best(posterior, slot), posterior.mean())
    assert found[1:] == pytest.approx([5 * stats.norm.pdf(2) - 10 * stats.norm.sf(2), 0], rel=0.01)
