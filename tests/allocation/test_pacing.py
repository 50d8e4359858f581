from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linprog

from estimator.allocation import BOUNDS
from estimator.allocation.accounts import Accounts, Plan
from estimator.allocation.flights import BUDGET, DAILY, GOAL, Clock, Flights, Terms
from estimator.allocation.forecast import DAY, Forecast, learn_traffic
from estimator.allocation.pacing import Pacer
from estimator.allocation.policy import allocate_live, offers
from estimator.model.distributions import Beta, Gamma, Normal
from estimator.model.interface import Beliefs
from estimator.settings.sections import AllocationSettings

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:estimator")
HOUR, NONE, SEEDS = 3600.0, np.nan, 100
CLOCK = Clock(0.0, HOUR, DAY * np.arange(9))
FAMILIES = {
    "gamma": lambda ctr, clicks: Gamma(0 * ctr + clicks, clicks / ctr),
    "beta": lambda ctr, clicks: Beta(0 * ctr + clicks, clicks / ctr - clicks),
    "normal": lambda ctr, clicks: Normal(ctr, ctr / clicks**0.5),
}


def flights_of(hourly, amount, hours=1):
    """With one hour to go, all that is left is due in it."""
    count = amount.shape[1]
    forecast = Forecast(hourly[:, None] / HOUR, np.ones(7), 0.0, np.zeros(1))
    terms = Terms(amount, np.zeros(count), np.full(count, hours * HOUR), np.ones(count))
    return Flights(CLOCK, forecast, terms, 0 * np.ones((3, count)), 0.0, np.ones((2, count)))


def paced(
    ctr, campaign, terms, limits=None, factors=(1.0,), family="gamma", clicks=1e5, slots=None
):
    """`ctr` is [slots, arms]. Gives shares as [slots, positions, arms]."""
    slot, draws = np.indices(ctr.shape)[0].ravel(), FAMILIES[family](ctr.ravel(), clicks)
    limits = {name: np.tile(values, len(ctr)) for name, values in (limits or {}).items()}
    live = np.arange(ctr.size) if slots is None else np.flatnonzero(np.isin(slot, slots))
    beliefs = Beliefs(draws, draws, draws, np.full(len(ctr), 0.001), {})
    offered = offers(beliefs, slot, live, limits, np.tile(campaign, len(ctr)), np.array(factors))
    pacer = None if terms is None else Pacer(offered, terms)
    settings = AllocationSettings(positions=len(factors))
    result = allocate_live(settings, beliefs, slot, live, limits, pacer=pacer)
    return result.share.reshape(-1, len(factors), ctr.shape[1]), result, pacer


def market(seed, house=2):
    """Six campaigns of an arm each, with budgets and goals in turn, and some arms with neither."""
    rng = np.random.default_rng(seed)
    ctr, hourly = 0.01 * rng.lognormal(0, 0.3, (12, 6 + house)), rng.uniform(1e5, 1e6, 12)
    bid = np.append(np.where(np.arange(6) % 2, 1, rng.uniform(2, 4, 6)), np.ones(house))
    views, amount = hourly.sum() * rng.uniform(0.02, 0.1, 6), np.full((3, 6), NONE)
    amount[BUDGET, ::2], amount[GOAL, 1::2] = (views * bid[:6] * 0.01)[::2], views[1::2]
    return ctr, hourly, bid, np.minimum(np.arange(6 + house), 6), amount


def best_plan(ctr, hourly, bid, amount, cap):
    slots, arms = ctr.shape
    value, of_arm = (ctr * bid * hourly[:, None]).ravel(), np.tile(np.eye(arms), slots)
    solved = linprog(
        -value,
        np.vstack([np.eye(slots).repeat(arms, axis=1), (of_arm * value)[:6:2]]),
        np.append(np.ones(slots), amount[BUDGET, ::2]),
        (of_arm * hourly.repeat(arms))[1:6:2],
        amount[GOAL, 1::2],
        bounds=[(0, most) for most in np.tile(cap, slots)],
    )
    return -solved.fun


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("house", "capped"), [(2, False), (2, True), (0, False)])
def test_prices_meet_every_constraint_and_earn_what_the_best_plan_does(family, house, capped):
    for seed in range(4):
        ctr, hourly, bid, campaign, amount = market(seed, house)
        cap = np.where(capped & (np.arange(len(bid)) % 3 == 0), 0.3, 1)
        limits = {"bid": bid, "max_share": cap}
        share, result, _ = paced(ctr, campaign, flights_of(hourly, amount), limits, family=family)
        views = hourly @ share[:, 0]
        spend = hourly @ (share[:, 0] * ctr) * bid
        assert spend[:6:2] == pytest.approx(0.996 * amount[BUDGET, ::2], rel=0.002)
        assert views[1:6:2] == pytest.approx(amount[GOAL, 1::2], rel=0.002)
        assert spend.sum() > 0.99 * best_plan(ctr, hourly, bid, amount, cap)
        assert (share <= cap + 1e-9).all()
        assert bool(len(result.unfilled)) == (house == 0)
        assert not result.conflicts
        assert [BOUNDS[bound] for bound in result.bound[:2]] == ["budget", "view_goal"]


def test_given_the_prices_each_slot_is_drawn_alone():
    ctr, hourly, bid, campaign, amount = market(0)
    whole, _, pacer = paced(ctr, campaign, flights_of(hourly, amount), {"bid": bid}, clicks=50)
    part = paced(ctr, campaign, pacer.prices, {"bid": bid}, clicks=50, slots=[3, 7])[0]
    assert part == pytest.approx(whole[[3, 7]], abs=1e-12)


@pytest.mark.parametrize("house", [0, 3])
def test_slates_keep_to_the_pace_and_repeat_no_arm(house):
    factors = np.array([1, 0.6, 0.3])
    for seed in range(3):
        ctr, hourly, bid, campaign, amount = market(seed, house)
        share, result, _ = paced(ctr, campaign, flights_of(hourly, amount), {"bid": bid}, factors)
        spend = hourly @ (factors @ share * ctr) * bid
        assert spend[:6:2] == pytest.approx(amount[BUDGET, ::2], rel=0.03)
        assert (spend[:6:2] <= amount[BUDGET, ::2]).all()
        assert (hourly @ share.sum(axis=1))[1:6:2] == pytest.approx(amount[GOAL, 1::2], rel=0.03)
        assert share.sum(axis=1).max() <= 1 + 1e-9
        assert (result.slates.share_to - result.slates.share_from).sum() == pytest.approx(36)


def test_a_budget_that_does_not_bind_changes_nothing():
    ctr, hourly, bid, campaign, amount = market(1)
    amount = np.where(np.arange(3)[:, None] == BUDGET, 1e12, amount * NONE)
    share, result, _ = paced(ctr, campaign, flights_of(hourly, amount), {"bid": bid}, clicks=50)
    assert np.array_equal(share, paced(ctr, campaign, None, {"bid": bid}, clicks=50)[0])
    assert (result.most == 1).all()
    assert not result.bound.any()


def test_the_tightest_constraint_binds_and_a_spent_one_stops_the_arm():
    ctr, hourly = np.array([[0.04, 0.01]]), np.array([1e5])
    amount = np.array([[1000.0], [400], [50_000]])
    flights = flights_of(hourly, amount)
    share, result, _ = paced(ctr, [0, 1], flights)
    assert share.ravel() == pytest.approx([0.1, 0.9], rel=0.005)
    assert BOUNDS[result.bound[0]] == "daily_budget"
    spent = replace(flights, counted=np.array([[999.5], [0], [0]]))
    share, result, _ = paced(ctr, [0, 1], spent, {"min_share": [0.2, NONE]})
    assert (list(share.ravel()), result.most[0], result.conflicts) == ([0, 1], 0, [])
    assert BOUNDS[result.bound[0]] == "budget"


def test_the_pace_is_even_but_for_the_last_three_runs():
    flights, views = flights_of(np.array([1e6]), np.array([[NONE], [NONE], [7e5]]), hours=9), []
    for hour in range(9):
        counted = np.array([[0], [0], [sum(views)]])
        now = replace(flights, clock=replace(CLOCK, now=hour * HOUR), counted=counted)
        views.append(1e6 * paced(np.array([[0.01, 0.02]]), [0, 1], now)[0][0, 0, 0])
    assert np.array(views) / 1e5 == pytest.approx([*[1] * 6, 0.6, 0.3, 0.1], rel=0.01)


@pytest.mark.parametrize("kind", [BUDGET, DAILY, GOAL])
@pytest.mark.parametrize("amount", [100, 3000, 30_000])
def test_a_stale_plan_stops_within_its_bound_whatever_others_leave_to_it(kind, amount):
    ctr, hourly = np.array([[0.04, 0.01], [0.005, 0.01]]), np.array([1e4, 1e4])
    amounts = np.where(np.arange(3)[:, None] == kind, amount * (50 if kind == GOAL else 1), NONE)
    _, result, pacer = paced(ctr, [0, 1], flights_of(hourly, amounts, hours=24 * 5))
    (hours,) = pacer.plan().until / HOUR
    worst = hourly @ (result.most[::2] * (1 if kind == GOAL else ctr[:, 0]))
    assert 3 <= hours <= 24 * 7
    assert worst * min(hours, 24 if kind == DAILY else 24 * 5) <= 0.51 * amounts[kind, 0]


def test_the_forecast_learns_cycles_through_unfilled_traffic_and_an_outage():
    rng, hour = np.random.default_rng(0), np.arange(24 * 22)[:, None]
    cycle = 1 + 0.6 * np.sin(2 * np.pi * (hour + np.array([0, 9])) / 24)
    truth = np.array([1e4, 2e3]) * cycle * np.where(hour // 24 % 7 == 0, 0.6, 1)
    filled = rng.choice([0, 0.1, 1], truth.shape)[:-24]
    views = rng.poisson(truth[:-24] * filled).astype(float)
    views[-6:], edges = 0, HOUR * np.arange(len(views) + 1)
    forecast = learn_traffic(edges, 0 * edges, views, filled)
    coming = edges[-1] + HOUR * np.arange(24)
    predicted = forecast.exposure(coming, coming + HOUR) @ forecast.rate.T
    assert predicted == pytest.approx(truth[-24:], rel=0.2)


def test_accounts_allow_for_late_clicks_for_time_since_and_for_ineligible_requests():
    """Half of the planned views happen, at 0.02 a view, and a period's spend comes in over two."""
    edges, share_in = HOUR * np.arange(25), np.append(np.ones(22), [0.75, 0.25])
    counted = np.array([[1000 * share_in], [np.full(24, 50_000)]])
    plans = [Plan(since, np.array([np.inf]), np.array([[0.002], [0.1]])) for since in edges]
    known = flights_of(np.array([1e6]), np.full((3, 1), 1e9), hours=48)
    clock = Clock(24.5 * HOUR, HOUR, DAY * np.arange(1, 10))
    accounts = Accounts(edges, counted, share_in, np.full(24, 1e6), plans)
    flights = accounts.flights(clock, known.forecast, known.terms, counted.sum(axis=2), np.ones(1))
    assert flights.efficiency.ravel() == pytest.approx([0.5, 0.5], rel=0.01)
    assert flights.pending.ravel() == pytest.approx([1000 + 500, 500, 25_000], rel=0.01)


@pytest.mark.parametrize("positions", [1, 2])
def test_no_list_makes_a_plan_overspend_or_break_a_cap(positions):
    factors = np.array([1, 0.5][:positions])
    for seed in range(SEEDS):
        rng = np.random.default_rng(seed)
        slots, arms, count = rng.integers(1, 5), rng.integers(positions, 7), rng.integers(1, 4)
        ctr = 0.01 * rng.lognormal(0, rng.choice([0, 0.5]), (slots, arms))
        hourly = rng.choice([0, 100, 1e6], slots, p=[0.1, 0.3, 0.6])
        campaign, bid = rng.integers(count + 1, size=arms), rng.choice([0, 0.01, 1, 1, 5], arms)
        amount = hourly.sum() * 10 ** rng.uniform(-4, 0.3, (3, count)) * [[0.03], [0.03], [1]]
        amount[rng.random(amount.shape) < 0.5] = NONE
        amount[0, np.isnan(amount).all(axis=0)] = 1e3
        cap = np.where(rng.random(arms) < 0.3, rng.random(arms), 1)
        floor = np.where((campaign == count) & (rng.random(arms) < 0.3), cap / arms, 0)
        limits = {"bid": bid, "max_share": cap, "min_share": floor}
        family, clicks = rng.choice(list(FAMILIES)), rng.choice([1.0, 100, 1e5])
        terms = flights_of(hourly, amount)
        share, result, _ = paced(ctr, campaign, terms, limits, factors, family, clicks)
        spend = np.bincount(campaign, hourly @ (factors @ share * ctr) * bid, count + 1)[:-1]
        views = np.bincount(campaign, hourly @ share.sum(axis=1), count + 1)[:-1]
        assert not (np.array([spend, spend, views]) > 1.005 * amount + 1e-3).any(), seed
        assert ((share >= floor - 1e-9) & (share <= cap + 1e-9)).all(), seed
        assert max(share.sum(axis=1).max(), share.sum(axis=2).max()) <= 1 + 1e-9, seed
        if positions == 1 and ((campaign == count) & (cap == 1)).any():
            assert not len(result.unfilled), seed
