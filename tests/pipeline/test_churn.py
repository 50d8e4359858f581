"""A catalogue whose arms come and go."""

import numpy as np
import pytest

from tests.pipeline.reference import assert_sums, count
from tests.project import hour

FIXED = {"method": "textbook", "discount": 0.999}


def day_of(day, rng, new=40):
    """Arms live for two days, and most have too few views ever to be owed many."""
    born = [first for first in (day - 1, day) if first >= 0]
    arms = [f"{first}-{number}" for first in born for number in range(new)]
    return [(hour(24 * day), "x", arm, 20, rng.binomial(20, 0.02)) for arm in arms]


@pytest.mark.parametrize("runs", [[40], range(4, 41, 4)], ids=["at once", "in steps"])
def test_short_lived_arms_retire_and_then_leave_the_hourly_work(project, runs):
    rng = np.random.default_rng(0)
    project.configure(period="1d")
    project.write("events/1.csv", [row for day in range(40) for row in day_of(day, rng)])
    for day in runs:
        project.run(until=hour(24 * day))
        assert {arm.split("-")[0] for _, arm in project.shares()} == {str(day - 2), str(day - 1)}
    assert len(project.posterior("alpha")) <= 17 * 40


def test_an_arm_that_rests_at_night_outlives_the_churn_around_it(duckdb_project):
    rows = [(hour(at), "x", f"{at}-{number}", 50, 1) for at in range(70) for number in range(3)]
    rows += [(hour(at), "x", "daytime", 500, 30) for at in range(70) if at % 24 < 8]
    duckdb_project.write("events/1.csv", rows)
    duckdb_project.run()
    live = {arm for _, arm in duckdb_project.shares()}
    assert "daytime" in live
    assert len(live) == 24 * 3 + 1


@pytest.mark.parametrize("back_by", ["a view", "the list", "a late row"])
def test_a_dormant_arm_comes_back_with_its_evidence(project, back_by):
    project.configure(model=FIXED)
    rows = [(hour(at), "x", "old", 1000, 50) for at in range(3)]
    rows += [(hour(at), "x", "a", 1000, 10) for at in range(0, 402, 2)]
    project.write("events/1.csv", rows)
    for until in (3, 200, 380, 401):
        project.run(until=hour(until))
    assert list(project.posterior("alpha")) == [("x", "a")]
    if back_by == "the list":
        project.write("arms.csv", [["a"], ["old"]], ["arm"])
        project.configure(model=FIXED, arms={"path": "arms.csv"})
    else:
        rows.append((hour(401 if back_by == "a view" else 300), "x", "old", 10, 1))
        project.write("events/2.csv", rows[-1:])
    project.run()
    assert project.shares()["x", "old"] > 0.9
    assert_sums(project, count(rows))
