"""Shares over time, in closed loops whose logs are late, polluted or broken."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from estimator.settings.model import ModelSettings
from estimator.simulation.bandit import Bandit
from estimator.simulation.loop import play
from estimator.simulation.worlds import World
from tests.model.feeding import codes, fed, outcome

CTR = np.array([0.02, 0.015, 0.01, 0.005])
PERIODS, EVENT = 60, 48


def steady(slots, traffic=10_000):
    slot, arm = codes(slots, len(CTR))
    ctr = np.tile(CTR[arm], (PERIODS, 1))
    return World(slot, arm, ctr, ctr > 0, np.full((PERIODS, slots), float(traffic)))


def shares_in(world, logged=lambda period, batch: batch, seed=0):
    """[periods, slots, arms]. `logged` makes the logs of what was served."""

    class Watched(Bandit):
        def shares(self, live):
            history.append(super().shares(live))
            return history[-1]

        def observe(self, batch):
            super().observe(logged(len(history) - 1, batch))

    history = []
    play(world, Watched(world, ModelSettings()), np.random.default_rng(seed))
    return np.reshape(history, (PERIODS, -1, len(CTR)))


def with_bots(world, periods, pair, views, clicks):
    bots = np.zeros((PERIODS, 2, len(world.slot)))
    bots[periods, :, pair] = views, clicks
    return replace(world, bots=bots)


@pytest.mark.parametrize("slots", [1, 4])
@pytest.mark.parametrize("delays", [(0, 0.25, 0.5, 0.25), (0.5, 0.3, 0.2)], ids=["all", "half"])
def test_late_clicks_leave_the_winner_its_traffic(slots, delays):
    shares = shares_in(replace(steady(slots), delays=np.array(delays)))
    assert shares[12:, :, 0].min() > 0.8
    assert shares[12:, :, 0].mean() > 0.98


@pytest.mark.parametrize("slots", [1, 4])
@pytest.mark.parametrize("periods", [[EVENT], [EVENT, EVENT + 1]], ids=["one period", "two"])
@pytest.mark.parametrize(
    ("pair", "views", "clicks"),
    [(3, 30, 30), (3, 500, 500), (3, 0, 200), (0, 10_000, 0), (0, 200_000, 0)],
    ids=["bot", "big bot", "clicks alone", "crawler", "big crawler"],
)
def test_a_burst_earns_at_most_a_probe_and_reaches_no_other_slot(
    slots, periods, pair, views, clicks
):
    shares = shares_in(with_bots(steady(slots), periods, pair, views, clicks))
    assert shares[EVENT:, 0, 0].min() > 1 - 0.15 * len(periods) - 1e-9
    assert shares[EVENT:, 1:, 0].min(initial=1) > 0.97
    assert shares[EVENT + 4 :, 0, 0].mean() > 0.97


@pytest.mark.parametrize("slots", [1, 4])
@pytest.mark.parametrize("traffic", [10_000, 300_000])
@pytest.mark.parametrize("fallen", [0.01, 0.002])
def test_a_real_fall_is_followed_within_three_periods_and_once(slots, traffic, fallen):
    world = steady(slots, traffic)
    world.ctr[EVENT:, world.arm == 0] = fallen
    assert shares_in(world)[EVENT + 3 :, :, 0].max() < 0.3


@pytest.mark.parametrize("risen", [0.04, 0.2])
def test_a_real_rise_is_followed_within_three_periods(risen):
    views = np.tile([9_000, 600, 600, 600], (EVENT + 3, 1))
    ctr = np.tile(CTR, (len(views), 1))
    ctr[EVENT:, 3] = risen
    assert (
        outcome(fed(views, np.random.default_rng(0).binomial(views, ctr)), 1, 4)["share"][3] > 0.7
    )


@pytest.mark.parametrize("slots", [1, 4])
@pytest.mark.parametrize("left", [0.7, 0.4, 0.1])
def test_a_fall_that_all_arms_share_reorders_nothing(slots, left):
    world = steady(slots)
    world.ctr[EVENT:] *= left
    assert shares_in(world)[EVENT:, :, 0].min() > 0.5


@pytest.mark.parametrize("traffic", [300, 10_000])
@pytest.mark.parametrize("broken", [[0, 1, 2, 3], [0], [0, 4, 8]], ids=["slot", "pair", "arm"])
def test_broken_tracking_holds_the_shares_and_leaves_no_mark(traffic, broken):
    def logged(period, batch):
        lost = np.isin(batch.pair, broken) & (EVENT - 10 <= period < EVENT + 6)
        return replace(batch, clicks=batch.clicks * ~lost)

    shares = shares_in(steady(3, traffic), logged)
    assert shares[EVENT + 6, 0] == pytest.approx(shares[EVENT, 0])
    assert shares[EVENT - 10 : EVENT + 7, 0, 0].min() > 0.8


@pytest.mark.parametrize("lasts", [True, False])
def test_it_learns_whether_surprises_last(lasts):
    ctr = np.tile([0.02, 0.015, 0.01, 0.012] * 3, (100, 1))
    for count, period in enumerate(range(10, 90, 7)):
        ctr[period : None if lasts else period + 1, count] *= 2
    views = np.full(ctr.shape, 100_000)
    model = fed(views, np.random.default_rng(0).binomial(views, ctr), period=timedelta(hours=6))
    assert model.parameters.lasting > 0.7 if lasts else model.parameters.lasting < 0.3
