"""The arena's short cuts give what the peers' own packages do."""

from dataclasses import replace

import numpy as np
import pytest

from estimator.simulation.loop import play
from estimator.simulation.worlds import Size, churn

pytest.importorskip("bayesianbandits", reason="needs the benchmarks extra")
pytest.importorskip("mabwiser", reason="needs the benchmarks extra")

from benchmarks.arena import peers

WORLD = churn(np.random.default_rng(0), Size(slots=1, arms=8, periods=80))
DRAWS = 50_000


def played(policy):
    return policy, play(WORLD, policy, np.random.default_rng(1)).regret


@pytest.mark.parametrize("rule", peers.RULES)
def test_the_arrays_play_as_bayesianbandits_does(rule):
    tuning = peers.Tuning(rule, 0.95, 4)
    _, regret = played(peers.BayesianBandits(WORLD, tuning))
    assert played(peers.BayesianBanditsInArrays(WORLD, tuning))[1] == pytest.approx(regret)


@pytest.mark.parametrize("rule", peers.RULES)
def test_shares_are_the_frequencies_of_bayesianbandits_own_draws(rule):
    peer, _ = played(peers.BayesianBandits(WORLD, peers.Tuning(rule, 0.9, 1)))
    live = np.flatnonzero(WORLD.live[-1])
    wins = np.bincount(peer.model.sample(live[:, None], DRAWS).argmax(axis=1), minlength=len(live))
    assert peer.shares(WORLD.live[-1])[live, 0] == pytest.approx(wins / DRAWS, abs=0.01)


def test_shares_are_the_frequencies_of_mabwisers_own_draws():
    peer, _ = played(peers.MABWiser(WORLD))
    wins = np.bincount(peer.bandits[0].predict(np.zeros((DRAWS, 1))), minlength=len(WORLD.arm))
    shares = peer.shares(np.ones(len(WORLD.arm), dtype=bool))[:, 0]
    assert shares == pytest.approx(wins / DRAWS, abs=0.01)


def test_the_arrays_play_as_mabwiser_does():
    _, regret = played(peers.MABWiser(WORLD))
    assert played(peers.MABWiserInArrays(WORLD))[1] == pytest.approx(regret)


def test_late_clicks_reach_bayesianbandits_as_they_do_the_arrays():
    world, tuning = replace(WORLD, delays=np.array([0.5, 0.5])), peers.Tuning("stabilized", 0.95, 4)
    package, arrays = (
        play(world, peer(world, tuning), np.random.default_rng(1)).regret
        for peer in (peers.BayesianBandits, peers.BayesianBanditsInArrays)
    )
    assert arrays == pytest.approx(package, rel=1e-4)
