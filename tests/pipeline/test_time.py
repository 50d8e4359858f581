"""The clock: --until, zones, long silences and absurd dates."""

import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from estimator import SettingsError
from tests.pipeline.machine import failing_after
from tests.pipeline.reference import assert_sums, count
from tests.project import TABLE, Project, hour

ROWS = [(hour(at), "x", arm, 100, 3 if arm == "a" else 1) for at in range(6) for arm in "ab"]


@pytest.fixture(params=["files", "table"])
def provide(request, project):
    """Gives a function that configures the bandit and fills its source."""

    def fill(rows, **settings):
        project.configure(TABLE if request.param == "table" else None, **settings)
        if request.param == "table":
            project.load(rows)
        else:
            project.write("events/all.csv", rows)

    return fill


def test_until_applies_the_periods_that_end_by_then_and_never_goes_back(project, provide):
    provide(ROWS, model={"discount": 0.9})
    assert project.run(until=hour(-5)).status == "unchanged"
    assert project.run(until=hour(3.9)).as_of == hour(3)
    assert_sums(project, count(ROWS, hour(3)))
    for earlier in (hour(3), hour(1)):
        summary = project.run(until=earlier)
        assert (summary.status, summary.as_of) == ("unchanged", hour(3))
    assert project.run().as_of == hour(6)
    assert project.run(until=hour(9)).periods_applied == 3
    assert project.run().as_of == hour(9)
    assert_sums(project, count(ROWS))


def test_a_period_that_has_not_ended_waits(project, provide, set_clock):
    provide(ROWS, model={"discount": 0.9})
    set_clock(hour(4.5))
    assert project.run(until=hour(99)).as_of == hour(4)
    assert_sums(project, count(ROWS, hour(4)))
    set_clock(hour(5))
    assert project.run().as_of == hour(5)
    assert_sums(project, count(ROWS, hour(5)))


@pytest.mark.parametrize("until", ["0001-01-01", "1970-01-01", "9999-12-31T23:59"])
def test_an_extreme_until_is_harmless(duckdb_project, until):
    duckdb_project.configure(timezone="America/New_York", period="1d")
    duckdb_project.write("events/all.csv", ROWS)
    assert duckdb_project.cli("run", "--until", until).exit_code == (2 if until < "1" else 0)
    assert duckdb_project.cli("run").exit_code == 0
    assert sum(views for views, _ in duckdb_project.counts().values()) == 1200


@pytest.mark.parametrize("year", [1, 1970, 2099, 9999])
def test_one_absurd_date_neither_stalls_nor_moves_the_clock(project, provide, year):
    moment = (
        datetime(year, 12, 31, 23, tzinfo=UTC) if year > 1970 else datetime(year, 1, 1, tzinfo=UTC)
    )
    provide([*ROWS, (moment, "x", "a", 1, 1)], model={"discount": 0.9})
    assert project.run().as_of == hour(6)
    gamma = sum(100 * 0.9**age for age in range(6))
    assert project.posterior("gamma")["x", "a"] == pytest.approx(gamma, rel=1e-9)


@pytest.mark.parametrize("method", ["textbook", "learned"])
def test_an_arm_idle_for_100000_periods_neither_underflows_nor_starves(project, method):
    project.configure(model={"method": method, "discount": 0.5}, arms={"path": "arms.csv"})
    project.write("arms.csv", [("x", "a"), ("x", "b")], ("slot", "arm"))
    project.write("events/old.csv", ROWS)
    project.run()
    for silence in (400, 1000, 1070):  # around the smallest floats
        project.run(until=hour(silence))
    project.configure(
        model={"method": method, "discount": 0.5}, arms={"path": "arms.csv"}, period="1m"
    )
    project.write("events/new.csv", [(hour(1700), "x", "a", 1000, 20)])
    assert project.cli("rebuild").exit_code == 0
    assert project.posterior("gamma") == {("x", "a"): 1000, ("x", "b"): 0}
    assert project.shares()["x", "b"] > 0.1


@pytest.mark.parametrize(("day", "hours"), [("2024-03-10", 23), ("2024-11-03", 25)])
def test_days_of_23_and_25_hours(project, provide, day, hours):
    midnight = datetime.fromisoformat(day).replace(tzinfo=ZoneInfo("America/New_York"))
    start = midnight.astimezone(UTC) - timedelta(days=1)
    rows = [(start + timedelta(hours=at), "x", "a", 1, 0) for at in range(48 + hours)]
    provide(rows, period="1d", timezone="America/New_York", model={"discount": 0.5})
    project.run()
    starts = [start + timedelta(hours=at) for at in (0, 24, 24 + hours)]
    assert project.rows("counts", "period_start", "views") == list(
        zip(starts, (24, hours, 24), strict=True)
    )
    assert project.posterior("gamma") == {("x", "a"): 24 / 4 + hours / 2 + 24}


def test_the_machines_zone_changes_nothing(project):
    """The test server's own zone is not UTC either."""
    rows = [(row[0].replace(tzinfo=None), *row[1:]) for row in ROWS]
    project.write("events/all.csv", rows)
    project.configure(timezone="Asia/Tokyo", model={"discount": 0.9})
    command = [sys.executable, "-m", "estimator", "run", "--until", "2024-03-01T04:00"]
    zone = {"TZ": "America/St_Johns", "PGTZ": "Pacific/Chatham"}
    subprocess.run(command, cwd=project.folder, env=os.environ | zone, check=True)
    shifted = [(row[0] - timedelta(hours=9), *row[1:]) for row in ROWS]
    assert_sums(project, count(shifted, hour(-5)))


def test_an_hour_takes_as_few_statements_after_a_year_as_after_a_week(project, tmp_path_factory):
    statements = []
    for days in (7, 365):
        bandit = Project(tmp_path_factory.mktemp("days"), project.database)
        bandit.configure(schema=f"days{days}", model={"method": "textbook", "discount": 0.9})
        bandit.write("events/all.csv", [(hour(at), "x", "a", 9, 1) for at in range(24 * days)])
        with failing_after(None) as seen:
            assert bandit.run().periods_applied == 24 * days
        assert len(seen) < 300
        bandit.write("events/more.csv", [(hour(24 * days), "x", "a", 9, 1)])
        with failing_after(None) as seen:
            bandit.run()
        statements.append(len(seen))
    assert abs(statements[1] - statements[0]) <= 1  # an old checkpoint may go


def test_a_new_discount_is_recomputed_from_counts_alone(project):
    path = project.write("events/all.csv", ROWS)
    project.run()
    path.unlink()
    for model, discount in (({"discount": 1}, 1), ({"half_life": "2h"}, 0.5**0.5)):
        project.configure(model=model)
        project.run()
        assert project.posterior("discount")["x", "a"] == pytest.approx(discount)
        assert_sums(project, count(ROWS))


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ({"period": "2h"}, "period"),
        ({"timezone": "Asia/Kolkata"}, "timezone"),
        ({"source": {"slot": None}}, "source.slot"),
        ({"source": {"clicks": {"sql": "2 * clicks"}}}, "source.clicks"),
    ],
)
def test_a_change_of_layout_needs_a_rebuild(project, tmp_path_factory, change, name):
    clean = Project(tmp_path_factory.mktemp("clean"))
    for bandit in (project, clean):
        bandit.write("events/all.csv", ROWS)
    project.run()
    for bandit in (project, clean):
        bandit.configure(**change)
    with pytest.raises(SettingsError, match=rf"{name}.* changed .*`estimator rebuild`"):
        project.run()
    assert project.counts() == count(ROWS)
    assert project.cli("rebuild").exit_code == 0
    clean.run()
    assert project.counts() == clean.counts()
    assert project.shares() == pytest.approx(clean.shares(), abs=1e-6)
