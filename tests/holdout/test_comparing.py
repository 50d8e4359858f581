"""`evaluate` beside a holdout, against sums made by hand."""

import numpy as np
import pytest

from estimator.analysis import evaluate
from estimator.serving import Allocations
from tests.analysis.campaigns import play, store
from tests.analysis.test_evaluation import check, prune
from tests.project import COLUMNS, hour

BIDS = [0.5, 1, 1, 2, 3, 0.25]


def by_hand(campaigns, bids=1):
    """The bandit's reward, and that of its views at the holdout's rate in each period and slot."""
    views, rewards = campaigns.views.sum(axis=3), (campaigns.rewards * bids).sum(axis=3)
    held_views, held = campaigns.held[:, 0].sum(axis=3), (campaigns.held[:, 1] * bids).sum(axis=3)
    return rewards.sum(), (views * held / held_views).sum()


def test_the_groups_are_compared_in_clicks_and_by_bid_and_pruning_changes_nothing(project):
    campaigns = play(slots=3, traffic=20_000, drift=0.1, holdout=0.2)
    project.configure(arms={"path": "arms.csv"})
    store(project, campaigns, bids=BIDS)
    for _ in range(2):
        found = evaluate(project.config)
        for lift, bids in (found.lift, 1), (found.bid_lift, np.array(BIDS)):
            assert (lift.reward, lift.even_reward) == pytest.approx(by_hand(campaigns, bids))
            assert lift.holdout_reward == pytest.approx((campaigns.held[:, 1] * bids).sum())
        row = found.row()
        assert (row["basis"], row["verdict"], row["off_plan_views"]) == ("holdout", "lift", 0)
        assert (row["views"], row["bid_lift"]) == (campaigns.views.sum(), found.bid_lift.lift)
        assert found.summary.startswith("By bid, ")
        assert "In clicks, lift over the holdout: +" in found.summary
        assert sum(row["gain"] for row in found.slot_rows()) == pytest.approx(found.lift.gain)
        assert check(project)[0]
        prune(project, range(1, 28))


def test_without_a_holdout_lift_is_weighed_by_bid_too(duckdb_project):
    campaigns = play(slots=3, explore=0.5)
    duckdb_project.configure(arms={"path": "arms.csv"})
    store(duckdb_project, campaigns, bids=BIDS)
    found, earned = evaluate(duckdb_project.config).bid_lift, campaigns.rewards * BIDS
    assert found.reward == pytest.approx(earned.sum())
    assert found.even_reward == pytest.approx(3000 * (earned / campaigns.views).mean(axis=3).sum())


def test_the_model_steadies_thin_slots_and_a_wrong_one_biases_nothing(duckdb_project, tmp_path):
    campaigns = play(slots=1500, periods=10, traffic=8, ctr=0.3, unequal=0.2, holdout=0.1)
    level = np.random.default_rng(0).choice([0, 1], (1, 1500, 1, 1))
    campaigns.rewards = np.where(level, campaigns.views - campaigns.rewards / 10, 0)
    campaigns.held[:, 1] = np.where(level, campaigns.held[:, 0] - campaigns.held[:, 1] / 10, 0)
    campaigns.worth = level * (1 - campaigns.worth / 10)
    campaigns.means = campaigns.worth
    duckdb_project.configure(model={"family": "beta_binomial"})
    store(duckdb_project, campaigns)
    earned, even = campaigns.true_rewards()
    steadied = evaluate(duckdb_project.config).lift
    duckdb_project.sql("UPDATE bandit.posterior_rows SET mean = 1 - mean")
    misled = evaluate(duckdb_project.config).lift
    for lift in steadied, misled:
        assert lift.gain_low < (earned - even).sum() < lift.gain_high
    assert steadied.gain_high - steadied.gain_low < (misled.gain_high - misled.gain_low) / 5


def test_a_holdout_that_starts_late_sets_the_window(duckdb_project):
    campaigns = play(traffic=30_000, holdout=0.1)
    campaigns.held[:10] = 0
    store(duckdb_project, campaigns)
    found = evaluate(duckdb_project.config)
    assert (found.row()["window_start"], found.row()["periods"]) == (hour(10), 20)
    assert f"Left out: {campaigns.views[:10].sum():,} views" in found.notes[-1]
    assert evaluate(duckdb_project.config, until=hour(10)).row()["basis"] == "shares"


def test_groups_that_differ_on_the_same_arms_prove_nothing(duckdb_project):
    campaigns = play(unequal=0, traffic=100_000, holdout=0.1)
    campaigns.held[:, 1] = np.random.default_rng(0).binomial(campaigns.held[:, 1].astype(int), 0.7)
    store(duckdb_project, campaigns)
    found = evaluate(duckdb_project.config)
    assert found.lift.holdout_gap == pytest.approx(-0.3 * 0.02, rel=0.15)
    assert found.lift.lift_low < 0 < 0.35 < found.lift.lift
    assert "On the same arms, the holdout earns 0.59% a view less" in found.notes[-1]


def test_a_holdout_of_ones_own_is_compared_in_revenue_and_in_clicks(project):
    source = {"holdout": "held", "reward": "revenue", "outcomes": "orders"}
    project.configure(source)
    rows = [
        (hour(at), "home", arm, views, clicks, held, orders, 30.0 * orders)
        for at in range(4)
        for arm, views, clicks, held, orders in [
            ("new", 90_000, 2700, False, 900),
            ("old", 10_000, 400, True, 50),
        ]
    ]
    project.write("events/all.csv", rows, (*COLUMNS, "held", "orders", "revenue"))
    project.run()
    found = evaluate(project.config)
    assert (found.lift.lift, found.lift.gain) == pytest.approx((1, 4 * 450 * 30))
    assert found.click_lift.lift == pytest.approx(-0.25)
    assert (found.lift.verdict, found.click_lift.verdict) == ("lift", "loss")
    # 200 orders of one value: a fixed-horizon interval would be ±14%, and this one is wider.
    assert 1.14 < found.lift.lift_high / 2 + 0.5 < 1.5
    assert "measures whatever served them" in found.summary


@pytest.mark.parametrize("is_mapped", [True, False])
def test_a_closed_loop_through_the_client(duckdb_project, is_mapped):
    project, rates = duckdb_project, {"good": 0.2, "poor": 0.05, "worse": 0.02}
    project.configure(
        {"holdout": "held" if is_mapped else None},
        allocation={"holdout": 0.4},
        arms={"path": "arms.csv"},
    )
    project.write("arms.csv", [("home", arm) for arm in rates], ("slot", "arm"))
    rng, rows = np.random.default_rng(0), [(hour(0), "home", arm, 10, 1, False) for arm in rates]
    for period in range(1, 4):
        project.write(f"events/{period}.csv", rows, (*COLUMNS, "held"))
        project.run(until=hour(period))
        client = Allocations.load(project.config, refresh_seconds=None)
        choices = (client.choose("home", f"{period}-{key}") for key in range(8000))
        rows = [
            (hour(period), "home", c.arm, 1, int(rng.random() < rates[c.arm]), c.holdout)
            for c in choices
        ]
    project.write("events/4.csv", rows, (*COLUMNS, "held"))
    project.run(until=hour(4))
    found = evaluate(project.config)
    assert (found.lift.verdict, found.row()["off_plan_views"]) == ("lift", 0)
    assert found.row()["basis"] == ("holdout" if is_mapped else "shares")
    assert is_mapped or "map that column as source.holdout" in found.notes[-1]
    assert check(project)[0]


def test_proof_comes_about_when_it_was_forecast(duckdb_project):
    """Half of the campaigns with that lift and traffic should have it by then."""

    def campaigns(periods, holdout):
        played = play(slots=300, periods=periods, traffic=2000, unequal=0, holdout=holdout)
        rng, played.shares[:] = np.random.default_rng(periods), np.eye(6)[0] * 0.9994 + 0.0001
        rates = 0.02 * np.array([1.25, *[0.95] * 5])
        played.views = rng.multinomial(played.views.sum(axis=3), played.shares)
        played.rewards = rng.binomial(played.views, rates).astype(float)
        played.held[:, 1] = rng.binomial(played.held[:, 0].astype(int), rates)
        played.means = 0 * played.means + rates
        return played

    def slots(periods, holdout):
        (duckdb_project.folder / "estimator.duckdb").unlink(missing_ok=True)
        store(duckdb_project, campaigns(periods, holdout))
        return evaluate(duckdb_project.config)

    first = slots(12, 0).of_slot("s0000")
    assert first.lift.assumed_lift == pytest.approx(0.25, abs=0.001)
    assert first.lift.days_needed > 100 * first.lift.days_if_advised
    assert f"With holdout = {first.lift.advised_holdout} under" in first.notes[1]
    later = slots(round(24 * first.lift.days_if_advised), first.lift.advised_holdout).slot_rows()
    assert 0.3 < np.mean([row["verdict"] == "lift" for row in later]) < 0.7
