"""What goes into the file, and what is left out of it."""

import json
import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

import estimator
from estimator.periods import Calendar
from estimator.report import write_report
from estimator.report.colours import assign_colours
from estimator.report.timeline import timeline
from tests.project import Project, hour


@pytest.fixture(scope="module")
def bandit(tmp_path_factory):
    """Slots s0 to s29 grow in size. The clicks of s0 and s1 stop, and s29 has five arms."""
    project = Project(tmp_path_factory.mktemp("contents"))
    rows = [
        (hour(at), f"s{n}", arm, 3000 + 10 * n, 0 if n < 2 and at > 3 else 120)
        for at in range(8)
        for n in range(30)
        for arm in ("abcde" if n == 29 else "ab")
    ]
    project.write("events/a.csv", rows)
    project.run()
    return project


def report(project, **options):
    page = write_report(project.folder / "r.html", project.config, **options).read_text("utf-8")
    return page, json.loads(re.search(r'id="data">(.*?)</script>', page)[1])


def listed(data):
    return [row[0] for row in data["slots"]]


def test_all_slots_are_listed_unless_fewer_are_asked_for(bandit):
    assert listed(report(bandit)[1]) == [f"s{n}" for n in (1, 0, *range(29, 1, -1))]
    page, data = report(bandit, top=2)
    assert listed(data) == ["s1", "s0", "s29", "s28"]
    assert "Of 30 slots, this lists 4" in page
    data = report(bandit, slots=["s7"])[1]
    assert listed(data) == [each["slot"] for each in data["details"]] == ["s7"]


def test_a_large_bandit_keeps_its_troubled_and_its_largest_slots(bandit, monkeypatch):
    monkeypatch.setattr("estimator.report.slots.MOST_LISTED", 20)
    monkeypatch.setattr("estimator.report.slots.MOST_CHARTED", 3)
    page, data = report(bandit)
    assert len(data["slots"]) == 20
    assert [each["slot"] for each in data["details"]] == ["s1", "s29", "s0"]
    assert "only the 3 largest or troubled slots" in page


def test_arms_and_periods_that_do_not_fit_are_owned_up_to(bandit, monkeypatch):
    monkeypatch.setattr("estimator.report.details.MOST_ARMS", 2)
    monkeypatch.setattr("estimator.report.details._POINTS_A_GROUP", 6)
    (slot,) = report(bandit, slots=["s29"])[1]["details"]
    assert "the 2 of 5 arms" in slot["notes"][0]
    assert slot["skipped"] == 5
    assert [arm["series"]["views"] for arm in slot["arms"]] == [[3290] * 3] * 2
    assert slot["rest"]["series"]["views"] == [3 * 3290] * 3
    assert [arm["views"] for arm in slot["arms"]] == [8 * 3290] * 2


def test_mistakes_are_refused_and_overwrite_nothing(bandit):
    settings = bandit.config.read_text()
    assert "not a web page" in bandit.cli("report", "--output", bandit.config).stderr
    assert bandit.config.read_text() == settings
    result = bandit.cli("report", "--slot", "s290", "--output", bandit.folder / "r.html")
    assert (result.exit_code, 'Did you mean "s29"' in result.stderr) == (2, True)
    with pytest.raises(estimator.SettingsError, match="1 or more"):
        report(bandit, top=0)
    with pytest.raises(estimator.SettingsError, match="up to 1,000"):
        report(bandit, slots=list(map(str, range(1001))))


@pytest.mark.parametrize(
    ("day", "clock"),
    [
        (datetime(2024, 11, 3, 4, tzinfo=UTC), ["00:00", "01:00", "01:30", "02:00", "03:00"]),
        (datetime(2024, 3, 10, 5, tzinfo=UTC), ["00:00", "01:00", "03:00", "04:00", "05:00"]),
    ],
)
def test_the_time_axis_runs_forward_when_the_clocks_change(day, clock):
    calendar = Calendar(timedelta(hours=1), ZoneInfo("America/New_York"))
    first = calendar.period_at(day)
    edges = timeline(range(first, first + 4), calendar)["edges"]
    assert [f"{datetime.fromtimestamp(edge / 1000, UTC):%H:%M}" for edge in edges] == clock


def test_arms_that_meet_differ_in_colour_however_many_there_are():
    slots = [[{"arm": (5 * slot + n) % 300} for n in range(8)] for slot in range(60)]
    assign_colours(slots)
    assert {len({arm["colour"] for arm in arms}) for arms in slots} == {8}
    assert len({(arm["arm"], arm["colour"]) for arms in slots for arm in arms}) == 300
