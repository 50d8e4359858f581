"""Delay curves that are known are recovered, and late purchases leave the shares steady."""

from dataclasses import replace

import numpy as np
import pytest

from estimator.model.arrivals import Schedule
from estimator.model.delays import curves_of, learn_delays, seen_arriving
from estimator.model.parameters import Delays, Parameters
from estimator.model.sightings import Sightings, seen_in
from estimator.simulation.shops import WINDOW, like_criteo
from tests.model.selling import after, sales_of, shop_of

AGES = np.arange(WINDOW)
CURVES = {
    "criteo": like_criteo(),
    "two days": after(48),
    "two humps": (after(0) + after(20) + 2 * np.clip((AGES - 90) / 10, 0, 1)) / 4,
}


def learned(curves, outcomes, seed=0):
    """From `outcomes` as [periods, arms], of which only those in by the last period are seen."""
    rng, (periods, arms) = np.random.default_rng(seed), outcomes.shape
    came = rng.poisson(outcomes[:, :, None] * np.diff(curves, prepend=0))
    oldest = np.minimum(periods - 1 - np.arange(periods), WINDOW - 1)
    came *= oldest[:, None, None] >= AGES
    reached = np.zeros((WINDOW, arms))
    np.add.at(reached, oldest, came.sum(axis=2))
    arm, age = np.indices((arms, WINDOW)).reshape(2, -1)
    seen = seen_arriving(arm, age, came.sum(axis=0).ravel(), reached.T.ravel(), range(arms))
    found, row = curves_of(learn_delays(seen), range(arms))
    return found[row].take(AGES, axis=1, mode="clip")


@pytest.mark.parametrize("name", CURVES)
def test_a_curve_of_any_shape_is_recovered_while_traffic_grows_tenfold(name):
    outcomes = np.geomspace(10, 100, 240)[:, None] * np.ones(4)
    assert learned(CURVES[name], outcomes) == pytest.approx(np.tile(CURVES[name], (4, 1)), abs=0.02)


def test_an_arm_that_differs_gets_its_own_curve_and_a_thin_one_the_typical():
    curves = np.array([like_criteo()] * 4 + [1 - np.exp(-(AGES + 1) / 24), like_criteo()])
    found = learned(curves, np.tile([20, 20, 20, 20, 20, 0.01], (400, 1)))
    assert found[:5] == pytest.approx(curves[:5], abs=0.05)
    assert found[5] == pytest.approx(curves[5], abs=0.15)


def test_one_arm_may_be_prompt_where_the_other_is_two_days_late():
    curves = np.array([after(0), after(48)])
    assert learned(curves, np.full((200, 2), 10)) == pytest.approx(curves, abs=0.02)


def sighted(runs, share_in, views_in=lambda age: 1):
    """What runs saw of periods that end with a million views and 10,000 clicks."""
    rows = [
        (0, period, run, 1e6 * views_in(age), 1e4 * share_in(run, age))
        for run in runs
        for period, age in enumerate(reversed(range(run)))
    ]
    return learn_delays(seen_in(Sightings(*map(np.array, zip(*rows, strict=True))), runs[-1], "a"))


@pytest.mark.parametrize("every", [1, 6])
def test_a_reports_curve_is_recovered_from_runs_however_far_apart(every):
    curve = (0.0, 0.3, 0.75, 0.9)
    found = sighted(range(10, 40, every), lambda run, age: curve[age] if age < 4 else 1)
    assert (*found.typical, 1, 1, 1)[:6] == pytest.approx((*curve, 1, 1), abs=0.01)


def test_one_backfill_and_late_views_are_no_delay():
    assert sighted(range(10, 20), lambda run, age: 1 if run > 14 else 0.5) == Delays()
    half = {0: 0.5}
    assert (
        sighted(range(10, 20), lambda _, age: half.get(age, 1), lambda x: half.get(x, 1))
        == Delays()
    )


@pytest.mark.parametrize("heard_before", [None, 190, 230])
def test_every_age_of_a_view_falls_due_once_and_when_its_outcomes_count(heard_before):
    parameters = Parameters(maturity=(0.5,) * WINDOW, heard_before=heard_before)
    schedule, due = Schedule.of(parameters, WINDOW, 200), {}
    for period in range(200):
        for viewed, first, last in zip(*schedule.falling_due(period), strict=True):
            for age in range(first + 1, min(last, WINDOW) + 1):
                assert due.setdefault((viewed, age), period) == period
    (viewed, age), period = np.array(list(due)).T, np.array(list(due.values()))
    assert (schedule.counted_in(viewed, age) == period).all()
    assert (period <= viewed + 1.25 * age).all()
    if heard_before:
        known = [(at, age) for at in range(min(200, heard_before)) for age in range(WINDOW + 1)]
        assert all((key in due) == (sum(key) < heard_before) for key in known)


@pytest.mark.parametrize(("report", "late", "born"), [(False, 48, 100), (True, 6, 30)])
def test_a_better_new_ad_rises_once_and_stays(report, late, born):
    shop = shop_of([0.01, 0.015], periods=born + 3 * late + 20, delays=after(late))
    shop.world.live[:born, 1] = False
    sales = sales_of(shop, report=report)
    new = sales.shares[born:, 1]
    assert np.abs(np.diff(new[: late + 1])).max() < 0.2
    assert new[late + late // 4 + 6 :].min() > 0.9
    assert not sales.surprises[born:].any()


def test_a_slow_arm_that_is_better_wins():
    delays = np.array([after(0), 1 - np.exp(-(AGES + 1) / 12)])
    assert sales_of(shop_of([0.01, 0.014], periods=110, delays=delays)).shares[80:, 1].min() > 0.9


def test_a_dead_feed_is_told_from_a_slow_one():
    shop = shop_of([0.02, 0.01], periods=100, delays=after(12))
    dead = replace(shop, world=replace(shop.world, ctr=shop.world.ctr * (AGES[:100, None] < 50)))
    sales = sales_of(dead)
    assert not sales.surprises[:62].any()
    assert sales.seller.bandit.beliefs.untracked.any()
    assert sales.shares[30:, 0].min() > 0.9
