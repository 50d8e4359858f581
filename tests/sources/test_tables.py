from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from estimator.errors import EstimatorError
from estimator.sources import table_events
from estimator.storage import Sql, connect, parse_url
from tests.project import COLUMNS, hour
from tests.sources.reading import DAY, problems, read, used

TABLE = {"path": None, "table": "events"}
SPANS = [(None, hour(2)), (hour(30), hour(33)), (hour(70), None)]
NEW_YORK = "America/New_York"
TIMES = {
    "instant": "t",
    "wall": f"t AT TIME ZONE '{NEW_YORK}'",
    "text": "CAST(t AS VARCHAR)",
    "seconds": "CAST(extract(epoch FROM t) AS INTEGER)",
    "fractional seconds": "CAST(extract(epoch FROM t) AS DOUBLE PRECISION)",
    "milliseconds": "CAST(extract(epoch FROM t) AS BIGINT) * 1000",
    "nanoseconds": "CAST(extract(epoch FROM t) AS BIGINT) * 1000000000",
}


def create(project, time):
    project.sql(
        f"CREATE TABLE events AS SELECT {time} AS ts, 's' AS slot, 7 AS arm, 2 AS views, "
        "TRUE AS clicks FROM ("
        "SELECT TIMESTAMPTZ '2024-03-01 00:00:00Z' + n * INTERVAL '1 hour' AS t "
        "FROM generate_series(0, 71) AS g (n) UNION ALL SELECT NULL) AS hours"
    )


@pytest.mark.parametrize("kind", TIMES)
def test_spans_are_half_open_whatever_the_time_column(project, kind):
    create(project, TIMES[kind])
    project.configure(TABLE | {"timezone": NEW_YORK})
    expected = [(DAY + 3600 * number, "s", "7", 2, 1) for number in (0, 1, 30, 31, 32, 70, 71)]
    rows = read(project, SPANS, timeless=False)
    assert (used(rows), problems(rows)) == (expected, [])
    assert [row.problem for row in read(project, [], timeless=True)] == ["no time"]


@pytest.mark.parametrize(
    "time",
    ["CAST(t AS DATE)", "CAST(replace(CAST(CAST(t AS DATE) AS VARCHAR), '-', '') AS INTEGER)"],
)
@pytest.mark.parametrize("zone", ["Asia/Tokyo", NEW_YORK])
def test_a_span_of_dates(project, time, zone):
    create(project, time)
    project.configure(TABLE | {"timezone": "UTC"}, timezone=zone, period="1d")
    start = datetime(2024, 3, 2, tzinfo=ZoneInfo(zone))
    rows = read(project, [(start, start + timedelta(days=1))], timeless=False)
    assert [row.seconds for row in rows] == [start.timestamp()] * 24


def test_an_infinite_time_is_unreadable(project):
    create(project, "coalesce(t, 'infinity')")
    project.configure(TABLE)
    assert problems(read(project, [], timeless=True)) == ["unreadable time: infinity"]
    assert problems(read(project, [(None, None)], timeless=False)) == []


@pytest.mark.parametrize("kind", ["instant", "wall", "milliseconds"])
def test_postgresql_can_use_an_index(duckdb_project, postgres_url, kind):
    project = duckdb_project
    project.database = postgres_url
    create(project, TIMES[kind])
    project.sql("CREATE INDEX ON events (ts)")
    project.configure(TABLE | {"timezone": NEW_YORK})
    with connect(parse_url(postgres_url, project.folder)) as database:
        database.execute(Sql("SET enable_seqscan = off"))
        events = table_events(database, project.settings, SPANS[1:], timeless=True)
        plan = str(database.rows(Sql(f"EXPLAIN {events}")))
    assert "Index Cond" in plan
    assert "Seq Scan" not in plan


def test_odd_names_and_types(project):
    project.sql(
        'CREATE TABLE "Ad: 100%" AS SELECT TIMESTAMP \'2024-03-01\' AS "TS", '
        "CAST('00000000-0000-0000-0000-000000000007' AS UUID) AS \"枠\", "
        'CAST(12345678901234567890 AS DECIMAL(22, 2)) AS "a""b", '
        'CAST(3 AS DECIMAL(9, 2)) AS views, CAST(NULL AS REAL) AS "c:%s"'
    )
    project.configure(TABLE | {"table": "Ad: 100%", "slot": "枠", "arm": 'a"b', "clicks": "c:%s"})
    slot = "00000000-0000-0000-0000-000000000007"
    assert used(read(project)) == [(DAY, slot, "12345678901234567890", 3, 0)]


def test_an_empty_part_of_a_composite_slot_is_a_value(project):
    columns = "ts TIMESTAMPTZ, slot TEXT, arm TEXT, views BIGINT, clicks FLOAT8, zip INTEGER"
    rows = [(hour(0), slot, "a", 10, 1, code) for slot in ("s", "", None) for code in (7, None)]
    expected = {"s|7": 10, "s|": 10, "|7": 20, "|": 20}
    project.load(rows, columns=columns)
    project.write("events/a.csv", rows, (*COLUMNS, "zip"))
    for schema, source in (("of_table", TABLE), ("of_file", {})):
        project.configure(source | {"slot": ["slot", "zip"]}, schema=schema)
        assert project.run().rows_rejected == 0
        assert dict(project.sql(f"SELECT slot, views FROM {schema}.counts")) == expected


def test_a_query_with_expressions(project):
    create(project, "t")
    query = "SELECT * FROM events WHERE slot LIKE 's%'; -- all of them"
    project.configure({"path": None, "query": query, "clicks": {"sql": "views > 1"}})
    assert used(read(project, SPANS[:1]))[0] == (DAY, "s", "7", 2, 1)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"table": "evnets"}, "Table evnets cannot be read"),
        ({"table": "EVENTS", "arm": "arms"}, 'no column "arms".*Did you mean "arm"'),
        ({"arm": {"sql": "ARRAY[arm]"}}, "source.arm holds lists"),
        ({"time": "clicks"}, "source.time holds true and false"),
        ({"views": {"sql": "nonesuch + 1"}}, "Correct the sql of source.views"),
    ],
)
def test_mistakes_are_explained(project, source, message):
    create(project, "t")
    project.configure(TABLE | source)
    with pytest.raises(EstimatorError, match=message):
        read(project)


def test_text_in_a_duckdb_file_that_is_only_read(duckdb_project):
    project = duckdb_project
    state, project.database = project.database, "duckdb:///source.duckdb"
    columns = ", ".join(f"{name} TEXT" for name in COLUMNS)
    project.load([("13/03/2024 10:00", "s", "a", "1,200", "3")], columns=columns)
    source, project.database = TABLE | {"database": project.database}, state
    project.configure(source, timezone="Europe/Berlin")
    project.run()
    assert project.counts() == {(hour(12 * 24 + 9), "s", "a"): (1200, 3)}
