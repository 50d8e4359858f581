"""Position factors and fatigue, recovered from logs that a bandit skewed."""

import numpy as np
import pytest

from estimator.limits import MAX_REPEAT
from estimator.model import exposure
from estimator.model.exposure import learn_exposure, weights_of
from estimator.model.parameters import Parameters

FACTORS = np.array([1.0, 0.6, 0.35])


def thompson_log(seed, *, rate=0.0, drift=0.0, draws=20, slots=10, arms=8, periods=60):
    """Cells from Thompson sampling: good arms sit on top, and the most shown are most repeated."""
    rng = np.random.default_rng(seed)
    ctr = 0.02 * rng.lognormal(0, 0.5, slots * arms)
    sums = np.zeros((2, slots * arms))
    rows = []
    for period in range(periods):
        ctr = ctr * rng.lognormal(0, drift, len(ctr))
        sample = rng.gamma(1 + sums[0], 1 / (50 + sums[1]), (draws, len(ctr)))
        ranked = np.argsort(-sample.reshape(draws, slots, arms))[..., :3]
        pair = np.repeat(ranked + arms * np.arange(slots)[:, None], 100 // draws, axis=0).ravel()
        position = np.resize([1, 2, 3], len(pair))
        repeat = rng.geometric(1 / (1 + np.bincount(pair)[pair] / 25)) - 1
        views = np.full(len(pair), 10.0)
        weight = FACTORS[position - 1] * np.exp(-rate * repeat)
        clicks = rng.poisson(views * ctr[pair] * weight).astype(float)
        sums = 0.9 * sums + [np.bincount(pair, x, len(ctr)) for x in (clicks, views * weight)]
        rows.append((np.full(len(pair), period), pair, position, repeat, views, clicks))
    return [np.concatenate(column) for column in zip(*rows, strict=True)]


def exact_cells(position, repeat, ctr, views=1e6):
    """One arm in one period, with exactly its expected clicks."""
    position, repeat, ctr, views = np.broadcast_arrays(position, repeat, ctr, views)
    zeros = np.zeros(len(ctr), dtype=np.int64)
    return zeros, zeros, position, repeat, views, views * ctr


@pytest.mark.parametrize(("seed", "rate", "drift"), [(0, 0.15, 0), (1, 0.05, 0), (2, 0.15, 0.1)])
def test_both_effects_are_recovered_where_raw_ctrs_mislead(seed, rate, drift):
    log = _, _, position, _, views, clicks = thompson_log(seed, rate=rate, drift=drift)
    learned = learn_exposure(*log)
    assert learned.position_factors[1:] == pytest.approx(FACTORS, rel=0.1)
    assert learned.fatigue_rate == pytest.approx(rate, rel=0.1)
    raw = np.bincount(position, clicks)[1:] / np.bincount(position, views)[1:]
    assert raw[2] / raw[0] < 0.9 * FACTORS[2]


def test_factors_are_recovered_where_an_arm_keeps_its_position_all_period():
    period, pair, position, _, views, clicks = thompson_log(3, draws=1)
    learned = learn_exposure(period, pair, position, None, views, clicks)
    assert learned.position_factors[1:] == pytest.approx(FACTORS, rel=0.1)
    assert learned.fatigue_rate == 0


def test_the_most_clicked_pairs_are_enough(monkeypatch):
    monkeypatch.setattr(exposure, "_MOST_CELLS", 180_000)
    learned = learn_exposure(*thompson_log(4, rate=0.15, slots=20))
    assert learned.position_factors[1:] == pytest.approx(FACTORS, rel=0.1)
    assert learned.fatigue_rate == pytest.approx(0.15, rel=0.1)


def test_fatigue_is_learned_without_positions():
    repeat = np.arange(20)
    period, pair, _, _, views, clicks = exact_cells(1, repeat, 0.01 * np.exp(-0.3 * repeat))
    learned = learn_exposure(period, pair, None, repeat, views, clicks)
    assert learned.fatigue_rate == pytest.approx(0.3, rel=1e-3)
    assert learned.position_factors == pytest.approx([1, 1])


def test_a_ctr_that_rises_with_repeats_is_no_fatigue():
    assert learn_exposure(*exact_cells(1, [0, 1, 2], [0.01, 0.02, 0.03])).fatigue_rate == 0


def test_a_crawlers_clicks_do_not_hide_fatigue():
    cells = exact_cells(1, [0, 1, 40], [0.01, 0.005, 1], [1e6, 1e6, 500])
    assert learn_exposure(*cells).fatigue_rate == pytest.approx(np.log(2), rel=0.01)


@pytest.mark.parametrize("rate", [0.01, 0.5, 3])
def test_repeats_past_the_cap_do_not_bias_the_rate(rate):
    repeat = np.arange(4 * MAX_REPEAT)
    cells = exact_cells(1, np.minimum(repeat, MAX_REPEAT), 0.01 * np.exp(-rate * repeat))
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        assert learn_exposure(*cells).fatigue_rate == pytest.approx(rate, rel=0.03)


def test_unseen_positions_lie_between_their_neighbours_and_unknown_ones_stand_apart():
    cells = exact_cells([0, 1, 3], 0, [0.03, 0.04, 0.01])
    assert learn_exposure(*cells).position_factors == pytest.approx([0.75, 1, 0.5, 0.25], rel=1e-2)


def test_positions_keep_their_ratio_where_the_top_was_never_seen():
    factors = learn_exposure(*exact_cells([2, 3], 0, [0.02, 0.01])).position_factors
    assert factors[1] == 1
    assert factors[3] / factors[2] == pytest.approx(0.5, rel=1e-2)


@pytest.mark.parametrize(("views", "ctr"), [(0.0, 0.0), (1e4, 0.0)])
def test_no_clicks_mean_no_effect(views, ctr):
    learned = learn_exposure(*exact_cells([1, 2], [0, 3], ctr, views))
    assert (learned.position_factors.tolist(), learned.fatigue_rate) == ([1, 1, 1], 0)


def test_one_click_moves_the_factors_little():
    factors = learn_exposure(*exact_cells([1, 2, 3], 0, [0, 0, 0.01], 100.0)).position_factors
    assert (np.abs(np.log(factors)) < np.log(1.6)).all()


def test_arms_that_never_change_position_say_nothing_of_positions():
    pair, views = np.arange(2), np.full(2, 1e6)
    learned = learn_exposure(0 * pair, pair, pair + 1, None, views, views * [0.05, 0.01])
    assert learned.position_factors == pytest.approx([1, 1, 1])


def test_weights_join_both_effects():
    weights = weights_of(
        Parameters(position_factors=(0.8, 1, 0.5), fatigue_rate=np.log(2)),
        np.array([0, 1, 2, 7]),
        np.array([0, 1, 2, 0]),
    )
    assert weights == pytest.approx([0.8, 0.5, 0.125, 0.5])
