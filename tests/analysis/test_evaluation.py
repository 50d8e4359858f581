from datetime import timedelta

import numpy as np
import pytest

from estimator.analysis import evaluate
from estimator.analysis.evaluation import evaluate_in
from estimator.analysis.serving import serving_check
from estimator.pipeline.daily_sums import keep_daily_sums
from estimator.storage import Sql, reading, writing
from tests.analysis.campaigns import play, store
from tests.project import hour

YEARS_LATER = timedelta(days=800)


def evenly(shares):
    return np.full_like(shares, 1 / shares.shape[-1])


def check(project):
    with reading(project.settings) as db:
        found, _ = serving_check(db, project.settings)
    return found.passed, found.detail


def prune(project, runs):
    with writing(project.settings) as db, db.transaction():
        keep_daily_sums(db, project.settings, runs)
        chosen = f"WHERE run_id <= {max(runs)}"
        db.execute(Sql(f"DELETE FROM bandit.allocation_rows {chosen}"))
        db.execute(Sql(f"UPDATE bandit.runs SET history_rows = 0 {chosen}"))


def test_with_every_arm_well_seen_the_even_split_is_the_plain_mean_of_rates(project):
    campaigns = play(slots=3, explore=0.5, drift=0.1)
    store(project, campaigns)
    row = evaluate(project.config).row()
    even = 3000 * (campaigns.rewards / campaigns.views).mean(axis=3).sum()
    assert row["even_reward"] == pytest.approx(even)
    assert row["lift"] == pytest.approx(campaigns.rewards.sum() / even - 1)
    assert (row["verdict"], row["views"], row["periods"]) == ("lift", 270_000, 30)
    assert (row["window_start"], row["window_end"]) == (hour(0), hour(30))
    assert check(project)[0]


def test_a_simulation_published_after_its_data_goes_by_as_of(project):
    campaigns = play(slots=3, explore=0.2)
    store(project, campaigns, published_after=YEARS_LATER)
    evaluation = evaluate(project.config)
    earned, even = campaigns.true_rewards()
    assert evaluation.lift.gain_low < (earned - even).sum() < evaluation.lift.gain_high
    assert evaluation.row()["periods"] == 30
    assert "as in a simulation" in evaluation.notes[1]


def test_a_publication_within_a_period_counts_for_its_part_of_it(project):
    campaigns = play(periods=4)
    store(project, campaigns, published_after=timedelta(minutes=15))
    rows = project.sql(
        "SELECT planned_share FROM bandit.served_vs_planned ORDER BY period_start, arm"
    )
    expected = 0.25 * campaigns.shares[:-1] + 0.75 * campaigns.shares[1:]
    assert [share for (share,) in rows] == pytest.approx(expected.ravel())
    assert evaluate(project.config).row()["window_start"] == hour(1)


@pytest.mark.parametrize("delay", [timedelta(0), YEARS_LATER])
@pytest.mark.parametrize(("slots", "traffic"), [(3, 3000), (200, 2)])
@pytest.mark.parametrize("habit", [evenly, lambda shares: evenly(shares) * [3, 3, 0, 0, 0, 0]])
def test_logs_from_another_policy_are_not_credited(duckdb_project, delay, slots, traffic, habit):
    campaigns = play(slots=slots, traffic=traffic, server=lambda _, shares: habit(shares), ctr=0.1)
    store(duckdb_project, campaigns, delay)
    evaluation = evaluate(duckdb_project.config)
    assert "not served by this bandit" in evaluation.summary
    assert evaluation.row()["off_plan_views"] == campaigns.views.sum()
    assert not check(duckdb_project)[0]


def test_only_the_slots_and_periods_that_strayed_are_left_out(project):
    def server(period, shares):
        served = shares.copy()
        served[1] = evenly(shares[1]) if period >= 20 else shares[1]
        return served

    store(project, play(slots=2, server=server))
    steady, strayed = evaluate(project.config).slot_rows()
    assert (steady["periods"], steady["off_plan_views"]) == (30, 0)
    assert (strayed["window_end"], strayed["off_plan_views"]) == (hour(20), 30_000)
    flagged = project.sql("SELECT slot, period_start FROM bandit.serving WHERE off_plan ORDER BY 2")
    assert flagged == [("s0001", hour(n)) for n in range(20, 30)]
    passed, message = check(project)
    assert not passed
    assert '1 slot with 50.0% of the traffic ("s0001")' in message


def test_a_server_that_fills_a_few_views_otherwise_neither_fails_nor_skews_the_lift(duckdb_project):
    campaigns = play(traffic=10**6, server=lambda _, shares: 0.95 * shares + 0.05 * evenly(shares))
    store(duckdb_project, campaigns)
    assert check(duckdb_project)[0]
    even = evaluate(duckdb_project.config).lift.even_reward
    assert even == pytest.approx(campaigns.true_rewards()[1].sum(), rel=0.02)


def test_pruning_history_changes_nothing(project):
    store(project, play(slots=2, periods=60), published_after=timedelta(minutes=2))
    before = evaluate(project.config).slot_rows()
    for last in (5, 30, 30, 59):
        prune(project, range(1, last + 1))
        for after, row in zip(evaluate(project.config).slot_rows(), before, strict=True):
            for name, value in row.items():
                assert after[name] == (pytest.approx(value) if type(value) is float else value)
    assert project.sql("SELECT count(*) FROM bandit.daily_sums") == [(2 * 5,)]
    day = evaluate(project.config, start=hour(24), until=hour(48)).row()
    assert (day["window_start"], day["window_end"]) == (hour(24), hour(48))


def test_a_large_history_is_summed_in_pieces_or_skipped_with_a_note(duckdb_project):
    project = duckdb_project
    store(project, play(slots=2))
    whole = evaluate(project.config).lift
    project.sql("UPDATE bandit.runs SET history_rows = 150000")
    assert vars(evaluate(project.config).lift) == pytest.approx(vars(whole))
    with reading(project.settings) as db:
        quick = evaluate_in(db, project.settings, history_rows=1_500_000)
    assert quick.row()["window_start"] == hour(20)
    assert "skips 20 periods" in quick.notes[-1]
    prune(project, range(1, 21))
    assert project.sql("SELECT count(*) FROM bandit.daily_sums") == [(2,)]
    assert vars(evaluate(project.config).lift) == pytest.approx(vars(whole))


def test_a_window_takes_the_periods_within_it(duckdb_project):
    store(duckdb_project, play())
    row = evaluate(duckdb_project.config, start=hour(3), until=hour(10.5)).row()
    assert (row["window_start"], row["window_end"], row["views"]) == (hour(3), hour(10), 21_000)


def test_too_little_data_says_how_much_would_do(duckdb_project):
    world = {"unequal": 0, "explore": 1.0, "ctr": 0.004}
    store(duckdb_project, play(traffic=333, **world))
    evaluation = evaluate(duckdb_project.config)
    assert evaluation.summary.startswith("Too little data")
    # With no weights, the interval is as narrow as it can be: ±49 clicks, which is 10% of 490.
    assert evaluation.lift.views_needed == pytest.approx(9990 * 490 / evaluation.lift.reward, 0.05)
    assert "proving a lift of 10.0% would take about 13 more days" in evaluation.notes[1]


def test_arms_with_no_share_are_reported(duckdb_project):
    store(duckdb_project, play(explore=0, traffic=30_000))
    assert "arms that had no share" in evaluate(duckdb_project.config).notes[-1]


def test_slates_need_positions_in_the_counts(project):
    project.configure(allocation={"positions": 2})
    store(project, play(factors=(1, 0.5)))
    project.sql("UPDATE bandit.cells SET position = 1")
    assert evaluate(project.config).row()["verdict"] == "positions_unknown"
    assert check(project)[0]
