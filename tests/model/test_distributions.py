import numpy as np
import pytest
from scipy import stats

from estimator.model.distributions import Beta, Gamma, Normal, StudentT
from tests.allocation.reference import log_uniform

rng = np.random.default_rng(0)
SHAPE, OTHER = log_uniform(rng, 0.006, 1e8, (2, 20_000))
CASES = {
    "gamma": (Gamma(SHAPE, OTHER), lambda d: stats.gamma(d.shape, scale=1 / d.rate)),
    "beta": (Beta(SHAPE + 0.05, OTHER + 0.05), lambda d: stats.beta(d.a, d.b)),
    "rare beta": (Beta(SHAPE + 0.05, 5.5 * (SHAPE + 7)), lambda d: stats.beta(d.a, d.b)),
    "normal": (Normal(-SHAPE, OTHER), lambda d: stats.norm(d.centre, d.scale)),
    "t": (StudentT(SHAPE + 0.2, 0 * OTHER, OTHER), lambda d: stats.t(d.dof, d.centre, d.scale)),
}


@pytest.mark.parametrize("name", CASES)
def test_intervals_agree_with_scipy(name):
    distribution, frozen = CASES[name]
    expected = frozen(distribution).interval(0.95)
    np.testing.assert_allclose(distribution.interval(), expected, rtol=1e-7)


@pytest.mark.parametrize("name", CASES)
def test_sharpening_keeps_the_mean_and_divides_the_variance(name):
    distribution, frozen = CASES[name]
    distribution = distribution.take(SHAPE > 2)
    factor = np.linspace(1, 8, len(distribution.mean()))
    before, after = frozen(distribution), frozen(distribution.sharpened(factor))
    np.testing.assert_allclose(distribution.mean(), before.mean(), rtol=1e-12)
    np.testing.assert_allclose(after.mean(), before.mean(), rtol=1e-12)
    np.testing.assert_allclose(after.var() * factor, before.var(), rtol=1e-9)


@pytest.mark.parametrize("name", CASES)
def test_no_pairs_have_no_intervals(name):
    low, high = CASES[name][0].take(slice(0)).interval()
    assert len(low) == len(high) == 0
