from dataclasses import replace

import numpy as np
import pytest

from estimator.settings.model import ModelSettings
from estimator.simulation.bandit import Bandit
from estimator.simulation.loop import EvenSplit, flips, play
from estimator.simulation.worlds import WORLDS, Size
from tests.simulation.recorder import Recorder

SMALL = Size(slots=3, arms=6, periods=100)


def world_of(name, size=SMALL):
    return WORLDS[name](np.random.default_rng(0), size)


def outcome_of(world, policy):
    return play(world, policy, np.random.default_rng(1))


def test_regret_of_an_even_split_has_its_closed_form():
    world = world_of("positions", Size(slots=1, arms=4, periods=10))
    world = replace(world, ctr=np.tile([0.01, 0.04, 0.02, 0.03], (10, 1)))
    best, even = 0.04 + 0.6 * 0.03 + 0.35 * 0.02, 0.025 * 1.95
    assert outcome_of(world, EvenSplit(world)).regret == pytest.approx(10 * 1000 * (best - even))


def test_a_flip_is_a_move_of_over_half_the_traffic_and_straight_back():
    first = np.array([1, 0.2, 1, 1, 0.6, 1, 0, 0, 1, 1])
    assert flips(np.zeros(2, dtype=int), np.column_stack([first, 1 - first])) == 1 / 10


def test_late_clicks_and_bots_are_logged_as_their_worlds_say():
    world = world_of("late_clicks", replace(SMALL, traffic=10))
    outcome = outcome_of(world, recorder := Recorder(world))
    logged = sum(np.append(b.clicks.sum(), b.late.sum(axis=1)) for b in recorder.batches)
    assert logged / outcome.earned.sum() == pytest.approx(world.delays, abs=0.01)
    world = world_of("bots")
    outcome = outcome_of(world, recorder := Recorder(world))
    real = sum(b.clicks.sum() for b in recorder.batches) - world.bots[:, 1].sum()
    assert real == pytest.approx(outcome.earned.sum(), rel=0.03)


@pytest.mark.parametrize("name", sorted(WORLDS.keys() - {"late_clicks", "all_clicks_late", "bots"}))
def test_the_rewards_served_are_those_expected(name):
    world = world_of(name, replace(SMALL, traffic=10))
    outcome = outcome_of(world, recorder := Recorder(world))
    served = sum((b.clicks if b.revenue is None else b.revenue).sum() for b in recorder.batches)
    assert served == pytest.approx(outcome.earned.sum(), rel=0.02)
    assert all(live[b.pair].all() for live, b in zip(world.live, recorder.batches, strict=True))


def test_churn_keeps_every_seat_filled_while_arms_come_and_go():
    world = world_of("churn", Size())
    assert (world.live.sum(axis=1) == 30 * 20).all()
    assert not (world.live[0] & world.live[-1]).any()


@pytest.mark.parametrize("name", WORLDS)
def test_the_bandit_loses_less_than_half_of_what_an_even_split_does(name):
    world = world_of(name)
    settings = ModelSettings(family="normal") if name == "revenue" else ModelSettings()
    even = outcome_of(world, EvenSplit(world)).regret
    assert outcome_of(world, Bandit(world, settings)).regret < even / 2
