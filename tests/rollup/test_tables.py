"""Tables and queries: the look-back, the nightly comparison, and purges."""

from datetime import timedelta

import pytest

from estimator.pipeline import RUN, perform, roll_up
from estimator.storage import Sql
from tests.pipeline.reference import assert_sums, count
from tests.project import TABLE, hour
from tests.rollup.sources import accept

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
    accept(project)
    assert project.counts() == count(events([70], [40]) + events(range(71, 100)))


PURGES = {
    "a stray row stays": "ts > '2024-03-01 00:00:00+00'",
    "clicked rows stay": "clicks = 0",
    "one small arm goes": "arm = 'rare'",
}


@pytest.mark.parametrize("purge", PURGES)
def test_a_partial_purge_erases_nothing(project, purge):
    project.configure(TABLE, model={"discount": 0.9})
    sizes = [(0, "a", 1, 1), (9, "a", 200, 0), (30, "rare", 1, 0), (50, "b", 100, 0)]
    rows = [(hour(at) + m * MINUTE, "x", *rest) for at in range(20) for m, *rest in sizes]
    project.load(rows)
    project.run()
    project.sql(f"DELETE FROM events WHERE ts < '{hour(12)}' AND {PURGES[purge]}")
    assert project.cli("nightly").exit_code == 0
    assert_sums(project, count(rows))
    status = project.cli("status")
    assert (status.exit_code, "12 periods, the first at 2024-03-01 00:00" in status.stdout) == (
        0,
        True,
    )


def test_scattered_deletions_are_corrections(project):
    project.configure(TABLE, model={"discount": 0.9})
    rows = [
        (hour(at) + timedelta(seconds=9 * n), "x", f"arm {n % 40}", 1, int(n % 7 == 0))
        for at in range(3)
        for n in range(400)
    ]
    project.load(rows)
    project.run()
    bots = ", ".join(f"'{row[0]}'" for row in rows[::41])
    project.sql(f"DELETE FROM events WHERE ts IN ({bots})")
    project.run()
    assert_sums(project, count(set(rows) - set(rows[::41])))


def test_retention_by_the_minute_does_not_wear_a_period_down(project):
    project.configure(TABLE, model={"discount": 0.9})
    project.load(rows := events(range(3), range(60)))
    project.run()
    for minutes in (1, 2, 61, 62):
        delete(project, hour(0), hour(0) + minutes * MINUTE)
        project.run()
    assert_sums(project, count(rows))


def test_late_rows_add_to_a_purged_period(project, loaded):
    delete(project, hour(0), hour(70))
    project.load(late := events([60], [50]))
    project.run()
    project.load(among_the_purged := [(hour(61) + 7 * MINUTE, "x", "a", 1, 1)])
    project.run()
    assert project.cli("rebuild").exit_code == 0
    assert_sums(project, count(loaded + late + among_the_purged))


def test_a_period_that_lost_one_arm_takes_the_others_corrections(project):
    project.configure(TABLE, model={"discount": 0.9})
    project.load(events(range(4)) + events(range(4), arm="b"))
    project.run()
    project.sql(f"DELETE FROM events WHERE arm = 'b' AND ts < '{hour(3)}'")
    project.run()
    project.sql("UPDATE events SET clicks = 0 WHERE arm = 'a'")
    project.run()
    unclicked = [(*row[:4], 0) for row in events(range(4))]
    assert_sums(project, count(unclicked + events(range(4), arm="b")))


def test_a_hold_ends_when_the_source_goes_on_without_the_lost_rows(project):
    project.configure(TABLE, model={"discount": 0.9})
    project.load(rows := events(range(4)) + events(range(4), arm="b"))
    project.run()
    project.sql("DELETE FROM events WHERE arm = 'b'")
    assert project.cli("run").exit_code == 1
    project.load(events([4]))
    assert project.run().status == "published"
    assert_sums(project, count(rows + events([4])))


def test_a_table_that_is_drained_after_each_run_is_not_held(project):
    project.configure(TABLE, model={"discount": 0.9})
    for at in range(3):
        project.load(events([at]))
        assert project.run().status == "published"
        project.sql("DELETE FROM events")
    assert_sums(project, count(events(range(3))))


@pytest.mark.parametrize("straggler", [0, 30, -400_000])
def test_an_old_row_that_arrives_after_a_purge_does_not_hide_it(project, loaded, straggler):
    delete(project, hour(0), hour(70) + 30 * MINUTE)
    project.load(events([straggler], [0]))
    project.cli("rebuild")
    delete(project, hour(70), hour(80))
    project.cli("rebuild")
    assert project.counts().items() >= count(loaded).items()


@pytest.mark.parametrize("order", ["ts", "arm, ts", "clicks, arm"])
def test_a_table_in_mid_reload_keeps_its_counts_and_its_allocation(project, order):
    def traffic(hours):
        return events(hours) + [(*row[:4], 3) for row in events(hours, arm="b")]

    project.configure(TABLE, model={"discount": 0.99})
    project.load(traffic(range(60)))
    project.run()
    before = project.rows("allocation", "run_id", "share")
    project.load(traffic(range(61)), "reloaded")
    for rows, command in ((0, "run"), (30, "nightly"), (200, "run"), (300, "run")):
        project.sql(
            f"DELETE FROM events; INSERT INTO events SELECT * FROM reloaded ORDER BY {order} "
            f"LIMIT {rows}"
        )
        result = project.cli(command)
        assert (result.exit_code, "half loaded" in result.stderr) == (1, True)
        assert project.counts().items() >= count(traffic(range(60))).items()
        assert project.rows("allocation", "run_id", "share") == before
    status = project.cli("status")
    assert (status.exit_code, "--force" in status.stdout) == (1, True)
    project.sql("DELETE FROM events; INSERT INTO events SELECT * FROM reloaded")
    assert project.run().status == "published"
    assert project.cli("nightly").exit_code == 0
    assert_sums(project, count(traffic(range(61))))
    assert "every row that was counted" in project.cli("status").stdout


def test_the_command_that_status_names_ends_a_hold(project, loaded):
    delete(project, hour(98), hour(100))
    assert project.cli("run").exit_code == 1
    accept(project)
    assert_sums(project, count(events(range(98))))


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
        assert project.cli("run").exit_code == 1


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
