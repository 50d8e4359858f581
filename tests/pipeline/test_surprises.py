"""Bursts, broken tracking and late clicks, as a user meets them."""

import json

import pytest

import estimator
from estimator.analysis import explain
from tests.project import hour

CLICKS = {"a": 0.02, "b": 0.015, "c": 0.005}
VIEWS = {"a": 9000, "b": 600, "c": 400}


def traffic(hours, logged=lambda at, slot, arm: 1):
    return [
        (hour(at), slot, arm, views, round(views * CLICKS[arm] * logged(at, slot, arm)))
        for at in hours
        for slot in "xy"
        for arm, views in VIEWS.items()
    ]


def failed_checks(project):
    checks = json.loads(project.cli("status", "--format", "json").stdout)["checks"]
    return {check["name"]: check["detail"] for check in checks if not check["passed"]}


@pytest.fixture
def settled(project):
    project.write("events/1.csv", traffic(range(40)))
    project.run()
    return project


def test_a_burst_is_set_aside_and_named(settled):
    shares, alpha = settled.shares(), settled.posterior("alpha")
    settled.write("events/2.csv", [*traffic([40]), (hour(40), "x", "c", 300, 300)])
    notes = settled.run().notes
    said = "700 views at 2024-03-02 16:00 UTC brought 302 clicks"
    assert any(note.startswith(f'Slot "x", arm "c": {said}') for note in notes)
    assert explain("x", "a", settled.config).changes[0].startswith(f'Arm "c": {said}')
    assert settled.shares() == pytest.approx(shares, abs=0.005)
    assert settled.posterior("alpha")["x", "c"] <= alpha["x", "c"]
    assert (settled.posterior("weight")["x", "c"], settled.posterior("set_aside")["x", "c"]) == (
        0,
        "burst",
    )
    assert settled.rows("surprises", "period_start", "slot", "arm", "kind") == [
        (hour(40), "x", "c", "burst")
    ]
    assert not failed_checks(settled)

    settled.write("events/2.csv", traffic([40]))
    settled.cli("restate", "--from", hour(40), "--force")
    assert settled.rows("surprises", "slot") == []


def test_a_set_discount_counts_a_burst_but_the_shares_do_not(project):
    project.configure(model={"discount": 1})
    project.write("events/1.csv", [*traffic(range(41)), (hour(40), "x", "c", 300, 300)])
    project.run()
    assert project.posterior("alpha")["x", "c"] == 41 * 2 + 300
    assert project.shares()["x", "a"] > 0.99


@pytest.mark.parametrize(("arms", "named"), [("abc", 'slot "x".'), ("a", 'slot "x" for arm "a".')])
def test_broken_tracking_holds_its_slot_alone_and_is_named(settled, arms, named):
    def logged(at, slot, arm):
        return slot != "x" or arm not in arms

    shares, mean = settled.shares(), settled.posterior("mean")
    for at in (40, 41, 42, 43):
        settled.write(f"events/{at}.csv", traffic([at], logged))
        assert settled.run().status == "published"
        assert [settled.shares()["x", arm] for arm in "abc"] == pytest.approx(
            [shares["x", arm] for arm in "abc"], rel=1e-9
        )
    assert settled.posterior("mean") == pytest.approx(mean, rel=0.02)
    assert named in failed_checks(settled)["tracking"]
    assert "clicks have stopped" in explain("x", "b", settled.config).summary
    assert settled.sql(
        "SELECT DISTINCT slot FROM bandit.allocation WHERE bound_by = 'tracking'"
    ) == [("x",)]

    settled.write("events/44.csv", traffic([44]))
    settled.run()
    assert not failed_checks(settled)
    assert settled.shares()["x", "a"] > 0.99


def test_pausing_the_silent_arm_or_the_check_ends_the_hold(duckdb_project):
    project = duckdb_project
    rows = traffic(range(44), lambda at, slot, arm: at < 40 or (slot, arm) != ("x", "a"))
    project.write("events/1.csv", rows)
    project.run()
    assert set(failed_checks(project)) == {"tracking"}
    project.write("arms.csv", ["b", "c"], ["arm"])
    for settings in ({"arms": {"path": "arms.csv"}}, {"checks": {"click_feed": False}}):
        project.configure(**settings)
        project.run()
        assert not failed_checks(project)
        assert project.shares()["x", "b"] > 0.9


def test_a_shortfall_that_may_be_shared_is_probed(duckdb_project):
    thin = [(hour(40), "x", "a", 10_000, 120), (hour(40), "x", "b", 20, 0)]
    duckdb_project.write("events/1.csv", traffic(range(40)) + thin)
    duckdb_project.run()
    assert duckdb_project.shares()["x", "a"] == pytest.approx(0.85)
    assert duckdb_project.shares()["x", "b"] > 0.14
    assert "other arms are probed" in explain("x", "a", duckdb_project.config).summary


def test_runs_learn_how_late_clicks_are_and_count_views_accordingly(project):
    for now in range(20, 26):
        rows = traffic(range(now), lambda at, *_, now=now: {1: 0.5, 2: 0.8}.get(now - at, 1))
        project.write("events/1.csv", rows)
        project.run()
        assert min(project.shares()[slot, "a"] for slot in "xy") > 0.8
    stored = estimator.read("runs", project.config)["parameters"][-1].as_py()
    assert json.loads(stored)["maturity"] == pytest.approx([0.5, 0.8], abs=0.01)
    alpha, gamma = (project.posterior(name)["x", "a"] for name in ("alpha", "gamma"))
    assert alpha / gamma == pytest.approx(0.02, rel=0.002)
    assert project.rows("surprises", "slot") == []
