import subprocess
import sys

import numpy as np
import pytest
from scipy import special

from estimator.allocation import allocate, blocks, prob_best
from estimator.model.distributions import Beta, Gamma, Normal, StudentT
from tests.allocation.reference import (
    FAMILIES,
    contenders,
    distance,
    drawn,
    error_of_draws,
    integrated,
    log_uniform,
)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:estimator")


def best(distribution, bid=None):
    return prob_best(distribution, np.zeros(len(distribution.mean()), int), bid)


def assert_beats_draws(shares, truth):
    assert distance(shares, truth) <= error_of_draws(truth) + 2e-5


@pytest.mark.parametrize("arms", [2, 5, 20, 150, 500])
@pytest.mark.parametrize("shapes", [(0.01, 0.1), (0.1, 3), (3, 300), (1e6, 1e8), (0.01, 1e8)])
def test_gamma_is_closer_to_the_integral_than_10000_draws(arms, shapes):
    rng = np.random.default_rng(arms)
    for _ in range(6 if arms <= 20 else 1):
        posterior = contenders(rng, "gamma", arms, shapes)
        assert_beats_draws(best(posterior), integrated(posterior))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("arms", [2, 5, 20, 100])
@pytest.mark.parametrize("shapes", [(0.1, 5), (1, 1e4)])
@pytest.mark.parametrize("bids", [False, True])
def test_every_family_is_too(family, arms, shapes, bids):
    rng = np.random.default_rng(arms)
    posterior = contenders(rng, family, arms, shapes)
    bid = rng.uniform(0.9, 1.1, arms) if bids else np.ones(arms)
    assert_beats_draws(best(posterior, bid), integrated(posterior, bid))


@pytest.mark.parametrize("bids", [False, True])
def test_betas_over_the_whole_unit_interval(bids):
    rng = np.random.default_rng(1)
    for _ in range(25):
        rate, views = rng.uniform(0.2, 0.98), log_uniform(rng, 0.1, 300, 4)
        clicks = views * np.clip(rate + rng.normal(0, 0.03, 4), 0, 1)
        posterior = Beta(0.5 + clicks, 0.5 + views - clicks)
        bid = rng.uniform(0.8, 1.2, 4) if bids else np.ones(4)
        assert_beats_draws(best(posterior, bid), integrated(posterior, bid))


def test_two_gammas_match_the_closed_form():
    rng = np.random.default_rng(0)
    pairs = contenders(rng, "gamma", 4000, (0.01, 1e8))
    (a, b), (r, s) = pairs.shape.reshape(-1, 2).T, pairs.rate.reshape(-1, 2).T
    truth = special.betaincc(a, b, r / (r + s))
    first = prob_best(pairs, np.arange(2000).repeat(2))[::2]
    assert (abs(first - truth) <= error_of_draws(np.column_stack([truth, 1 - truth]))).all()


def test_rewards_near_a_billion_keep_their_precision():
    steps, scale = np.array([0, 1, 2]) / 1024, np.full(3, 1e-3)
    assert np.array_equal(best(Normal(1e9 + steps, scale)), best(Normal(steps, scale)))
    far = StudentT(np.full(3, 5.0), steps - 1e9, scale)
    assert_beats_draws(best(far), integrated(StudentT(far.dof, steps, scale)))


def test_thousands_of_arms():
    posterior = contenders(np.random.default_rng(0), "gamma", 3000, (5, 50))
    truth = drawn(posterior, draws=3000)[0]
    groups = np.argsort(best(posterior)).reshape(10, -1)
    assert best(posterior)[groups].sum(axis=1) == pytest.approx(truth[groups].sum(axis=1), abs=0.03)


def test_zero_bids_and_zero_spreads():
    gamma = Gamma(np.array([50.0, 5, 6]), np.full(3, 100.0))
    assert best(gamma, np.array([0.0, 1, 1]))[0] < 1e-12
    assert best(gamma, np.zeros(3)) == pytest.approx(best(gamma), abs=1e-6)
    losses = Normal(np.array([-1.0, -5.0]), np.ones(2))
    assert best(losses, np.array([1.0, 0]))[1] == pytest.approx(special.ndtr(1), abs=1e-3)
    assert best(Normal(np.array([1.0, 2, 2]), np.zeros(3))) == pytest.approx([0, 0.5, 0.5])


@pytest.mark.parametrize("positions", [1, 3])
def test_extreme_posteriors_still_give_shares(positions):
    rng = np.random.default_rng(2)
    slot = np.arange(300).repeat(4)
    a, b = log_uniform(rng, 1e-6, 1e14, (2, 1200))
    bid = rng.choice([0, 1e-6, 1, 1, 1e6], 1200)
    centre = rng.normal(size=1200) * b
    for posterior in Gamma(a, b), Beta(a, b), Normal(centre, a), StudentT(b + 0.1, centre, a):
        for bids in None, bid:
            result = allocate(posterior, slot, explore=np.zeros(300), positions=positions, bid=bids)
            assert result.share.min() >= 0
            assert result.share.reshape(-1, 4).sum(axis=1) == pytest.approx(1, abs=1e-12)


def test_a_posterior_that_is_no_number_cannot_pass_for_shares():
    broken, fine = np.array([np.nan, 2.0]), np.ones(2)
    with np.errstate(invalid="ignore"):
        for posterior in Gamma(broken, fine), Gamma(fine, broken), StudentT(broken, fine, fine):
            assert np.isnan(best(posterior)).all()


def ragged(family, slots=60):
    rng = np.random.default_rng(3)
    slot = (3 * np.arange(slots)).repeat(rng.choice([1, 2, 3, 9, 20, 21], slots))
    bid = np.where(slot % 2, rng.uniform(0.9, 1.1, len(slot)), 1)
    return contenders(rng, family, len(slot), (0.05, 1e6)), slot, bid


def by_pair(posterior, slot, bid, positions):
    explore = np.full(slot.max() + 1, 0.02)
    cap = np.full(len(slot), 0.6)
    result = allocate(posterior, slot, explore=explore, positions=positions, bid=bid, max_share=cap)
    table = np.zeros((len(slot), positions))
    table[result.pair, result.position - 1] = result.share
    return table


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("positions", [1, 3])
def test_no_digit_depends_on_other_slots_row_order_or_threads(family, positions, monkeypatch):
    posterior, slot, bid = ragged(family)
    together = by_pair(posterior, slot, bid, positions)
    for code in np.unique(slot):
        own = slot == code
        alone = by_pair(posterior.take(own), slot[own], bid[own], positions)
        assert np.array_equal(alone, together[own])
    order = np.lexsort((np.random.default_rng(0).random(len(slot)), slot))
    shuffled = by_pair(posterior.take(order), slot, bid[order], positions)
    assert np.array_equal(shuffled, together[order])
    monkeypatch.setattr(blocks, "BLOCK_PAIRS", 100)
    for threads in 1, 4:
        monkeypatch.setattr(blocks, "MOST_THREADS", threads)
        assert np.array_equal(by_pair(posterior, slot, bid, positions), together)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("positions", [1, 3])
def test_equal_posteriors_get_exactly_equal_shares(family, positions):
    rng = np.random.default_rng(4)
    kind = rng.integers(0, 4, 37)
    posterior = contenders(rng, family, 4).take(kind)
    shares = by_pair(posterior, np.zeros(37, int), np.ones(37), positions)
    assert all((shares[kind == k] == shares[kind == k][0]).all() for k in range(4))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("arms", "positions"), [(3, 3), (8, 2), (20, 5)])
@pytest.mark.parametrize("shapes", [(3, 300), (0.1, 1e6)])
def test_positions_match_ranked_draws(family, arms, positions, shapes):
    posterior = contenders(np.random.default_rng(arms), family, arms, shapes)
    result = allocate(posterior, np.zeros(arms, int), explore=np.zeros(1), positions=positions)
    truth = drawn(posterior, positions=positions)
    assert (distance(result.share.reshape(positions, arms), truth) <= error_of_draws(truth)).all()


def test_long_slates_match_ranked_draws_in_any_number_of_steps(monkeypatch):
    posterior = contenders(np.random.default_rng(0), "gamma", 120, (3, 300))
    slot, options = np.arange(3).repeat(40), {"explore": np.zeros(3), "positions": 30}
    truth = drawn(posterior.take(slice(80, 120)), positions=30)
    for size in 1 << 22, 1 << 16:
        monkeypatch.setattr("estimator.allocation.thompson.WORK_SIZE", size)
        shares = allocate(posterior, slot, **options).share.reshape(3, 30, 40)[-1]
        assert (distance(shares, truth) <= error_of_draws(truth)).all()
        alone = allocate(posterior.take(slice(80, 120)), slot[:40], **options)
        assert np.array_equal(alone.share, shares.ravel())


def test_no_pairs_and_lone_arms():
    nothing = Gamma(np.empty(0), np.empty(0))
    assert len(prob_best(nothing, np.empty(0, int))) == 0
    assert (
        len(allocate(nothing, np.empty(0, int), explore=np.empty(0), positions=2).slates.pair) == 0
    )
    assert prob_best(Gamma(np.ones(2), np.ones(2)), np.array([0, 5])).tolist() == [1, 1]


def test_gamma_shares_and_intervals_load_no_heavy_library():
    script = (
        "import sys, numpy as np; from estimator.allocation import prob_best;"
        "from estimator.model.distributions import Gamma;"
        "prob_best(Gamma(np.ones(3), np.ones(3)), np.zeros(3, int));"
        "Gamma(np.ones(3), np.ones(3)).interval();"
        "assert not {'scipy', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
