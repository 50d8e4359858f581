"""The lift interval against the truth, over 1,000 campaigns a world, through the real SQL."""

import numpy as np
import pytest

from estimator.analysis import evaluate
from tests.analysis.campaigns import play, play_learned, revenue, store

REWARDS = {"source": {"clicks": None, "reward": "r"}, "model": {"family": "normal"}}


def normal_rewards(rng, views, mean):
    total = views * mean + np.sqrt(views) * rng.normal(size=views.shape)
    return total, rng.gamma(np.maximum(views - 1, 0) / 2, 2)


WORLDS = {
    "default model": ({}, {}),
    "default model, equal arms": ({"unequal": 0}, {}),
    "stationary": ({}, {}),
    "equal arms": ({"unequal": 0}, {}),
    "tiny shares": ({"explore": 0.002}, {}),
    "two arms": ({"arms": 2, "explore": 0.005}, {}),
    "very unequal arms": ({"unequal": 1.5, "ctr": 0.005, "explore": 0.005}, {}),
    "drift": ({"drift": 0.1}, {}),
    "positions": ({"factors": (1, 0.5), "periods": 15}, {"source": {"position": "p"}}),
    "high rates": ({"ctr": 0.3, "traffic": 300}, {"model": {"family": "beta_binomial"}}),
    "five views a period": ({"ctr": 0.3, "traffic": 5, "explore": 0.2, "arms": 3}, {}),
    "revenue": ({"outcome": revenue, "traffic": 2000}, REWARDS),
}


def evaluate_each(project, campaigns, settings):
    project.configure(**settings)
    store(project, campaigns)
    table = evaluate(project.config).to_arrow(by_slot=True)
    assert table["off_plan_views"].to_pylist() == [0] * 1000
    return {name: table[name].to_numpy() for name in table.column_names}


@pytest.mark.parametrize("world", WORLDS)
def test_the_interval_covers_the_true_lift(duckdb_project, world):
    arguments, settings = WORLDS[world]
    campaigns = (play_learned if "default" in world else play)(slots=1000, **arguments)
    found = evaluate_each(duckdb_project, campaigns, settings)
    truth = campaigns.true_lift()
    covered = np.mean(~(truth < found["lift_low"]) & ~(truth > found["lift_high"]))
    claimed = np.mean(np.isin(found["verdict"], ["lift", "loss"]))
    print(f"\n{world}: covered {covered:.1%}, found a difference in {claimed:.1%}")
    assert 0.93 <= covered <= 0.98
    assert found["even_reward"].sum() == pytest.approx(campaigns.true_rewards()[1].sum(), rel=0.04)
    if arguments.get("unequal") == 0:
        assert claimed <= 0.07
    if world == "stationary":
        assert claimed > 0.5


@pytest.mark.parametrize("offset", [-0.3, 1e9])
def test_the_gain_is_covered_for_rewards_of_either_sign_and_any_size(duckdb_project, offset):
    campaigns = play(slots=1000, periods=15, ctr=0.2, traffic=500, outcome=normal_rewards)
    campaigns.rewards += offset * campaigns.views
    found = evaluate_each(duckdb_project, campaigns, REWARDS)
    earned, even = campaigns.true_rewards()
    covered = np.mean((found["gain_low"] <= earned - even) & (earned - even <= found["gain_high"]))
    print(f"\nnormal rewards near {offset:g}: covered {covered:.1%}")
    assert 0.93 <= covered <= 0.98
