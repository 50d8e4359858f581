import numpy as np
import pytest
from scipy.optimize import linprog

from estimator.allocation import BOUNDS, Trial, allocate, prob_best, reallocate
from estimator.model.distributions import Gamma
from tests.allocation.reference import contenders

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:estimator")
NONE = np.nan


def rates(*clicks):
    return Gamma(np.array(clicks, float), np.full(len(clicks), 10_000.0))


def one_slot(posterior, explore=0.0, **options):
    arrays = {k: np.array(v, float) if isinstance(v, list) else v for k, v in options.items()}
    slot = np.zeros(len(posterior.shape), int)
    return allocate(posterior, slot, explore=np.array([explore]), **arrays)


def table_of(result):
    """One slot's [positions, arms], once it is seen to tile and to be possible as pages."""
    shape = (result.position.max(), -1)
    share, start, end = (
        x.reshape(shape) for x in (result.share, result.share_from, result.share_to)
    )
    assert (start[:, 0] == 0).all()
    assert (end[:, -1] == 1).sum() == len(end) - len(result.unfilled)
    assert np.array_equal(start[:, 1:], end[:, :-1])
    assert share.min() >= 0
    assert end - start == pytest.approx(share, abs=1e-11)
    assert share.sum(axis=0).max() <= 1 + 1e-11
    return share


def least_moved(target, low, high):
    """The least traffic that any allocation within the limits moves; None if there is none."""
    if (low > high).any():
        return None
    positions, arms = target.shape
    same, none = np.eye(target.size), np.zeros((arms, target.size))
    solved = linprog(
        np.repeat([0, 0.5], target.size),
        A_ub=np.block([[same, -same], [-same, -same], [np.tile(np.eye(arms), positions), none]]),
        b_ub=np.concatenate([target.ravel(), -target.ravel(), np.ones(arms)]),
        A_eq=np.pad(np.eye(positions).repeat(arms, axis=1), ((0, 0), (0, target.size))),
        b_eq=np.ones(positions),
        bounds=[*zip(low.ravel(), high.ravel(), strict=True), *[(0, None)] * target.size],
    )
    return solved.fun


@pytest.mark.parametrize("positions", [1, 2, 3])
def test_limits_hold_whenever_they_can_and_are_named_whenever_they_cannot(positions):
    rng = np.random.default_rng(positions)
    possible, excess = 0, []
    for _ in range(300):
        arms = rng.integers(positions, 12)
        explore, step = rng.choice([0, 0.02, 0.3]), rng.choice([0.05, 0.2, 0.5, 1])
        floor = np.where(rng.random(arms) < 0.2, rng.uniform(0, 1.5 / arms, arms), NONE)
        cap = np.where(rng.random(arms) < 0.3, rng.uniform(0, min(4 / arms, 1), arms), NONE)
        cap = np.where(rng.random(arms) < 0.1, floor, cap)
        limits = {"positions": positions, "min_share": floor, "max_share": cap}
        before = table_of(one_slot(contenders(rng, "gamma", arms), explore, **limits))
        posterior = contenders(rng, "gamma", arms).sharpened(rng.choice([1, 30]))
        result = one_slot(posterior, explore, previous=before.T, max_step=step, **limits)
        share = table_of(result)
        target = (1 - explore) * result.thompson.reshape(share.shape) + explore / arms
        low = np.fmax(np.maximum(before - step, explore / arms), floor)
        high = np.fmin(np.minimum(before + step, 1), cap)
        assert (share <= np.fmin(cap, 1) + 1e-9).all()
        if len(result.unfilled):
            assert share.sum() == pytest.approx(np.fmin(positions * cap, 1).sum())
            continue
        least = least_moved(target, low, high)
        assert bool(result.conflicts) == (least is None)
        if least is not None:
            possible += 1
            assert (share >= low - 1e-9).all()
            assert (share <= high + 1e-9).all()
            excess.append(np.abs(share - target).sum() / 2 - least)
    assert 100 < possible < 290
    assert max(excess) < (1e-7 if positions == 1 else 0.05)
    assert np.quantile(excess, 0.9) < 1e-7


def test_without_limits_the_share_is_exactly_the_formula():
    posterior = contenders(np.random.default_rng(0), "gamma", 600)
    slot, explore = np.arange(30).repeat(20), np.linspace(0, 0.3, 30)
    formula = (1 - explore[slot]) * prob_best(posterior, slot) + explore[slot] / 20
    for cap in None, np.full(600, NONE), np.full(600, 0.9999):
        result = allocate(posterior, slot, explore=explore, max_share=cap)
        assert np.array_equal(result.share, formula)
        assert np.array_equal(result.pair, np.arange(600))
        assert not result.bound.any()


def test_six_equal_arms_tile_exactly():
    share = table_of(one_slot(rates(*[100] * 6), 0.02))
    assert len(set(share[0])) == 1


def test_150_arms_still_favour_the_best():
    share = table_of(one_slot(rates(200, *[100] * 149), 0.02))[0]
    assert share[0] > 0.97
    assert share.min() >= 0.02 / 150


def test_bids_rank_by_value():
    assert one_slot(rates(400, 200), bid=[1, 3]).share[1] > 0.999


def test_a_pinned_arm_gets_exactly_its_share():
    pin = [0.1, NONE, NONE]
    for clicks, name in (500, "max_share"), (5, "min_share"):
        result = one_slot(rates(clicks, 100, 110), 0.02, min_share=pin, max_share=pin)
        assert result.share[0] == 0.1
        assert [BOUNDS[bound] for bound in result.bound] == [name, "", ""]


def test_a_capped_leader_hands_its_surplus_to_the_runner_up():
    share = one_slot(rates(100, 900, 500, 200), 0.02, max_share=[NONE, 0.5, NONE, NONE]).share
    assert share[1] == 0.5
    assert share[2] > 0.47


def test_max_step_walks_to_the_thompson_shares():
    share = np.array([0.0, 0.0, 1.0])
    for expected in 0.2, 0.4, 0.6, 0.8, 1, 1:
        share = one_slot(rates(900, 100, 100), previous=share[:, None], max_step=0.2).share
        assert share[0] == pytest.approx(expected)


def test_a_first_publication_has_no_step_to_keep():
    result = one_slot(rates(900, 100), previous=[[NONE], [NONE]], max_step=0.1)
    assert result.share[0] > 0.999


@pytest.mark.parametrize("positions", [1, 2])
def test_retirement_overrides_max_step(positions):
    before = np.array([[0.05, 0.3], [0.05, 0.3], [0.0, 0.3]])[:, :positions]
    result = one_slot(rates(900, 100, 90), 0.02, positions=positions, previous=before, max_step=0.1)
    assert table_of(result)[0].min() >= 0.1
    assert not result.conflicts


def test_a_small_retirement_leaves_max_step_in_force():
    result = one_slot(rates(900, 100), previous=[[0.45], [0.5]], max_step=0.1)
    assert result.share == pytest.approx([0.55, 0.45])


@pytest.mark.parametrize(
    ("options", "shares", "words"),
    [
        ({"min_share": [0.9, 0.6, NONE]}, [0.6, 0.4, 0], "min_share values add up to 1.5"),
        (
            {"min_share": [0.5, 0, 0], "max_share": [0.2, 1, 1]},
            [0.2, 0.8, 0],
            "above its max_share",
        ),
        (
            {"max_share": [1, 1, 0.05], "explore": 0.3},
            [0.85, 0.1, 0.05],
            "explore cannot hold together with max_share",
        ),
        (
            {"min_share": [0, 0, 0.5], "previous": [[1], [0], [0]], "max_step": 0.1},
            [0.5, 0, 0.5],
            "max_step cannot hold together with min_share",
        ),
    ],
)
def test_a_conflict_is_named_and_settled(options, shares, words):
    result = one_slot(rates(900, 500, 100), **options)
    assert table_of(result)[0] == pytest.approx(shares, abs=0.005)
    assert words in result.conflicts[0][1]


@pytest.mark.parametrize(
    ("positions", "caps", "shares"),
    [
        (1, [0.05, 0.1], [[0.05, 0.1]]),
        (2, [0.05, 0.1], [[0.05, 0.1], [0.05, 0.1]]),
        (2, [NONE, 0.1], [[0.9, 0.1], [0.1, 0.1]]),
        (3, [0, 0, 0], [[0, 0, 0]] * 3),
    ],
)
def test_traffic_that_no_arm_may_take_is_unfilled(positions, caps, shares):
    result = one_slot(rates(*[900, 500, 100][: len(caps)]), positions=positions, max_share=caps)
    assert table_of(result) == pytest.approx(np.array(shares), abs=1e-9)
    assert not result.conflicts
    if slates := result.slates:
        shown, real = np.zeros((positions, len(caps))), slates.pair >= 0
        weight = slates.share_to - slates.share_from
        np.add.at(shown, (slates.position[real] - 1, slates.pair[real]), weight[real])
        assert shown == pytest.approx(np.array(shares), abs=1e-9)
        assert weight.sum() == pytest.approx(positions)


def test_a_floor_that_would_repeat_an_arm_is_named():
    result = one_slot(rates(100, 500, 900, 700), positions=3, min_share=[0.5, NONE, NONE, NONE])
    assert table_of(result)[:, 0] == pytest.approx(1 / 3)
    assert "all 3 positions" in result.conflicts[0][1]


def test_a_conflict_leaves_other_slots_alone():
    posterior, slot = rates(100, 110, 100, 110), np.array([2, 2, 7, 7])
    floors = np.array([NONE, NONE, 0.7, 0.7])
    result = allocate(posterior, slot, explore=np.zeros(8), min_share=floors)
    assert [code for code, _ in result.conflicts] == [7]
    assert np.array_equal(result.share[:2], prob_best(posterior, slot)[:2])


def test_reallocate_scales_the_survivors():
    shares, slot = np.array([[0.1], [0.3], [0.0], [0.0], [0.25], [0.75]]), np.arange(3).repeat(2)
    assert reallocate(shares, slot).share == pytest.approx([0.25, 0.75, 0.5, 0.5, 0.25, 0.75])
    capped = reallocate(shares, slot, max_share=np.array([1, 0.6, 1, 1, 1, 1]))
    assert capped.share[:2] == pytest.approx([0.4, 0.6])


def test_reallocate_keeps_a_whole_allocation_and_mends_a_partial_one():
    rng = np.random.default_rng(0)
    for _ in range(40):
        before = table_of(one_slot(contenders(rng, "gamma", 6).sharpened(9), 0.02, positions=3))
        assert np.array_equal(table_of(reallocate(before.T, np.zeros(6, int))), before)
        kept = rng.integers(1, 6)
        after = table_of(reallocate(before.T[:kept], np.zeros(kept, int)))
        assert after.shape == (min(kept, 3), kept)


def test_an_arm_on_trial_gets_its_cap_or_its_chance_of_being_best():
    posterior = rates(12, *[10] * 19)
    narrow, caps = posterior.sharpened(np.full(20, 100.0)), np.full(20, 0.2)
    assert one_slot(narrow).share[0] > 0.99
    result = one_slot(narrow, trial=Trial(caps, posterior))
    assert result.share == pytest.approx([0.2, *[0.8 / 19] * 19])
    assert (BOUNDS[result.bound[0]], result.conflicts) == ("trial", [])
    bid = np.array([1.5, *[1] * 19])
    chance = prob_best(posterior, np.zeros(20, int), bid)[0]
    assert 0.3 < chance < 0.9
    assert one_slot(narrow, bid=bid, trial=Trial(caps, posterior)).share[0] == pytest.approx(chance)
