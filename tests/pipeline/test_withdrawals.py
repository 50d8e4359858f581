"""Unfilled traffic, and arms that must leave whatever else is wrong."""

from datetime import UTC, datetime, timedelta

import pyarrow.parquet as pq
import pytest

from estimator import EstimatorError
from tests.pipeline.reference import assert_tiled
from tests.pipeline.test_arms import list_arms, traffic
from tests.project import hour

PAUSED = {"arm": "a", "active": False}


def tiled(project):
    assert_tiled(project.rows("allocation", "slot", "position", "share_from", "share_to"))


def shares(project, table="allocation"):
    rows = project.sql(f"SELECT arm, share FROM bandit.{table} WHERE position = 1")
    return dict(map(tuple, rows))


@pytest.fixture
def served(duckdb_project):
    project = duckdb_project
    project.write("events/1.csv", traffic(range(3)))
    list_arms(project, *"abc")
    project.run()
    return project


@pytest.mark.parametrize("positions", [1, 2])
def test_small_caps_hold_and_the_rest_is_one_unfilled_row(project, positions):
    project.write("events/1.csv", traffic(range(3)))
    caps = {"arm": "a", "max_share": "5%"}, {"arm": "b", "max_share": "10%"}
    list_arms(project, *caps, allocation={"positions": positions})
    assert not project.run().notes
    assert shares(project) == pytest.approx({"a": 0.05, "b": 0.1, None: 0.85})
    tiled(project)
    weights = "SELECT arm, sum(share_to - share_from) FROM bandit.slates GROUP BY arm"
    if positions > 1:
        assert dict(map(tuple, project.sql(weights))) == pytest.approx(
            {"a": 0.1, "b": 0.2, None: 1.7}
        )
    project.write(
        "events/2.csv", [(hour(3), "x", "a", 5000, 300), (hour(3), "x", "b", 10_000, 300)]
    )
    project.run()
    assert project.rows("serving", "off_plan") == [(False,)]
    planned = project.rows("served_vs_planned", "arm", "planned_share")
    assert dict(planned) == pytest.approx({"a": 1 / 3, "b": 2 / 3})
    report = project.folder / "report.html"
    for command in (
        ["status"],
        ["explain", "--slot", "x", "--arm", "a"],
        ["evaluate"],
        ["report", "--output", report],
    ):
        assert project.cli(*command).exit_code == 0, command
    assert "the other 85.0%" in report.read_text()
    assert project.cli("rollback").exit_code == 0
    assert shares(project) == pytest.approx({"a": 0.05, "b": 0.1, None: 0.85})


def test_rows_carry_their_rank_and_end(served):
    end = datetime(2099, 6, 1, 12, tzinfo=UTC)
    list_arms(served, "a", "b", {"arm": "c", "bid": 4, "ends_at": end})
    served.run()
    rows = served.rows("allocation", "arm", "rank", "ends_at")
    assert rows == [("a", 1, None), ("b", 3, None), ("c", 2, end)]
    assert served.rows("allocation", "arm", "draw_mean")[2][1] == pytest.approx(0.04, rel=0.05)


def break_source(project):
    project.write("events/2.csv", [(1, 2)], ("other", "columns"))
    list_arms(project, PAUSED, *"bc")


def await_rebuild(project):
    list_arms(project, *"bc", period="2h")


def break_a_row(project):
    list_arms(project, PAUSED, {"arm": "b", "bid": "much"}, "c")


def break_settings(project):
    list_arms(project, {"arm": "a", "ends_at": "2020-01-01"}, *"bc", allocation={"explore": 7})


@pytest.mark.parametrize("fault", [break_source, await_rebuild, break_a_row, break_settings])
def test_a_withdrawal_is_published_though_the_run_fails(served, fault):
    fault(served)
    for _ in range(2):
        assert served.cli("run").exit_code
        assert shares(served) == pytest.approx({"b": 0.99, "c": 0.01}, abs=0.011)
    assert served.rows("allocation", "arm", "rank") == [("b", 1), ("c", 2)]
    assert served.posterior("live") == {("x", "a"): False, ("x", "b"): True, ("x", "c"): True}
    assert [row[1] for row in served.rows("runs", "run_id", "status")] == [
        *("published", "failed", "published", "failed")
    ]
    if (copy := served.folder / "published/bandit/allocation.parquet").exists():
        assert pq.read_table(copy)["arm"].to_pylist() == ["b", "c"]
    (served.folder / "events/2.csv").unlink(missing_ok=True)
    list_arms(served, *"abc")
    served.run()
    assert shares(served)["a"] > 0.9


def test_a_withdrawal_leaves_the_failure_in_status(served):
    break_source(served)
    assert "without the arms" in served.cli("run").stderr
    assert "FAILED  last_run" in served.cli("status").stdout


@pytest.mark.parametrize(("fails", "positions"), [(False, 1), (True, 2)])
def test_the_last_arm_of_a_slot_and_of_its_fallback_can_go(project, fails, positions):
    settings = {"source": {"slot": ["slot", "device"]}, "allocation": {"positions": positions}}
    columns = ("ts", "slot", "device", "arm", "views", "clicks")
    project.write("events/1.csv", [(hour(0), "x", "phone", "a", 100, 5)], columns)
    list_arms(project, "a", **settings)
    project.run()
    list_arms(project, PAUSED, **settings | ({"period": "2h"} if fails else {}))
    assert project.cli("run").exit_code == (2 if fails else 0)
    assert project.rows("allocation", "slot", "arm", "share") == [("x|phone", None, 1)]
    assert project.rows("fallback_allocation", "slot", "arm") == [("*|*", None), ("x|*", None)]
    assert not project.sql("SELECT * FROM bandit.slates WHERE arm IS NOT NULL")


def test_a_failed_run_brings_an_end_forward_but_adds_no_arm(project):
    project.write("events/1.csv", traffic(range(3)))
    list_arms(served := project, *"abc")
    project.run()
    end = datetime.now(UTC).replace(microsecond=0) + timedelta(hours=5)
    list_arms(served, {"arm": "a", "ends_at": end}, *"bcd", period="2h")
    with pytest.raises(EstimatorError, match="rebuild"):
        served.run()
    assert served.rows("allocation", "arm", "ends_at") == [("a", end), ("b", None), ("c", None)]
    tiled(served)


def test_rows_for_the_start_of_a_slot_are_checked(duckdb_project):
    project, source = duckdb_project, {"slot": ["slot", "device"]}
    columns = ("ts", "slot", "device", "arm", "views", "clicks")
    project.write("events/1.csv", [(hour(0), "home", "phone", "a", 100, 5)], columns)
    list_arms(project, {"slot": "Home", "arm": "a"}, source=source)
    assert any('starts with "Home|"' in note for note in project.run().notes)
    rows = {"slot": "home", "arm": "a"}, {"slot": "home|*", "arm": "a", "bid": 2}
    list_arms(project, *rows, source=source)
    with pytest.raises(EstimatorError, match="more than once"):
        project.run()
