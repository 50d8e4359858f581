"""The checks before publishing, and `estimator status`."""

import json

import numpy as np
import pytest

from estimator import EstimatorError, HeldError
from tests.pipeline.reference import assert_sums, count
from tests.project import TABLE, Project, hour

FIXED = {"discount": 0.9}


def traffic(hours, views=1000, clicks=30, arms="ab"):
    return [(hour(at), "x", arm, views, clicks) for at in hours for arm in arms]


def live(project):
    return project.rows("allocation", "run_id", "slot", "arm", "share")


def status(project):
    result = project.cli("status", "--format", "json")
    checks = json.loads(result.stdout)["checks"]
    return result.exit_code, {check["name"] for check in checks if not check["passed"]}


def test_a_dead_click_feed_holds_until_repaired_and_leaves_no_trace(project, tmp_path_factory):
    project.write("events/good.csv", good := traffic(range(10)))
    project.run()
    before = live(project)
    project.write("events/next.csv", traffic([10, 11], clicks=0))
    for _ in range(2):
        result = project.cli("run")
        assert result.exit_code == 1
        assert "click feed looks dead: since 2024-03-01 10:00" in result.stderr
        assert live(project) == before
    assert project.rows("runs", "run_id", "status")[-1] == (3, "held")
    assert status(project) == (1, {"last_run", "click_feed"})

    project.write("events/next.csv", repaired := traffic([10, 11], clicks=25))
    assert project.run().status == "published"
    assert status(project) == (0, set())
    assert_sums(project, count(good + repaired))
    clean = Project(tmp_path_factory.mktemp("clean"))
    clean.write("events/all.csv", good + repaired)
    clean.run()
    assert project.shares() == pytest.approx(clean.shares(), abs=0.01)


def test_a_click_feed_stays_dead_however_long(project):
    project.configure(model=FIXED)
    project.write("events/good.csv", traffic(range(10)))
    project.run()
    project.write("events/dead.csv", traffic(range(10, 1500), clicks=0))
    with pytest.raises(HeldError, match="click feed"):
        project.run()
    project.configure(model=FIXED, checks={"click_feed": False})
    assert project.run().status == "published"


def statuses(project, *deliveries):
    """Write each delivery over the last, and run."""
    found = []
    for rows in deliveries:
        project.write("events/all.csv", rows)
        found.append(json.loads(project.cli("run", "--format", "json").stdout)["status"])
    return found


def test_a_stray_click_does_not_end_the_hold_but_a_revived_feed_does(duckdb_project):
    dead = traffic(range(10)) + traffic(range(10, 200), clicks=0)
    stray = dead + traffic([200], clicks=1)
    revived = stray + traffic([201], clicks=20)
    assert statuses(duckdb_project, dead, stray, revived) == ["held", "held", "published"]


def test_clicks_that_always_run_behind_are_not_a_dead_feed(duckdb_project):
    def until(views, clicks):
        return traffic(range(clicks)) + traffic(range(clicks, views), clicks=0)

    deliveries = until(10, 8), until(11, 9), until(12, 10), until(13, 10)
    assert statuses(duckdb_project, *deliveries) == ["held", "published", "published", "held"]


def test_a_half_finished_backfill_stays_held(duckdb_project):
    dead = traffic(range(10)) + traffic(range(10, 20), clicks=0)
    half = traffic(range(15)) + traffic(range(15, 21), clicks=0)
    assert statuses(duckdb_project, dead, half) == ["held", "held"]


def test_a_table_repaired_after_a_long_hold_is_read_back_to_the_break(project):
    project.configure(TABLE, model=FIXED)
    project.load(traffic(range(10)))
    project.run()
    project.load(traffic(range(10, 200), clicks=0))
    with pytest.raises(HeldError):
        project.run()
    project.sql("UPDATE events SET clicks = 30")
    project.run()
    assert_sums(project, count(traffic(range(200))))


@pytest.mark.parametrize(("views", "rate"), [(3, 0.3), (60, 0.004), (2000, 0.001), (500, 0)])
def test_sparse_clicks_trip_nothing(duckdb_project, views, rate):
    random = np.random.default_rng(views)
    clicks = random.binomial(views, rate, 200)
    rows = [(hour(at), "x", "a", views, clicks[at]) for at in range(200)]
    duckdb_project.configure(model=FIXED)
    duckdb_project.write("events/all.csv", rows)
    clickless = np.convolve(clicks == 0, np.ones(5))[:200]
    for at in sorted(np.argsort(-clickless, kind="stable")[:4]):
        assert duckdb_project.run(until=hour(int(at) + 1)).status == "published"


def test_a_source_is_stale_only_after_it_was_fresh(project, set_clock):
    project.configure(model=FIXED)
    project.write("events/1.csv", traffic(range(10)))
    set_clock(hour(500))
    assert project.run().status == "published"
    assert project.run().status == "unchanged"
    project.write("events/2.csv", traffic(range(10, 500)))
    project.run()
    before = live(project)
    set_clock(hour(503))
    assert (project.run().status, status(project)) == ("unchanged", (0, set()))
    set_clock(hour(503.5))
    assert status(project) == (1, {"fresh_source"})
    with pytest.raises(HeldError, match=r"stale.* ended 3\.5 hours ago"):
        project.run()
    assert live(project) == before
    assert project.run(until=hour(502)).status == "published"
    project.write("events/3.csv", traffic([502]))
    assert project.run().status == "published"
    assert status(project) == (0, set())


@pytest.mark.parametrize(
    ("rows", "silence"),
    [
        (traffic(at for at in range(90) if 9 <= at % 24 < 18), 16),
        (traffic(range(90), 1, 0, "a"), 12),
    ],
    ids=["closed at night", "a view an hour"],
)
def test_a_usual_silence_is_not_staleness(duckdb_project, set_clock, rows, silence):
    duckdb_project.write("events/1.csv", rows)
    set_clock(hour(90))
    duckdb_project.run()
    set_clock(hour(90 + silence))
    assert duckdb_project.run().status == "unchanged"
    duckdb_project.configure(checks={"stale_after": "6h"})
    with pytest.raises(HeldError, match="past the limit of 6 hours"):
        duckdb_project.run()


def test_rejected_rows_are_weighed_by_their_views(project):
    project.configure(model=FIXED)
    slight = [(hour(at), "x", None, 1, 0) for at in range(10) for _ in range(20)]
    project.write("events/1.csv", traffic(range(10)) + slight)
    summary = project.run()
    assert (summary.status, summary.rows_read, summary.rows_rejected) == ("published", 220, 200)
    before = live(project)
    heavy = project.write("events/2.csv", [*traffic([10]), (hour(10), "x", None, 500, 0)])
    for _ in range(2):
        with pytest.raises(HeldError, match=r"20\.00% of new views.*no arm.*events/2\.csv"):
            project.run()
    assert live(project) == before
    project.write(heavy, traffic([10]))
    assert project.run().status == "published"


def test_a_purge_does_not_hide_a_bad_batch(duckdb_project):
    project = duckdb_project
    old = project.write("events/1.csv", [*traffic(range(50)), (hour(0), "x", None, 3000, 0)])
    project.run()
    old.unlink()
    project.write("events/2.csv", [(hour(50), "x", None, 2000, 0)])
    with pytest.raises(HeldError, match="Rejected rows"):
        project.run()


def test_deleting_a_bad_file_ends_the_hold(duckdb_project):
    duckdb_project.write("events/1.csv", traffic(range(5)))
    duckdb_project.run()
    bad = duckdb_project.write(
        "events/2.csv", [(None, "x", "a", 2000, 0), (hour(5), "x", None, 900, 0)]
    )
    assert duckdb_project.cli("run").exit_code == 1
    bad.unlink()
    assert duckdb_project.run().status == "published"


def test_a_few_bad_rows_in_a_small_file_trip_nothing_but_all_bad_rows_do(duckdb_project):
    duckdb_project.write("events/1.csv", [(hour(0), "x", None, 5, 0)])
    with pytest.raises(HeldError, match="Nothing was published"):
        duckdb_project.run()
    assert status(duckdb_project) == (1, {"publication", "last_run", "rejected_rows"})
    duckdb_project.write("events/2.csv", traffic([0], views=5, clicks=1))
    assert duckdb_project.run().status == "published"


@pytest.mark.parametrize("wrong", [float("nan"), 0.25])
def test_shares_that_do_not_tile_are_never_published(project, monkeypatch, wrong):
    from estimator.allocation import allocate

    def faulty(*arguments, **options):
        allocation = allocate(*arguments, **options)
        allocation.share_to[0] = wrong
        return allocation

    project.write("events/1.csv", traffic([0]))
    project.run()
    before = live(project)
    project.write("events/2.csv", traffic([1]))
    monkeypatch.setattr("estimator.allocation.policy.allocate", faulty)
    with pytest.raises(EstimatorError, match="shares of slot x do not"):
        project.run()
    assert live(project) == before
    assert status(project) == (1, {"last_run"})


def test_status_of_a_bandit_that_never_ran(project):
    result = project.cli("status")
    assert (result.exit_code, "Start with `estimator run`" in result.stderr) == (1, True)


def test_status_is_healthy_after_replaying_history(duckdb_project):
    rows = traffic(range(12), clicks=60, arms="a") + traffic(range(12), clicks=5, arms="b")
    duckdb_project.write("events/1.csv", rows)
    for at in (4, 8, 12):
        duckdb_project.run(until=hour(at))
    result = duckdb_project.cli("status")
    assert (result.exit_code, result.stdout.split()[0]) == (0, "Healthy.")
