"""Each family against brute-force Bayes on a grid, and its learned prior."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from estimator.allocation import prob_best
from estimator.model.families import FAMILIES, variance_given_mean

RATE_FAMILIES = ["gamma_poisson", "beta_binomial"]
NORMAL_FAMILIES = ["normal", "normal_unknown_variance"]
REWARDS = np.array([-1.3, 0.4, -2.2, 0.9, -0.7, -3.1, 0.2, -1.8])
# Discounting raises each view's likelihood to the power of its weight.
WEIGHTS = 0.9 ** np.arange(len(REWARDS))


def evidence(alpha, gamma, spread=0.0, slot=0):
    alpha, gamma, spread, slot = np.broadcast_arrays(np.atleast_1d(alpha), gamma, spread, slot)
    sums = {"alpha": alpha * 1.0, "gamma": gamma * 1.0, "spread": spread * 1.0}
    return SimpleNamespace(slot=slot.astype(np.int64), sums=sums)


def beliefs(family, data, prior):
    family = FAMILIES[family]
    return family.posterior(data.sums, prior or family.learn_prior(data.slot, data.sums))


def discounted(rewards):
    mean = np.average(rewards, weights=WEIGHTS)
    return evidence(WEIGHTS @ rewards, WEIGHTS.sum(), WEIGHTS @ (rewards - mean) ** 2)


def sampled(arms):
    spread = [((rewards - rewards.mean()) ** 2).sum() for rewards in arms]
    return evidence([rewards.sum() for rewards in arms], [len(rewards) for rewards in arms], spread)


def log_likelihood(log_density, rewards):
    return sum(
        weight * log_density(reward) for weight, reward in zip(WEIGHTS, rewards, strict=True)
    )


def grid_quantiles(grid, mass):
    mass = mass / mass.sum()
    return np.interp([0.025, 0.975], np.cumsum(mass) - mass / 2, grid)


def assert_matches(distribution, grid, mass):
    assert distribution.mean()[0] == pytest.approx(np.average(grid, weights=mass), rel=1e-3)
    assert np.ravel(distribution.interval()) == pytest.approx(grid_quantiles(grid, mass), rel=2e-3)


def inverse_chi_squared(dof, scale):
    return stats.invgamma(dof / 2, scale=dof * scale / 2)


def test_gamma_poisson_matches_the_grid():
    clicks, grid = np.array([0, 2, 0, 1, 0, 0, 3, 1]), np.linspace(1e-6, 6, 20_000)
    likelihood = log_likelihood(lambda count: stats.poisson.logpmf(count, grid), clicks)
    posterior, _ = beliefs("gamma_poisson", discounted(clicks), {"alpha": 2, "gamma": 5})
    assert_matches(posterior, grid, stats.gamma.pdf(grid, 2, scale=1 / 5) * np.exp(likelihood))


def test_beta_binomial_matches_the_grid():
    clicks, grid = np.array([0, 1, 0, 1, 0, 0, 1, 0]), np.linspace(1e-6, 1 - 1e-6, 20_000)
    likelihood = log_likelihood(lambda click: stats.bernoulli.logpmf(click, grid), clicks)
    posterior, _ = beliefs("beta_binomial", discounted(clicks), {"alpha": 2, "beta": 5})
    assert_matches(posterior, grid, stats.beta.pdf(grid, 2, 5) * np.exp(likelihood))


def test_beta_binomial_counts_no_misses_where_clicks_outnumber_views():
    posterior, _ = beliefs("beta_binomial", evidence(7, 5), {"alpha": 2, "beta": 3})
    assert (posterior.a[0], posterior.b[0]) == (9, 3)


def test_normal_matches_the_grid():
    grid = np.linspace(-8, 8, 20_000)
    likelihood = log_likelihood(lambda reward: stats.norm.logpdf(reward, grid, 1.5), REWARDS)
    prior = {"mean": 1, "variance": 4, "noise_variance": 1.5**2}
    posterior, _ = beliefs("normal", discounted(REWARDS), prior)
    assert_matches(posterior, grid, stats.norm.pdf(grid, 1, 2) * np.exp(likelihood))


def test_unknown_variance_matches_the_grid_for_mean_and_variance():
    means, variances = np.linspace(-9, 8, 900), np.geomspace(0.1, 300, 700)
    mean, variance = np.meshgrid(means, variances)
    mass = (
        inverse_chi_squared(3, 2).pdf(variance)
        * stats.norm.pdf(mean, 1, np.sqrt(variance / 0.5))
        * np.exp(log_likelihood(lambda x: stats.norm.logpdf(x, mean, np.sqrt(variance)), REWARDS))
        * variance  # the width of a cell on the geometric grid
    )
    prior = {"mean": 1, "strength": 0.5, "dof": 3, "variance": 2}
    posterior, columns = beliefs("normal_unknown_variance", discounted(REWARDS), prior)
    assert_matches(posterior, means, mass.sum(axis=0))
    shown = inverse_chi_squared(columns["variance_dof"][0], columns["noise_variance"][0])
    assert shown.interval(0.95) == pytest.approx(grid_quantiles(variances, mass.sum(1)), rel=2e-3)


def test_variance_given_the_mean_matches_the_grid():
    grid = np.geomspace(0.1, 500, 20_000)
    likelihood = log_likelihood(lambda x: stats.norm.logpdf(x, 0.5, np.sqrt(grid)), REWARDS)
    mass = inverse_chi_squared(3, 2).pdf(grid) * np.exp(likelihood) * grid
    dof, scale = variance_given_mean(
        discounted(REWARDS).sums, {"mean": 0.5, "dof": 3, "variance": 2}
    )
    interval = inverse_chi_squared(dof[0], scale[0]).interval(0.95)
    assert interval == pytest.approx(grid_quantiles(grid, mass), rel=1e-3)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    "sums",
    [
        (np.zeros(3), 0, 0),
        (np.zeros(3), 1e6, 0),
        (np.full(3, 50), 50, 0),
        (np.full(3, 9), 4, 1),
        (np.full(3, 2), 0, 0),
        (np.full(3, 1e-320), 1e-318, 1e-320),
    ],
    ids=["no data", "no clicks", "all clicks", "excess clicks", "no views", "long idle"],
)
def test_equal_arms_get_one_proper_posterior(family, sums):
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        posterior, _ = beliefs(family, evidence(*sums), None)
    low, high = posterior.interval()
    assert np.isfinite([low, high]).all()
    assert (low < high).all()
    assert np.ptp(posterior.mean()) == 0


@pytest.mark.parametrize("family", FAMILIES)
def test_no_pairs_give_an_empty_posterior(family):
    posterior, _ = beliefs(family, evidence(np.zeros(0), 0), None)
    assert len(posterior.mean()) == 0


@pytest.mark.parametrize("family", FAMILIES)
def test_a_new_arm_starts_at_its_own_slots_level_and_gets_a_fair_trial(family):
    clicks = np.array([300, 400, 500, 0, 3000, 4000, 5000, 0])
    views = np.where(clicks > 0, 100_000, 0)
    data = evidence(clicks, views, clicks * (1 - clicks / 100_000), np.repeat([0, 1], 4))
    posterior, _ = beliefs(family, data, None)
    assert posterior.mean()[[3, 7]] == pytest.approx([0.004, 0.04], rel=0.1)
    chance = prob_best(posterior, data.slot)[[3, 7]]
    assert ((chance > 0.02) & (chance < 0.45)).all()


@pytest.mark.parametrize("family", FAMILIES)
def test_an_arm_with_no_clicks_in_ten_thousand_views_has_no_chance(family):
    data = evidence([0, 200], 10_000, [0, 196])
    assert prob_best(beliefs(family, data, None)[0], data.slot)[0] < 1e-4


@pytest.mark.parametrize("family", RATE_FAMILIES)
def test_the_rate_prior_recovers_how_arms_differ_from_skewed_traffic(family):
    rng = np.random.default_rng(0)
    ctr = rng.gamma(8, 0.01 / 8, 4000)
    views = np.round(5000 * (ctr / 0.01) ** 3) + 2000
    data = evidence(rng.poisson(ctr * views), views, slot=np.arange(4000) // 20)
    prior = FAMILIES[family].learn_prior(data.slot, data.sums)
    assert np.mean(prior["alpha"]) == pytest.approx(8, rel=0.15)


@pytest.mark.parametrize("family", NORMAL_FAMILIES)
@pytest.mark.parametrize(("shift", "unit"), [(1e9, 1), (-50, 1), (0, 1e-6), (0, 1e6)])
def test_the_learned_posterior_follows_the_rewards_origin_and_unit(family, shift, unit):
    rng = np.random.default_rng(1)
    arms = [rng.normal(mean, 1, count) for mean, count in [(0, 400), (0.3, 900), (-0.4, 30)]]
    plain, _ = beliefs(family, sampled(arms), None)
    moved, _ = beliefs(family, sampled([arm * unit + shift for arm in arms]), None)
    assert (moved.centre - shift) / unit == pytest.approx(plain.centre, abs=1e-5)
    assert moved.scale / unit == pytest.approx(plain.scale, rel=1e-5)
    assert plain.scale[1] == pytest.approx(1 / 30, rel=0.1)


def test_each_arm_learns_its_own_variance():
    rng = np.random.default_rng(2)
    data = sampled([rng.normal(0, 1, 5000), rng.normal(0, 5, 5000)])
    _, columns = beliefs("normal_unknown_variance", data, None)
    assert columns["noise_variance"] == pytest.approx([1, 25], rel=0.06)


def test_an_arm_with_no_sale_yet_is_not_written_off():
    rng = np.random.default_rng(3)
    arms = [20.0 * (rng.random(5000) < rate) for rate in (0.006, 0.01, 0.014)]
    data = sampled([*arms, np.zeros(100)])
    posterior, _ = beliefs("normal_unknown_variance", data, None)
    assert prob_best(posterior, data.slot)[3] > 0.02
