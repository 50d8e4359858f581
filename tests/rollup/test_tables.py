"""Tables and queries: the look-back, the nightly comparison, and purges."""

from datetime import timedelta

import pytest

from estimator.pipeline import RUN, perform, roll_up
from estimator.storage import Sql
from tests.pipeline.reference import assert_sums, count
from tests.project import TABLE, hour

MINUTE = timedelta(minutes=1)


def events(hours, minutes=(0, 20, 40), arm="a"):
    return [(hour(at) + minute * MINUTE, "x", arm, 10, 1) for at in hours for minute in minutes]


@pytest.fixture
def loaded(project):
    """A hundred hours, counted."""
    project.configure(TABLE, model={"discount": 0.99})
    project.load(rows := events(range(100)))
    project.run()
    return rows


def delete(project, start, end):
    project.sql(f"DELETE FROM events WHERE ts >= '{start}' AND ts < '{end}'")


def test_runs_look_back_two_days_and_the_nightly_further(project, loaded):
    recent, old = events([52], [5], "b"), events([51], [5], "b")
    project.load(recent + old)
    project.run()
    assert_sums(project, count(loaded + recent))
    assert "Restated the period that starts at 2024-03-03 03:00" in project.cli("nightly").stderr
    assert_sums(project, count(loaded + recent + old))
    assert project.run().status == "unchanged"


def test_restate_reads_from_the_given_time(project, loaded):
    project.sql(f"UPDATE events SET clicks = 0 WHERE ts IN ('{hour(5)}', '{hour(10)}')")
    assert project.cli("restate", "--from", hour(10).isoformat()).exit_code == 0
    corrected = [(*row[:4], 0) if row[0] == hour(10) else row for row in loaded]
    assert_sums(project, count(corrected))


def test_clicks_that_move_between_arms_are_noticed(project):
    project.configure(TABLE, model={"discount": 0.9})
    rows = [(hour(at), "x", arm, 10, int(arm == "a")) for at in range(3) for arm in "ab"]
    project.load(rows)
    project.run()
    project.sql(f"UPDATE events SET clicks = 1 - clicks WHERE ts = '{hour(1)}'")
    project.run()
    assert_sums(project, count((*r[:4], 1 - r[4]) if r[0] == hour(1) else r for r in rows))


def test_a_purge_in_mid_period_is_reported_and_erases_nothing(project, loaded):
    delete(project, hour(0), hour(70) + 30 * MINUTE)
    for command in (["run"], ["nightly"], ["restate", "--from", "2024-01-01"], ["rebuild"]):
        assert "Kept the counts" in project.cli(*command).stderr
        assert_sums(project, count(loaded))
    delete(project, hour(71), hour(72))
    project.run()
    assert_sums(project, count(events(at for at in range(100) if at != 71)))
    assert project.cli("rebuild", "--force").exit_code == 0
    assert_sums(project, count(events([70], [40]) + events(range(72, 100))))


@pytest.mark.parametrize("straggler", [0, 30, -400_000])
def test_an_old_row_that_arrives_after_a_purge_does_not_hide_it(project, loaded, straggler):
    delete(project, hour(0), hour(70) + 30 * MINUTE)
    project.load(events([straggler], [0]))
    project.cli("rebuild")
    delete(project, hour(70), hour(80))
    project.cli("rebuild")
    assert project.counts().items() >= count(loaded).items()


def test_late_rows_in_the_first_period_do_not_block_a_correction(project):
    project.configure(TABLE, model={"discount": 0.9})
    project.load(events(range(3), [20, 30]))
    project.run()
    project.load(events([0], [10, 40]))
    delete(project, hour(1), hour(1) + 25 * MINUTE)
    project.run()
    expected = events([0], [10, 20, 30, 40]) + events([1], [30]) + events([2], [20, 30])
    assert_sums(project, count(expected))


def test_a_table_that_is_emptied_and_loaded_again_counts_once(project, loaded):
    project.sql("DELETE FROM events")
    project.run()
    assert_sums(project, count(loaded))
    project.load(loaded + events([100]))
    project.run()
    assert_sums(project, count(loaded + events([100])))


def test_a_new_period_length_is_refused_after_an_unnoticed_purge(project, loaded):
    delete(project, hour(0), hour(1))
    project.configure(TABLE, period="1d")
    assert project.cli("rebuild").exit_code == 1
    assert project.counts() == count(loaded)


def test_force_gives_up_only_the_periods_that_it_names(project, loaded):
    delete(project, hour(0), hour(90))
    project.cli("restate", "--from", hour(80).isoformat(), "--force")
    assert_sums(project, count(events([*range(80), *range(90, 100)])))


def test_a_reload_does_not_make_old_rejected_rows_look_new(project):
    project.configure(TABLE, model={"discount": 0.9})
    rows = events(range(40)) * 10 + events(range(40), [5], arm=None)
    for _ in range(2):
        project.load(rows)
        assert project.run().status == "published"
        project.sql("DELETE FROM events")
        project.run()


def test_a_query_is_a_source(project):
    project.load(events(range(3)) + events(range(3), arm="100%: bot"))
    query = "SELECT * FROM events WHERE arm NOT LIKE '%: bot' -- people:only"
    project.configure({"path": None, "query": query}, model={"discount": 0.9})
    project.run()
    assert_sums(project, count(events(range(3))))


def scans_of_a_run(project, table, until):
    """How often the roll-up scanned a table whole, and how often through an index."""
    scans = []
    query = f"SELECT seq_scan, idx_scan FROM pg_stat_xact_user_tables WHERE relname = '{table}'"

    def watched(job):
        with job.database.transaction():
            roll_up(job)
            scans.append(tuple(job.database.row(Sql(query))))

    assert perform(project.settings, [watched, *RUN[1:]], until=until).rows_read
    return scans[0]


@pytest.mark.parametrize("project", ["postgresql"], indirect=True)
@pytest.mark.parametrize("kind", ["TIMESTAMPTZ", "TIMESTAMP"])
def test_postgres_reads_new_periods_through_the_time_index(project, kind):
    project.sql(
        f"CREATE TABLE events AS SELECT CAST('{hour(0)}' AS {kind}) + n * INTERVAL '1 min' AS ts,"
        " 'x' AS slot, 'a' AS arm, 1 AS views, 0 AS clicks FROM generate_series(0, 99999) AS n;"
        "CREATE INDEX ON events (ts); ANALYZE events"
    )
    project.configure(TABLE, model={"discount": 0.9})
    project.run(until=hour(1600))
    whole, indexed = scans_of_a_run(project, "events", hour(1601))
    assert (whole, indexed > 0) == (0, True)


@pytest.mark.parametrize("project", ["postgresql"], indirect=True)
def test_postgres_skips_old_partitions(project):
    project.sql(
        "CREATE TABLE events (ts TIMESTAMPTZ, slot TEXT, arm TEXT, views BIGINT, clicks BIGINT)"
        " PARTITION BY RANGE (ts);"
        f"CREATE TABLE early PARTITION OF events FOR VALUES FROM ('{hour(0)}') TO ('{hour(24)}');"
        f"CREATE TABLE late PARTITION OF events FOR VALUES FROM ('{hour(24)}') TO (MAXVALUE)"
    )
    project.configure(TABLE, model={"discount": 0.9})
    project.load(events(range(102)))
    project.run(until=hour(100))
    assert scans_of_a_run(project, "early", hour(101))[0] == 0
    assert scans_of_a_run(project, "late", hour(102))[0] > 0


def test_a_rejected_row_counts_once_repaired_to_no_clicks(project, loaded):
    project.load([(hour(90), "x", "b", 10, -1)])
    project.run()
    project.sql("UPDATE events SET clicks = 0 WHERE arm = 'b'")
    project.run()
    assert_sums(project, count([*loaded, (hour(90), "x", "b", 10, 0)]))
