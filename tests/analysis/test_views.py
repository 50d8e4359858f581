"""The views and `evaluate`, on what the real pipeline writes."""

import json

import pytest

import estimator
from estimator.analysis import evaluate
from tests.analysis.served import serve
from tests.project import hour

RATES = {"home": {"a": 0.01, "b": 0.03, "c": 0.012}, "search": {"a": 0.05, "b": 0.02}}


def read(project, table):
    return estimator.read(table, project.config).to_pylist()


def test_the_views_agree_with_the_history(project):
    project.configure(allocation={"explore": 0.2})
    serve(project, RATES, periods=3, traffic=600)
    shares = {
        (row["run_id"], row["slot"], row["arm"]): row["share"]
        for row in read(project, "allocation_history")
    }
    leaders = [(row["slot"], row["arm"], row["share"]) for row in read(project, "leaders")]
    assert leaders == [
        ("home", "b", shares[3, "home", "b"]),
        ("search", "a", shares[3, "search", "a"]),
    ]
    moves = {(row["slot"], row["arm"]): row["change"] for row in read(project, "movers")}
    assert moves
    for slot, arms in RATES.items():
        for arm in arms:
            change = shares[3, slot, arm] - shares[2, slot, arm]
            assert moves.get((slot, arm), 0) == pytest.approx(change)
    history = read(project, "arm_history")
    assert {(row["run_id"], row["slot"], row["arm"]): row["share"] for row in history} == shares
    served = read(project, "served_vs_planned")
    assert len(served) == 10
    for row in served:
        run = {hour(1): 1, hour(2): 2}[row["period_start"]]
        assert row["planned_share"] == pytest.approx(shares[run, row["slot"], row["arm"]])
        assert row["served_share"] == pytest.approx(row["views"] / 600)


def test_lift_outlasts_pruning_and_status_shows_a_server_that_strays(project):
    project.configure(allocation={"explore": 0.2}, history={"max_rows": 10})
    serve(project, RATES, periods=4)
    (before,) = json.loads(project.cli("evaluate", "--format", "json").stdout)
    assert (before["verdict"], before["periods"]) == ("lift", 3)
    assert "agree with the allocation" in project.cli("status").stdout

    assert project.cli("prune").exit_code == 0
    assert min(row["run_id"] for row in read(project, "allocation_history")) > 1
    assert json.loads(project.cli("evaluate", "--format", "json").stdout) == [pytest.approx(before)]

    project.write("events/even.csv", [(hour(4), "home", arm, 9000, 150) for arm in "abc"])
    project.run()
    assert "do not follow the allocation" in project.cli("status").stdout
    assert evaluate(project.config).row()["lift"] == pytest.approx(before["lift"])
    assert "Left out: 27,000 views" in project.cli("evaluate").stdout


def test_where_losers_are_starved_the_model_s_belief_is_given_apart(project):
    project.configure(model={"method": "textbook", "discount": 1}, allocation={"explore": 1e-4})
    serve(project, {"home": {"a": 0.01, "b": 0.03}}, periods=3, traffic=50_000)
    evaluation = evaluate(project.config)
    assert evaluation.lift.verdict == "too_little_data"
    assert evaluation.lift.believed_lift == pytest.approx(0.03 / 0.02 - 1, abs=0.05)
    assert "the model's own beliefs" in evaluation.summary
    assert (
        "With holdout = 0.02 under [allocation], it would take under a day" in evaluation.notes[-1]
    )
