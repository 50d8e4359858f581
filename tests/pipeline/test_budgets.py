"""Budgets and goals through whole runs."""

from datetime import UTC, datetime, timedelta
from functools import partial

import numpy as np
import pytest

from estimator import EstimatorError, HeldError
from estimator.pipeline import advance, draw_shard, perform, price_campaigns, publish, roll_up
from tests.doc_examples import code_blocks
from tests.pipeline.test_arms import list_arms, traffic
from tests.pipeline.test_withdrawals import shares
from tests.project import hour

CTR = {"a": 0.06, "b": 0.03, "c": 0.01}


def delivery(project, *columns):
    return {row[0]: row[1:] for row in project.rows("delivery", "campaign", *columns)}


def serve(project, rng, first, hours=1, requests=20_000):
    """Writes the events of a server that follows the allocation, and stops at `ends_at`."""
    mixed = "share + coalesce(holdout * (holdout_share - share), 0)"
    rows = project.sql(f"SELECT slot, arm, {mixed}, ends_at FROM bandit.allocation WHERE share > 0")
    events = []
    for at in range(first, first + hours):
        for slot, arm, share, end in rows:
            part = np.clip((end - hour(at)) / timedelta(hours=1), 0, 1) if end else 1
            views = rng.poisson(requests * (1 + 0.4 * np.sin(at * np.pi / 12)) * share * part)
            if arm and views:
                events.append((hour(at), slot, arm, views, rng.binomial(views, CTR[arm])))
    project.write(f"events/{first}.csv", events)
    return events


@pytest.fixture
def run_at(set_clock, monkeypatch):
    """Runs five minutes past an hour, by the wall clock."""

    def run(project, at):
        moment = hour(at) + timedelta(minutes=5)
        set_clock(moment)
        monkeypatch.setattr("estimator.pipeline.commit.now", lambda: moment)
        return project.run()

    return run


def history(project, hours=12, slots="x"):
    requests = [20_000 * (1 + 0.4 * np.sin(at * np.pi / 12)) for at in range(hours)]
    rows = [
        (hour(at), slot, arm, round(views / 3), round(views / 3 * ctr))
        for at, views in enumerate(requests)
        for slot in slots
        for arm, ctr in CTR.items()
    ]
    project.write("events/history.csv", rows)


@pytest.mark.parametrize("holdout", [0, 0.1])
def test_a_flight_ends_on_its_budget_and_its_goal(duckdb_project, run_at, holdout):
    project, rng = duckdb_project, np.random.default_rng(0)
    flight = {"starts_at": hour(24), "ends_at": hour(34)}
    history(project, 24, "xy")
    budget, goal = {"arm": "a", "bid": 2, "budget": 8000}, {"arm": "c", "view_goal": 90_000}
    list_arms(project, budget | flight, "b", goal | flight, allocation={"holdout": holdout})
    for at in range(24, 34):
        run_at(project, at)
        serve(project, rng, at)
    bounds = project.rows("allocation", "slot", "arm", "bound_by")[:3]
    assert [bound for *_, bound in bounds] == ["budget", None, "view_goal"]
    run_at(project, 34)
    flown = [(key[2], *sums) for key, sums in project.counts().items() if key[0] >= hour(24)]
    spend = 2 * sum(clicks for arm, _, clicks in flown if arm == "a")
    views = sum(views for arm, views, _ in flown if arm == "c")
    assert 0.98 <= spend / 8000 <= 1.01
    assert views == pytest.approx(90_000, rel=0.01)
    assert delivery(project, "spent") == {"a": (spend,), "c": (views,)}


def test_when_runs_stop_so_does_the_spending(duckdb_project, run_at, set_clock):
    project, rng = duckdb_project, np.random.default_rng(0)
    history(project, 24)
    list_arms(
        project, {"arm": "a", "budget": 5000, "starts_at": hour(24), "ends_at": hour(72)}, "b"
    )
    run_at(project, 24)
    events = serve(project, rng, 24, hours=48, requests=38_000)
    assert 0.8 * 5000 < sum(row[4] for row in events if row[2] == "a") <= 5000
    set_clock(hour(70))
    assert '"a" stopped at 2024-03-0' in project.cli("status").stdout


def test_a_lone_arm_comes_back_the_next_day_though_no_event_came(project, run_at):
    history(project)
    list_arms(project, {"arm": "a", "daily_budget": 1000})
    for at in 12, 20:
        run_at(project, at)
        assert shares(project) == {"a": 0, None: 1}
        assert delivery(project, "state") == {"a": ("spent",)}
    run_at(project, 24)
    assert shares(project)["a"] == pytest.approx(1000 / 0.06 / (24 * 20_000), rel=0.3)


def test_spend_follows_bids_corrections_and_arms_that_leave(project):
    def sold(bid, *arms):
        rows = [{"arm": arm, "campaign": "spring", "bid": bid, "budget": 1e6} for arm in arms]
        list_arms(project, *rows, "c", {"slot": "y", "arm": "a", "bid": 100})
        project.run()
        return delivery(project, "spent")["spring"][0]

    project.write("events/1.csv", traffic(range(2)) + traffic(range(2), slot="y"))
    assert sold(2, *"ab") == 2 * 2 * (60 + 30 + 30)
    assert sold(3, *"ab") == 480
    project.write("events/2.csv", traffic([2]))
    assert sold(3, *"ab") == 480 + 3 * 90
    project.write("events/late.csv", [(hour(0) + timedelta(minutes=9), "x", "a", 7, 5)])
    assert sold(3, "a") == 750 + 2 * 5
    assert project.cli("prune", "--counts-before", hour(2).isoformat()).exit_code == 0
    assert sold(3, "a") == 760


def test_a_rollback_does_not_revive_a_spent_campaign(project):
    project.write("events/1.csv", traffic(range(2)))
    list_arms(project, {"arm": "a", "budget": 400}, *"bc")
    project.run()
    assert shares(project)["a"] > 0.5
    project.write("events/2.csv", traffic(range(2, 8)))
    project.run()
    assert project.cli("rollback").exit_code == 0
    assert shares(project)["a"] == 0
    assert delivery(project, "state", "spent") == {"a": ("spent", 480)}


def test_a_rollback_goes_on_pacing(duckdb_project):
    project = duckdb_project
    list_arms(project, {"arm": "a", "budget": 400}, *"bc")
    for at in range(2):
        project.write(f"events/{at}.csv", traffic([at]))
        project.run()
    project.cli("rollback")
    assert shares(project)["a"] > 0.5
    project.write("events/2.csv", traffic(range(2, 8)))
    with pytest.raises(HeldError):
        project.run()
    assert shares(project)["a"] == 0


def test_a_withdrawal_hands_a_budgeted_arm_no_more(duckdb_project):
    project, budgeted = duckdb_project, {"arm": "a", "daily_budget": 800}
    project.write("events/1.csv", traffic(range(3)))
    list_arms(project, budgeted, "b")
    project.run()
    before, ends = shares(project)["a"], project.rows("allocation", "arm", "ends_at")[0][1]
    assert datetime.now(UTC) < ends < datetime.now(UTC) + timedelta(hours=12)
    list_arms(project, budgeted, period="2h")
    assert project.cli("run").exit_code
    assert shares(project) == pytest.approx({"a": before, None: 1 - before})
    assert delivery(project, "served_until") == {"a": (ends,)}


def test_a_held_run_puts_no_end_off_and_counts_the_missing_clicks(duckdb_project):
    project, budgeted = duckdb_project, {"arm": "a", "daily_budget": 5000}
    project.write("events/1.csv", traffic(range(6)))
    list_arms(project, budgeted, *"bc")
    project.run()
    (end,) = delivery(project, "served_until")["a"]
    project.write("events/2.csv", traffic(range(6, 9), dict.fromkeys("abc", 0)))
    list_arms(project, budgeted, "b")
    with pytest.raises(HeldError, match="click feed"):
        project.run()
    until, pending = delivery(project, "served_until", "pending")["a"]
    assert until <= end
    assert pending == pytest.approx(3 * 60, rel=0.1)


def test_every_arm_can_be_paused_and_rolled_back(duckdb_project):
    project = duckdb_project
    project.write("events/1.csv", traffic(range(2)))
    for active in True, False:
        list_arms(project, {"arm": "a", "budget": 400, "active": active})
        project.run()
    assert project.cli("rollback").exit_code == 0
    assert (shares(project), delivery(project, "state")) == ({None: 1}, {"a": ("paused",)})


def test_mapped_draws_publish_what_one_task_would(project):
    history(project, 3, "wxyz")
    list_arms(project, {"arm": "a", "daily_budget": 9000}, "b", "c")
    shards = [partial(draw_shard, shard=shard, shards=2) for shard in range(2)]
    perform(project.settings, [roll_up, advance, price_campaigns, *shards])
    assert len(project.rows("drawn_shards", "shard")) == 3
    perform(project.settings, [publish])
    mapped = project.shares()
    project.sql("UPDATE bandit.runs SET revision = NULL")
    assert project.run().status == "published"
    assert project.shares() == pytest.approx(mapped, abs=1e-9)


@pytest.mark.parametrize("start", [12, 20])
def test_a_goal_that_cannot_be_met_is_named_at_once(duckdb_project, run_at, start):
    project = duckdb_project
    history(project)
    goal = {"arm": "c", "view_goal": 1e6, "max_share": 0.5}
    list_arms(project, "a", goal | {"starts_at": hour(start), "ends_at": hour(36)})
    assert any('"c" will get about' in note for note in run_at(project, 12).notes)
    (state, projected) = delivery(project, "state", "projected")["c"]
    assert (state, projected) == ("short", pytest.approx(10_000 * (36 - start), rel=0.35))
    assert "FAILED  delivery" in project.cli("status").stdout
    project.cli("report", "--output", page := project.folder / "report.html")
    assert "will get about" in page.read_text()
    assert "1,000,000</td>" in page.read_text()


def test_with_no_traffic_yet_a_campaign_starts_small_and_fallbacks_get_its_price(duckdb_project):
    project, source = duckdb_project, {"slot": ["slot", "device"]}
    columns = ("ts", "slot", "device", "arm", "views", "clicks")
    list_arms(project, {"slot": "x", "arm": "a", "daily_budget": 200}, "b", source=source)
    project.run()
    assert dict(project.rows("fallback_allocation", "arm", "share")[:1]) == {"a": 0.1}
    rows = [(hour(0), "x", "phone", arm, 5000, 5000 * CTR[arm] / 2) for arm in "ab"]
    project.write("events/1.csv", rows, columns)
    project.run()
    stand_in = project.sql("SELECT share, ends_at FROM bandit.fallback_allocation WHERE arm = 'a'")
    assert stand_in[0].share < 0.1
    assert stand_in[0].ends_at


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([{"arm": "a", "budget": -5}], 'has budget "-5"'),
        ([{"arm": "a", "view_goal": "lots"}], 'has view_goal "lots"'),
        ([{"arm": x, "campaign": "s", "budget": ord(x)} for x in "ab"], '"s" a budget of 97'),
        ([{"arm": "a", "Total budget": 5}], "Rename it to budget"),
        ([{"arm": "a", "Daily cap": 5}], "Rename it to daily_budget"),
        ([{"arm": "a", "budget": 5, "campaign_id": 7}], "Rename it to campaign"),
    ],
)
def test_a_doubtful_list_is_refused(duckdb_project, rows, words):
    list_arms(duckdb_project, *rows)
    with pytest.raises(EstimatorError, match=words):
        duckdb_project.run()


def test_the_example_of_the_docs(duckdb_project, run_at):
    project, page = duckdb_project, "docs/budgets.md"
    clicks = {"shoes": 90, "boots": 60, "launch": 15, "house": 30}
    project.write("events/1.csv", traffic(range(24), clicks, "home", views=3000))
    list_arms(project, "house", model={})
    (project.folder / "arms.csv").write_text(code_blocks(page, "csv")[0])
    run_at(project, 24)
    (query,) = code_blocks(page, "sql")
    states = [(row.campaign, row.kind, row.state) for row in project.sql(query)]
    assert states == [
        ("launch", "view_goal", "binding"),
        ("spring", "budget", "free"),
        ("spring", "daily_budget", "binding"),
    ]
