"""The look-back of a large table: older periods are checked ever more rarely."""

import random
from datetime import timedelta

import pytest

from estimator.rollup.look_back import due_checks
from tests.pipeline.reference import assert_sums, count
from tests.project import TABLE, hour

LARGE = dict.fromkeys(range(-400, 400), 10**6)


def events(hours, minutes=(0, 20, 40), arm="a"):
    return [(hour(at) + timedelta(minutes=m), "x", arm, 10, 1) for at in hours for m in minutes]


@pytest.fixture
def large(project, monkeypatch):
    """Sixty hours, counted, in a table of which no row is free to check."""
    monkeypatch.setattr("estimator.rollup.look_back.FREE_ROWS", 0)
    project.configure(TABLE, model={"discount": 0.99})
    project.load(rows := events(range(60)))
    project.run()
    return rows


def test_an_hourly_run_checks_four_periods():
    assert due_checks(LARGE, 48, 100, 101) == ({52}, {99, 96, 84})


def test_the_newest_rows_are_always_checked():
    assert due_checks(dict.fromkeys(range(100), 5_000), 48, 100, 101).rows == set(range(52, 100))
    sizes = dict.fromkeys(range(100), 100_000)
    assert due_checks(sizes, 48, 100, 101) == ({99, 98, 52}, {96, 84})


@pytest.mark.parametrize("length", [1, 2, 5, 48, 100])
def test_no_row_waits_past_four_times_its_lateness_however_runs_are_missed(length):
    generator, closed, runs = random.Random(length), 0, []
    while closed < 300:
        closing = closed + generator.choice([1, 1, 1, 2, 7, 60])
        runs.append((closed, closing, set.union(*due_checks(LARGE, length, closed, closing))))
        closed = closing
    for period in range(100):
        for late in range(1, length + 1):
            # The runs that come once the period is that old, and so can see the row.
            after = [run for run in runs if run[1] - 1 - period >= late]
            if after[0][0] > period:  # or else the first reading has it
                closed = next(closed for closed, _, due in after if period in due)
                assert closed - period <= min(4 * late, length)


def test_late_rows_are_counted_as_their_periods_come_of_age(project, large):
    project.load(events([59, 56, 55, 44, 30, 12], [5], "b") + events([60]))
    project.run()
    found = events([59, 56, 44, 12], [5], "b") + events([60])
    assert project.counts() == count(large + found)
    project.load(events([61]))
    project.run(until=hour(80))  # periods with no rows age the others too
    project.run(until=hour(80))
    assert project.counts() == count(large + found + events([55, 30], [5], "b") + events([61]))


def test_a_grouped_query_is_sized_by_its_views_and_asked_for_each_period(project):
    query = (
        "SELECT date_trunc('hour', ts) AS ts, slot, arm, sum(views) * 100000 AS views, 0 AS clicks "
        "FROM events WHERE ts >= :since AND ts <= :until GROUP BY 1, 2, 3"
    )
    project.configure({"path": None, "query": query}, model={"discount": 0.99})
    project.load(events(range(60)))
    project.run()
    project.load(events([60, 59, 56, 55, 44, 30, 12], [0], "b"))
    project.run()
    found = {key[0]: views for key, (views, _) in project.counts().items() if key[2] == "b"}
    assert found == {hour(at): 10**6 for at in (60, 59, 56, 44, 12)}


def test_totals_find_a_new_click_and_the_last_check_a_moved_one(project, large):
    project.load([(hour(at), "x", None, 10, 1) for at in (44, 56)] + [(hour(12), "x", "b", 10, 0)])
    project.run()
    project.sql(f"UPDATE events SET clicks = 2 WHERE ts IN ('{hour(59)}', '{hour(56)}')")
    project.sql(f"UPDATE events SET ts = ts + INTERVAL '1 minute' WHERE ts = '{hour(44)}'")
    project.sql(f"UPDATE events SET clicks = 1 - clicks WHERE ts = '{hour(12)}'")
    project.load(events([60]))
    assert project.run().rows_read == 4 + 4 + 3 + 3  # hour 44 has the totals that it had
    counts = project.counts()
    assert [counts[hour(at), "x", "a"] for at in (56, 59)] == [(30, 4)] * 2
    assert counts[hour(12), "x", "b"] == (10, 1)


def test_a_leap_over_empty_periods_checks_those_that_leave(project, large):
    project.load(rows := events([20], [5], "b") + events([60]))
    project.run(until=hour(70))
    assert project.counts() == count(large + rows)


def test_a_run_with_nothing_new_checks_all_of_it(project, large):
    project.load(late := events([13, 30, 58], [5], "b"))
    project.run()
    assert_sums(project, count(large + late))


def test_a_purge_erases_nothing_and_a_correction_still_counts(project, large):
    project.load(bot := [(hour(56) + timedelta(seconds=1), "x", "a", 0, 0)])
    project.sql(
        f"UPDATE events SET ts = '{hour(56) + timedelta(minutes=1)}' WHERE ts = '{hour(56)}'"
    )
    project.run()
    project.sql(f"DELETE FROM events WHERE ts = '{bot[0][0]}' OR ts < '{hour(44)}'")
    project.sql(f"DELETE FROM events WHERE ts = '{hour(44)}'")
    project.sql(f"UPDATE events SET clicks = 0 WHERE ts >= '{hour(56)}' AND ts < '{hour(57)}'")
    project.load(events([60]))
    assert "Kept the counts of 33 periods" in " ".join(project.run().notes)
    corrected = [(*row[:4], 0) if hour(56) <= row[0] < hour(57) else row for row in large]
    assert_sums(project, count(corrected + events([60])))


def test_a_reload_is_held_and_then_checked_whole(project, large):
    project.sql("DELETE FROM events")
    project.load(events([60]) + events(range(30)))
    assert "half loaded" in project.cli("run").stderr
    project.load(events([*range(30, 60), 61]) + events([33], [5], "b"))
    assert project.run().status == "published"
    assert_sums(project, count(events(range(62)) + events([33], [5], "b")))
