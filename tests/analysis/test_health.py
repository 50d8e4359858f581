import json
from datetime import UTC, datetime, timedelta

import pytest

from estimator import HeldError
from estimator.wording import duration
from tests.project import hour


def status(project):
    result = project.cli("status", "--format", "json")
    found = json.loads(result.stdout)
    return result.exit_code, {c["name"]: c["outcome"] for c in found["checks"]}, found["slots"]


def even(times, slots="x", clicks=(60, 5)):
    return [
        (time, slot, arm, 1000, count)
        for time in times
        for slot in slots
        for arm, count in zip("ab", clicks, strict=True)
    ]


def test_old_history_gets_no_tick_for_freshness_or_serving(project):
    project.configure(timezone="Asia/Tokyo")
    project.write("events/1.csv", even(map(hour, range(6))))
    project.run(until=hour(3))
    ran = project.cli("run").stdout
    code, outcomes, slots = status(project)
    unmade = {name for name, outcome in outcomes.items() if outcome != "passed"}
    assert (code, unmade, slots) == (0, {"fresh_source", "serving"}, {})
    assert (2, "fresh_source", True, False) in project.rows(
        "checks", "run_id", "name", "passed", "made"
    )
    text = project.cli("status").stdout
    assert text.startswith("Healthy. 2 checks were not made.")
    assert "\n-       fresh_source   Not checked: " in text
    assert " years ago" in text
    for printed in (ran, text):
        assert "as of 2024-03-01 15:00 JST" in printed
        assert not any(word in printed for word in ("UTC", "+00:00", "tile"))


def test_every_troubled_slot_is_named_with_its_trouble(project):
    now = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    times = [now - timedelta(hours=n) for n in (4, 3, 2, 1)]
    crowded = [f"c: {n}" for n in range(12)]
    arms = [("", "a", ""), ("", "b", ""), *((s, arm, 0.6) for s in crowded for arm in "ab")]
    project.write("arms.csv", arms, ("slot", "arm", "min_share"))
    project.configure(arms={"path": "arms.csv"})
    project.write("events/1.csv", even(times, ["x", *crowded]))
    project.run(until=times[2])
    project.run()
    code, outcomes, slots = status(project)
    assert (code, outcomes["serving"], outcomes["fresh_source"]) == (1, "failed", "passed")
    assert slots.pop("x") == ["Views do not follow the allocation"]
    assert sorted(slots) == sorted(crowded)
    assert "min_share values add up to 1.2" in slots["c: 3"][0]


def test_checks_that_are_off_or_were_not_reached_say_so(duckdb_project):
    project = duckdb_project
    project.write("events/1.csv", even(map(hour, range(6))))
    project.run()
    project.write("events/2.csv", even(map(hour, range(6, 8)), clicks=(0, 0)))
    with pytest.raises(HeldError):
        project.run()
    _, outcomes, _ = status(project)
    assert (outcomes["click_feed"], outcomes["share_limits"]) == ("failed", "not made")
    project.configure(checks={"click_feed": False})
    project.run()
    code, outcomes, _ = status(project)
    assert (code, outcomes["click_feed"], outcomes["tracking"]) == (0, "not made", "not made")


def test_durations_read_as_people_say_them():
    spoken = {
        0.001: "less than a minute", 0.25: "15 minutes", 1: "1 hour", 3.4: "3.5 hours",
        30: "30 hours", 50: "2 days", 24 * 40: "40 days", 24 * 200: "6.5 months",
        24 * 2376.4: "6.5 years",
    }  # fmt: skip
    assert {hours: duration(timedelta(hours=hours)) for hours in spoken} == spoken
