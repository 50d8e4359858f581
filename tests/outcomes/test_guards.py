"""Slow and batched outcomes pass; dead, broken and mismatched ones hold the run."""

import pytest

from estimator.errors import HeldError
from tests.project import hour

BY_TIME = {"impression": None, "slot": {"sql": "'x'"}, "arm": {"sql": "'a'"}, "viewed_at": "seen"}


class Site:
    """1,000 views an hour, which bring 20 orders two days later."""

    def __init__(self, project, **outcomes):
        self.project = project
        outcomes = {"path": "orders/*.csv", "time": "ts"} | BY_TIME | outcomes
        project.configure({"clicks": None}, outcomes=outcomes, model={"method": "textbook"})

    def run(self, views, orders, row=lambda at: (hour(at + 0.5), hour(at - 48))):
        """Deliver the views and the orders of all earlier hours, and give the guard's words."""
        self.project.write("events/1.csv", [(hour(at), "x", "a", 1000, 0) for at in range(views)])
        rows = [row(at) for at in range(48, orders)] * 20
        self.project.write("orders/1.csv", rows, ("ts", "seen"))
        self.project.run(until=hour(views))
        return self.project.sql(
            "SELECT detail FROM bandit.checks WHERE name = 'outcomes_feed' ORDER BY run_id"
        )[-1].detail


def test_a_prompt_feed_that_stops_is_held_within_hours_and_recovers(project):
    site = Site(project)
    assert "counted yet" in site.run(40, 40)
    for at in (70, 71, 72):
        assert "keeps up" in site.run(at, at)
    assert "runs 3 hours behind" in site.run(75, 72)
    with pytest.raises(HeldError, match=r"looks dead: since 2024-03-04 00:00 UTC it has brought 0"):
        site.run(76, 72)
    assert "keeps up" in site.run(77, 77)


def test_a_nightly_export_passes_until_it_misses_a_night(duckdb_project):
    site = Site(duckdb_project)
    for views in (96, 97, 119, 120, 144, 167):
        site.run(views, views // 24 * 24)
    with pytest.raises(HeldError, match="looks dead"):
        site.run(176, 144)


def test_a_first_run_notices_a_feed_that_died_unless_it_is_said_to_be_weekly(duckdb_project):
    with pytest.raises(HeldError, match=r"outcomes\.stale_after"):
        Site(duckdb_project).run(200, 150)
    assert "runs 2 days behind" in Site(duckdb_project, stale_after="8d").run(200, 150)


def test_rejected_orders_hold_the_run_and_those_with_no_view_do_not(duckdb_project):
    site = Site(duckdb_project)
    site.run(60, 60, lambda at: (hour(at), hour(at - 48) if at % 4 == 0 else ""))
    with pytest.raises(HeldError, match=r"were rejected.*unreadable viewed_at: soon"):
        site.run(62, 62, lambda at: (hour(at), hour(at - 48) if at < 60 else "soon"))
    site.run(62, 62)


def test_orders_that_never_match_and_a_wrong_path_hold_the_run(duckdb_project):
    with pytest.raises(HeldError, match=r"None of 240 rows of \[outcomes\] has a view"):
        Site(duckdb_project, arm={"sql": "'A'"}).run(60, 60)
    duckdb_project.sql("DROP SCHEMA bandit CASCADE")
    with pytest.raises(HeldError, match=r"Check outcomes\.path"):
        Site(duckdb_project, path="odrers/*.csv").run(60, 60)


def test_dead_clicks_are_noticed_beside_living_orders(duckdb_project):
    outcomes = {"path": "orders.csv", "time": "ts"} | BY_TIME
    duckdb_project.configure(outcomes=outcomes, model={"method": "textbook"})
    duckdb_project.write("orders.csv", [(hour(at), hour(at)) for at in range(9)], ("ts", "seen"))
    views = [(hour(at), "x", "a", 1000, 50 * (at < 6)) for at in range(9)]
    duckdb_project.write("events/1.csv", views)
    with pytest.raises(HeldError, match="The click feed looks dead"):
        duckdb_project.run()
