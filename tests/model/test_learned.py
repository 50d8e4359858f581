"""The learned model recovers what made its data, and is sensible at the edges."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from estimator.model.factors import Layout
from estimator.model.interface import Counts, Sample
from estimator.model.learning import Learner
from estimator.model.online import OnlineModel
from estimator.settings.model import ModelSettings
from estimator.simulation.bandit import Bandit
from estimator.simulation.loop import play
from estimator.simulation.worlds import WORLDS, Size
from tests.model.feeding import (
    HOUR,
    assert_mean_follows_from_its_columns,
    codes,
    evenly,
    fed,
    outcome,
)

CLICK_FAMILIES = ["gamma_poisson", "beta_binomial"]


def learned_from(log_ctr, shown=True):
    """From scratch, given true log CTRs as [periods, slots, arms]."""
    periods, slots, arms = log_ctr.shape
    views = (np.full(log_ctr.shape, 20_000.0) * shown).reshape(periods, -1)
    clicks = np.random.default_rng(1).poisson(views * 0.01 * np.exp(log_ctr).reshape(periods, -1))
    counts = [
        Counts(at, v, v, c + 0.0, 0 * v)
        for at, (v, c) in enumerate(zip(views, clicks, strict=True))
    ]
    learner = Learner(ModelSettings(), HOUR)
    return learner.model.fit(Sample(Layout(*codes(slots, arms)), counts), learner.first_guess())


@pytest.mark.parametrize(("shared", "own"), [(0.4, 0.15), (0.0, 0.3)])
def test_recovers_how_far_slots_agree(shared, own):
    rng = np.random.default_rng(0)
    quality = rng.normal(0, shared, 40)
    learned = learned_from(np.tile(quality + rng.normal(0, own, (10, 40)), (20, 1, 1)))
    assert learned.variances["arm"] == pytest.approx(quality.var(), rel=0.3, abs=0.01)
    assert learned.variances["pair"] == pytest.approx(own**2, rel=0.25)


def test_recovers_luck_and_swings():
    rng = np.random.default_rng(0)
    steps = rng.normal(0, 0.1, (40, 1, 1))
    luck = rng.normal(0, 0.15, (40, 10, 20))
    learned = learned_from(rng.normal(0, 0.3, (10, 20)) + steps.cumsum(axis=0) + luck)
    assert learned.luck == pytest.approx(0.15**2, rel=0.2)
    assert learned.drifts["level"] == pytest.approx(0.1**2, rel=0.6)
    assert learned.drifts["slot"] < 1e-3


def test_recovers_how_fast_arms_drift_together_and_apart():
    rng = np.random.default_rng(0)
    steps = rng.normal(0, 0.03, (100, 1, 30)) + rng.normal(0, 0.015, (100, 6, 30))
    learned = learned_from(rng.normal(0, 0.3, (6, 30)) + steps.cumsum(axis=0))
    assert learned.drifts["arm"] == pytest.approx(0.03**2, rel=0.3)
    assert learned.drifts["pair"] == pytest.approx(0.015**2, rel=0.3)


@pytest.mark.parametrize(("by_age", "by_time"), [(-0.05, 0), (0, -0.02)], ids=["ageing", "a slump"])
def test_recovers_ageing_and_tells_it_from_a_general_decline(by_age, by_time):
    clock, rng = np.arange(90)[:, None, None], np.random.default_rng(0)
    age = clock - np.arange(-20, 88, 2)
    log_ctr = rng.normal(0, 0.2, age.shape[2]) + by_age * age + by_time * clock
    learned = learned_from(log_ctr, (age >= 0) & (age <= 30))
    expected = by_age * np.array([0, 2, 6, 14, 30])
    assert (learned.ageing[:5] or 0 * expected) == pytest.approx(expected, rel=0.15, abs=0.02)
    assert learned.turnover == pytest.approx(1 / 31, rel=0.15)


def test_a_new_arm_starts_where_fresh_arms_do():
    age = np.arange(61)[:, None] - np.arange(0, 62, 2)
    views = 20_000 * ((age >= 0) & (age <= 24))
    clicks = np.random.default_rng(0).binomial(views, 0.04 * 0.5 ** (np.maximum(age, 0) / 12))
    found = outcome(fed(views[:-1], clicks[:-1]), 1, age.shape[1])
    live = views[-1] > 0
    assert found["mean"][live] == pytest.approx(0.04 * 0.5 ** (age[-1, live] / 12), rel=0.1)
    assert found["age"][live].tolist() == age[-1, live].tolist()


@pytest.mark.parametrize("method", ["learned", "textbook"])
@pytest.mark.parametrize("step", [0.01, 0.04])
def test_the_discount_is_near_that_of_the_exact_filter(method, step):
    rng = np.random.default_rng(0)
    ctr = 0.02 * np.exp(rng.normal(0, step, (200, 20)).cumsum(axis=0))
    exact_half_life = np.log(2) / (step * np.sqrt(1000 * ctr.mean()))
    discount = np.median(outcome(evenly(ctr, 1000, method=method), 1, 20)["discount"])
    assert 0.5 < np.log(0.5) / np.log(discount) / exact_half_life < 2


@pytest.mark.parametrize("name", ["stationary", "daily_cycle"])
@pytest.mark.parametrize("method", ["learned", "textbook"])
def test_arms_that_keep_their_order_get_a_long_half_life(name, method):
    world = WORLDS[name](np.random.default_rng(0), Size(slots=1, periods=110))
    assert np.median(outcome(evenly(world.ctr, 1000, method=method), 1, 20)["discount"]) > 0.5 ** (
        1 / 60
    )


def test_a_leader_forgets_faster_than_a_rare_arm():
    rng = np.random.default_rng(0)
    ctr = 0.02 * np.exp(rng.normal(0, 0.02, (80, 6)).cumsum(axis=0))
    views = np.tile([100_000] * 5 + [100], (80, 1))
    discount = outcome(fed(views, rng.binomial(views, ctr)), 1, 6)["discount"]
    assert discount[:5].max() < 0.6 < 0.95 < discount[5]


def test_prob_best_is_about_lasting_rates():
    """A daily cycle of a quarter, in periods of six hours, and 1.7 million views in all."""
    ctr = np.outer(1 + 0.25 * np.sin(np.pi * np.arange(28) / 2), [0.010, 0.012])
    assert outcome(evenly(ctr, 30_000, period=6 * HOUR), 1, 2)["prob_best"][1] > 0.99


def test_rewards_near_a_billion_get_a_discount_that_suits_their_drift():
    rng, discounts = np.random.default_rng(0), []
    for step in (0.0, 0.2):
        model = OnlineModel(Learner(ModelSettings(family="normal"), HOUR), Layout(*codes(1, 5)))
        for means in 1e9 + np.arange(5) + rng.normal(0, step, (60, 5)).cumsum(axis=0):
            rewards = rng.normal(means, 1, (50, 5))
            model.observe(
                np.arange(5), np.full(5, 50.0), rewards.sum(0), spread=50 * rewards.var(0)
            )
        discounts.append(model.parameters.discount)
    assert discounts[0] > 0.98
    assert discounts[1] < 0.75


def test_what_the_user_sets_stays_fixed():
    prior = {"alpha": 2.0, "gamma": 100.0}
    model = fed([[100, 0], [100, 0]], [[10, 0], [4, 0]], discount=0.5, prior=prior)
    assert model.parameters.discount == 0.5
    assert outcome(model, 1, 2)["mean"] == pytest.approx([(2 + 9) / (100 + 150), 0.02])


@pytest.mark.parametrize("family", CLICK_FAMILIES)
@pytest.mark.parametrize("ctr", [1e-4, 0.01, 0.5])
def test_intervals_hold_the_truth(family, ctr):
    truth = ctr * np.random.default_rng(1).uniform(0.5, 1.5, 300)
    model = evenly(np.tile(truth, (16, 1)), int(5 / ctr), slots=15, family=family)
    found = outcome(model, 15, 20)
    assert np.mean((found["mean_low"] < truth) & (truth < found["mean_high"])) > 0.92
    assert np.median(found["mean_high"] / found["mean_low"]) < 1.8


@pytest.mark.parametrize("family", CLICK_FAMILIES)
@pytest.mark.parametrize(
    ("views", "clicks"),
    [
        ([[0, 0]], [[0, 0]]),
        ([[500, 500]] * 3, [[0, 0]] * 3),
        ([[0, 0]] * 2, [[3, 3]] * 2),
        ([[9, 9]] * 3, [[9, 9]] * 3),
        ([[1, 1]] * 3, [[0, 0], [5000, 5000], [0, 0]]),
        ([[1e12, 1e12]] * 3, [[1e10, 1e10]] * 3),
    ],
    ids=["no views", "no clicks", "only clicks", "all clicked", "wild clicks", "huge"],
)
def test_equal_arms_share_equally_whatever_their_counts(family, views, clicks):
    found = outcome(fed(views, clicks, family=family), 1, 2)
    assert all(np.isfinite(column).all() for column in found.values())
    assert found["share"] == pytest.approx([0.5, 0.5])
    assert (found["mean"] > 0).all()
    assert 0 < found["explore"][0] <= 0.02


def test_a_lone_arm_has_the_whole_slot():
    found = outcome(evenly(np.full((10, 1), 0.03), 10_000), 1, 1)
    assert (found["share"], found["prob_best"]) == (1, 1)
    assert found["mean"] == pytest.approx(0.03, rel=0.05)


@pytest.mark.parametrize("family", CLICK_FAMILIES)
@pytest.mark.parametrize("periods", [1, 10, 50])
def test_a_proven_loser_gets_only_its_part_of_explore(family, periods):
    views, clicks = [[10_000 / periods] * 2] * periods, [[0, 200 / periods]] * periods
    found = outcome(fed(views, clicks, family=family), 1, 2)
    assert found["share"][0] == pytest.approx(found["explore"][0] / 2, rel=0.01)


@pytest.mark.parametrize("ctr", [[4, 4, 4, 4], [3, 3.5, 4, 5], [2, 3, 4, 8]])
def test_a_new_arm_gets_a_fair_trial_without_taking_the_slot(ctr):
    views = np.tile([2000] * 4 + [0], (48, 1))
    clicks = np.random.default_rng(0).binomial(views, np.append(ctr, 0) / 1000)
    assert (
        0.01 < outcome(fed(views, clicks), 1, 5)["share"][-1] < (0.9 if ctr[0] == ctr[-1] else 0.5)
    )


@pytest.mark.parametrize("agree", [True, False])
def test_an_arm_brings_its_record_to_a_new_slot_as_far_as_slots_agree(agree):
    rng = np.random.default_rng(0)
    quality = rng.normal(0, 0.4, (1 if agree else 12, 10)) + np.zeros((12, 1))
    quality[:, 0] = 0.7 if agree else quality[:, 0]
    views = np.full((8, 120), 5000)
    views[:, 0] = 0
    clicks = rng.binomial(views, 0.01 * np.exp(quality).ravel())
    found = outcome(fed(views, clicks, slots=12), 12, 10)
    lift = np.exp(0.7 - quality.mean()) if agree else 1
    assert found["mean"][0] / found["slot_mean"][0] == pytest.approx(lift, rel=0.12)


def test_an_arm_shown_at_good_hours_does_not_look_better():
    day = np.sin(2 * np.pi * np.arange(72) / 24)[:, None]
    views = 20_000 * np.hstack([np.ones((72, 4)), day > 0, day <= 0]).astype(int)
    clicks = np.random.default_rng(0).binomial(views, 0.01 * (1 + 0.5 * day))
    by_day, by_night = outcome(fed(views, clicks), 1, 6)["mean"][-2:]
    assert by_day == pytest.approx(by_night, rel=0.06)


def test_an_arm_that_contradicts_its_past_is_forgotten_faster():
    ctr = np.tile([0.02, 0.015, 0.012, 0.01], (103, 1))
    ctr[100:, 0] = 0.008
    found = outcome(evenly(ctr, 10_000), 1, 4)
    assert found["mean"] == pytest.approx(ctr[-1], rel=0.2)


def test_after_a_long_silence_every_arm_is_tried_again():
    model = evenly(np.tile([0.02, 0.005], (5, 1)), 10_000)
    model.wait(100_000)
    assert outcome(model, 1, 2)["share"] == pytest.approx([0.5, 0.5], abs=0.15)


def test_the_even_spread_shrinks_with_traffic():
    spreads = [
        outcome(evenly(np.full((4, 5), 0.01), n), 1, 5)["explore"][0] for n in (10**4, 10**6)
    ]
    assert 0 < spreads[1] < spreads[0] <= 0.02


@pytest.mark.parametrize("name", ["stationary", "abrupt"])
def test_loses_fewer_clicks_than_the_textbook_model(name):
    world = WORLDS[name](np.random.default_rng(0), replace(Size(), slots=10, periods=100))
    learned, textbook = (
        play(world, Bandit(world, ModelSettings(method=method)), np.random.default_rng(1)).regret
        for method in ("learned", "textbook")
    )
    assert learned < 0.7 * textbook


@pytest.mark.parametrize("seed", range(24))
def test_any_counts_give_finite_beliefs(seed):
    rng = np.random.default_rng(seed)
    slots, arms = rng.integers(1, 4), rng.integers(1, 6)
    family = rng.choice([*CLICK_FAMILIES, "normal", "normal_unknown_variance"])
    settings = ModelSettings(family=str(family), discount=[None, None, 1e-6, 1.0][seed % 4])
    period = timedelta(minutes=rng.choice([15, 1440]).item())
    model = OnlineModel(
        Learner(settings, period, positions=seed % 3 == 0), Layout(*codes(slots, arms))
    )
    for _ in range(8):
        pair = np.flatnonzero(rng.random(slots * arms) < 0.7)
        views = np.floor(10 ** rng.uniform(-1, rng.integers(1, 10), len(pair)))
        clicks = rng.poisson((views + 0.1) * 10 ** rng.uniform(-5, 0.5, len(pair))) + 0.0
        position = rng.integers(4, size=len(pair)) if seed % 3 == 0 else None
        clicks *= (views > 0) | (not settings.takes_rewards)
        with np.errstate(all="raise", under="ignore"):
            model.observe(pair, views, clicks, position, None, clicks)
            model.wait(int(rng.choice([0, 0, 0, 5, 10**6])))
            model.beliefs(np.ones(slots * arms, dtype=bool))
        found = outcome(model, slots, arms)
        assert all(np.isfinite(column).all() for column in found.values())
        assert (found["mean_low"] <= found["mean_high"]).all()
        assert found["share"].sum() == pytest.approx(slots)
        if family == "gamma_poisson":
            assert_mean_follows_from_its_columns(found)
