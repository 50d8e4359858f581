"""Queries with :since and :until, as users write them, on databases of every kind."""

import re
import tomllib
import traceback
import tracemalloc
from datetime import date, timedelta
from decimal import Decimal
from uuid import UUID
from zoneinfo import ZoneInfo

import pytest
import sqlalchemy as sa

from estimator import EstimatorError, SettingsError
from estimator.pipeline import perform, roll_up
from estimator.sources import read_arms
from estimator.storage import connect, parse_url
from estimator.storage.connections import connection_url
from estimator.storage.values import arrow_table
from estimator.storage.warehouse import Warehouse, warehouse_of
from tests.conformance.warehouses import *  # noqa: F403
from tests.doc_examples import code_blocks
from tests.pipeline.reference import count
from tests.project import hour
from tests.servers.mariadb import PASSWORD

PAGE = "docs/warehouses.md"
NAMES = {"slot": "page", "arm": "ad"}
SERVERS = [pytest.param(name, marks=pytest.mark.slow) for name in ("mariadb", "clickhouse")]
WHERE = "WHERE ts >= :since AND ts < :until"


@pytest.fixture(params=["sqlite", *SERVERS])
def place(request):
    return request.getfixturevalue(f"{request.param}_place")


@pytest.fixture
def asked(monkeypatch):
    """The bounds of each statement that a warehouse is sent."""
    bounds, fetch = [], Warehouse.fetch

    def watched(self, statement, most=None):
        bounds.append(tuple(piece for piece in statement if not isinstance(piece, str)))
        return fetch(self, statement, most)

    monkeypatch.setattr(Warehouse, "fetch", watched)
    return bounds


def events(hours, minutes=(0, 30, 59), arms="aA"):
    """Some lie right on an hour."""
    moments = [hour(at) + timedelta(minutes=minute) for at in hours for minute in minutes]
    return [(moment, "x", arm, 1, int(arm == "a")) for moment in moments for arm in arms]


def insert(place, rows):
    place.insert([(*row[:3], f"{row[0]:%d%H%M}{row[2]}", *row[3:]) for row in rows])


def count_now(project):
    return perform(project.settings, [roll_up])


def follow(project, add):
    """A first run, one more hour with a late row, and a run with nothing new."""
    batches = events(range(3)), events([3]) + events([1], [0], "b")
    for rows in batches:
        add(rows)
        summary = project.run()
    assert project.counts() == count(batches[0] + batches[1])
    assert count_now(project).rows_read == 0
    return summary


@pytest.mark.parametrize(
    "heading",
    [
        "SQLite",
        *(
            pytest.param(name, marks=pytest.mark.slow)
            for name in ("MySQL and MariaDB", "ClickHouse")
        ),
    ],
)
def test_the_recipes(duckdb_project, request, heading):
    place = request.getfixturevalue(f"{heading.split()[-1].lower()}_place")
    source = tomllib.loads(code_blocks(PAGE, "toml", heading)[0])["source"]
    assert (
        parse_url(source["database"], duckdb_project.folder).drivername
        == place.engine.url.drivername
    )
    source |= {"database": place.url, "query": source["query"].replace("events", place.table)}
    duckdb_project.configure({"path": None, "views": None} | source)
    follow(duckdb_project, lambda rows: insert(place, rows))


@pytest.mark.parametrize(
    ("heading", "package"),
    [
        ("BigQuery", "sqlalchemy-bigquery"),
        ("Snowflake", "snowflake-sqlalchemy"),
        ("Redshift", "sqlalchemy-redshift"),
        ("Databricks", "databricks-sqlalchemy"),
    ],
)
def test_a_missing_driver_is_named(duckdb_project, monkeypatch, heading, package):
    def load(name):  # whatever is installed here, nothing may connect
        if name.startswith(heading.lower()):
            raise sa.exc.NoSuchModuleError(name)
        return real(name)

    real = sa.dialects.registry.load
    monkeypatch.setattr(sa.dialects.registry, "load", load)
    duckdb_project.configure({"path": None} | tomllib.loads(code_blocks(PAGE, "toml", heading)[0]))
    with pytest.raises(SettingsError, match=f"pip install {package}"):
        duckdb_project.run()


FILTERS = [
    "ts BETWEEN :since AND :until",
    "ts > :since AND ts <= :until",
    "date(ts) >= date(:since) AND date(ts) < date(:until)",
    "ts >= :SINCE",
    "ts >= :since AND ts < :until AND ad NOT LIKE '%:since %s' -- it's :until, 100%\n;",
]


@pytest.mark.slow
@pytest.mark.parametrize("where", FILTERS)
def test_each_row_counts_once_however_the_bounds_are_written(duckdb_project, mariadb_place, where):
    query = f"SELECT * FROM {mariadb_place.table} WHERE {where}"
    duckdb_project.configure(mariadb_place.source | NAMES | {"query": query})
    follow(duckdb_project, lambda rows: insert(mariadb_place, rows))


def test_percent_signs_and_colons_reach_the_database(duckdb_project, place):
    query = f"SELECT ts, '1%:b %(c)s \\:d' AS page, ad, views, clicks FROM {place.table}"
    insert(place, events([0], [0], "a"))
    for at, text in enumerate([query, f"{query} {WHERE}"]):
        duckdb_project.configure(place.source | NAMES | {"query": text}, schema=f"s{at}")
        count_now(duckdb_project)
        ((slot,),) = duckdb_project.sql(f"SELECT slot FROM s{at}.counts")
        assert slot.replace("\\", "") == "1%:b %(c)s :d"


def test_a_query_groups_in_the_bandits_own_database(project):
    query = (
        "SELECT date_trunc('hour', ts) AS ts, slot, arm, sum(views) AS views, "
        "sum(clicks) AS clicks FROM events WHERE ts >= :since::timestamptz AND ts < :until "
        "GROUP BY 1, 2, 3"
    )
    project.configure({"path": None, "query": query})
    follow(project, project.load)


@pytest.mark.parametrize("bucket", ["date_trunc('day', ts)", ":since"])
def test_a_sum_that_depends_on_the_bounds_is_refused(duckdb_project, bucket):
    project = duckdb_project
    query = f"SELECT {bucket} AS t, slot, arm, count(*) AS views, 0 AS clicks FROM events"
    project.configure({"path": None, "time": "t", "query": f"{query} {WHERE} GROUP BY ALL"})
    project.load(events(range(3)))
    if bucket != ":since":
        project.run()
    with pytest.raises(SettingsError, match="may be only a part of one"):
        project.run()


@pytest.mark.parametrize("zone", ["America/Los_Angeles", "Asia/Kathmandu"])
def test_times_on_another_zones_clocks(duckdb_project, zone):
    project = duckdb_project
    project.configure({"path": None, "query": f"SELECT * FROM events {WHERE}", "timezone": zone})
    columns = "ts TIMESTAMP, slot TEXT, arm TEXT, views INT, clicks INT"

    def add(rows):
        walls = [(r[0].astimezone(ZoneInfo(zone)).replace(tzinfo=None), *r[1:]) for r in rows]
        project.load(walls, columns=columns)

    follow(project, add)


def test_days_of_utc_are_whole_in_a_bandit_of_another_zone(duckdb_project):
    project = duckdb_project
    query = "SELECT date_trunc('day', ts) t, slot, arm, count(*) AS views, sum(clicks) AS clicks"
    query += " FROM events"
    source = {"path": None, "time": "t", "query": f"{query} {WHERE} GROUP BY ALL"}
    project.configure(source, period="1d", timezone="Pacific/Honolulu")
    project.load(events(range(120), [0], "a"))
    for day in (2, 3):
        project.run(until=hour(24 * day + 10))
    assert list(project.counts().values()) == [(24, 24)] * 4


def test_sqlite_times_with_a_t_and_an_offset(duckdb_project, sqlite_place):
    duckdb_project.configure(sqlite_place.source | NAMES)
    zone = ZoneInfo("America/New_York")

    def add(rows):
        sqlite_place.insert(
            [(r[0].astimezone(zone).isoformat(), *r[1:3], "", *r[3:]) for r in rows]
        )

    follow(duckdb_project, add)


def test_a_table_is_read_by_its_time_column(duckdb_project, place, asked):
    duckdb_project.configure(place.source | NAMES | {"query": None, "table": place.table})
    notes = " ".join(follow(duckdb_project, lambda rows: insert(place, rows)).notes)
    is_whole = place.url.startswith("sqlite")
    assert ("Each run reads all of" in notes, not any(asked)) == (is_whole, is_whole)
    duckdb_project.configure(place.source | {"query": None, "table": "absent"}, schema="other")
    with pytest.raises(EstimatorError, match="Table absent cannot be read"):
        duckdb_project.run()


@pytest.mark.slow
def test_an_hourly_run_scans_five_hours(duckdb_project, mariadb_place, asked, monkeypatch):
    monkeypatch.setattr("estimator.rollup.look_back.FREE_ROWS", 0)
    duckdb_project.configure(mariadb_place.source | NAMES)
    insert(mariadb_place, rows := events(range(60)))
    duckdb_project.run()
    insert(mariadb_place, late := events([60, 56], [5], "b"))
    asked.clear()
    duckdb_project.run(until=hour(61))
    assert sorted(asked) == [(hour(at), hour(at + 1)) for at in (12, 44, 56, 59, 60)]
    assert duckdb_project.counts() == count(rows + late)


def test_an_empty_answer_and_a_column_of_nulls(duckdb_project, place):
    mappings = NAMES | {"clicks": {"sql": "coalesce(clicks, 0) > 0"}}
    duckdb_project.configure(place.source | mappings)
    assert "source.query gave no new rows" in count_now(duckdb_project).notes[0]
    place.insert([(hour(0), "x", "a", None, 5, None)])
    count_now(duckdb_project)
    assert duckdb_project.counts() == {(hour(0), "x", "a"): (5, 0)}


def test_batches_of_different_types_are_one_table(duckdb_project, sqlite_place, monkeypatch):
    monkeypatch.setattr("estimator.storage.warehouse.BATCH_ROWS", 1)
    table = sqlite_place.create("ts, page, ad, views, clicks")
    rows = [(7, 1, None), (7, 2.0, 1), ("7", "3", 0.5), (None, 1, 0)]
    sqlite_place.insert([(hour(0), "x", *row) for row in rows], table)
    duckdb_project.configure(sqlite_place.source | NAMES | {"query": f"SELECT * FROM {table}"})
    count_now(duckdb_project)
    assert duckdb_project.counts() == {(hour(0), "x", "7"): (6, 1.5)}


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([Decimal("1.50"), None], [Decimal("1.50"), None]),
        ([Decimal("NaN"), Decimal(2)], ["NaN", "2"]),
        ([2**64 - 1, 1], ["18446744073709551615", "1"]),
        ([b"\1", b"\0", "é".encode(), b"US\0\0", b"\xff\x00"], ["1", "0", "é", "US", "ff00"]),
        ([UUID(int=1)], ["00000000-0000-0000-0000-000000000001"]),
        ([date(2024, 3, 1), "0000-00-00"], ["2024-03-01", "0000-00-00"]),
        ([{"a": 1}, {"a": "b"}], ['{"a": 1}', '{"a": "b"}']),
    ],
)
def test_what_drivers_return(values, expected):
    assert arrow_table([values])["c0"].to_pylist() == expected


@pytest.mark.parametrize("place", ["sqlite", SERVERS[0]], indirect=True)
def test_rows_stream(place, monkeypatch, tmp_path):
    monkeypatch.setattr("estimator.storage.warehouse.BATCH_ROWS", 100)
    place.insert([(hour(0), "x" * 200, "y" * 200, "z" * 200, n, 0) for n in range(120)])
    query = f"SELECT a.page, a.ad, a.request FROM {place.table} a CROSS JOIN {place.table} b"
    with connect(parse_url(place.url, tmp_path)) as duck:
        warehouse_of(duck).fetch([f"{query} LIMIT 1"])
        tracemalloc.start()
        rows = warehouse_of(duck).fetch([query]).rows
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert (rows, peak < 14_400 * 600 / 4) == (14_400, True)


@pytest.mark.slow
def test_clickhouse_streams_too(clickhouse, tmp_path):
    with connect(parse_url(clickhouse, tmp_path)) as duck:
        assert 0 < warehouse_of(duck).fetch(["SELECT * FROM numbers(3000000)"], most=1).rows < 10**6


def test_the_list_of_arms(duckdb_project, place):
    table = place.create("arm {text}, active {whole}, bid DECIMAL(6, 2), ends_at {time}")
    for key, value in (("table", table), ("query", f"SELECT * FROM {table}")):
        duckdb_project.configure(arms={"database": place.url, key: value})
        if key == "table":
            with pytest.raises(EstimatorError, match="lists no arms"):
                read_arms(None, duckdb_project.settings)
            place.insert([("a", 1, 1.25, None), ("b", 0, 2, None)], table)
        arms = read_arms(None, duckdb_project.settings).sort_by("arm")
        assert arms.select(["arm", "active", "bid", "ends_at"]).to_pydict() == {
            "arm": ["a", "b"], "active": [True, False], "bid": [1.25, 2], "ends_at": [None, None],
        }  # fmt: skip


@pytest.mark.parametrize("section", ["outcomes", "clicks"])
def test_outcomes_find_their_views_without_a_scan_of_the_window(
    duckdb_project, sqlite_place, asked, section
):
    project, place = duckdb_project, sqlite_place
    orders = place.create("ts {time}, request {text}")
    apart = {"database": place.url, "query": f"SELECT * FROM {orders} {WHERE}"}
    apart |= {"time": "ts", "impression": "request"}
    source = NAMES | {"clicks": None, "views": None, "impression": "request", "click_window": "1h"}
    project.configure(place.source | source, **{section: apart})
    insert(place, events(range(120), [0], "a"))
    project.run()
    insert(place, events([120], [0], "a"))
    place.insert([(hour(120), "010200a"), (hour(120), "060000a")], orders)
    asked.clear()
    count_now(project)
    assert {key[0] for key, (_, n) in project.counts().items() if n} == {hour(2), hour(120)}
    assert min(since for since, _ in asked) > hour(24)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"query": "SELECT * FROM t WHERE ts >= ':since'"}, "in quotes. Remove them"),
        ({"query": "SELECT nil"}, "source.query cannot be read.*no such column: nil"),
        ({"database": "sqlite:///absent.db"}, "There is no SQLite file"),
        ({"database": "postgress://me:hunter2@127.0.0.1/shop"}, "correct the start of the URL"),
    ],
)
def test_mistakes_are_named(duckdb_project, sqlite_place, changes, message):
    duckdb_project.configure(sqlite_place.source | changes)
    result = duckdb_project.cli("run")
    assert re.search(message, " ".join(result.stderr.split()))
    assert "hunter2" not in result.output
    assert not (duckdb_project.folder / "absent.db").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (PASSWORD, f"{PASSWORD}2", "refused the login"),
        ("/shop", "/shop?colour=red", "An option in the URL"),
        ("/shop", "/shop?unix_socket={folder}/none", "Cannot reach"),
    ],
)
def test_a_failed_connection_shows_no_password(
    duckdb_project, mariadb_place, monkeypatch, old, new, message
):
    monkeypatch.setattr("estimator.storage.connecting.RETRY_SECONDS", 0)
    url = mariadb_place.url.replace(old, new.format(folder=duckdb_project.folder))
    duckdb_project.configure(mariadb_place.source | {"database": url})
    with pytest.raises(EstimatorError, match=message) as raised:
        duckdb_project.run()
    assert PASSWORD not in "".join(traceback.format_exception(raised.value))
    for file in duckdb_project.folder.glob("estimator.duckdb*"):
        assert PASSWORD.encode() not in file.read_bytes()


@pytest.mark.parametrize(
    ("fields", "extras", "expected"),
    [
        (
            "mysql://me:p%40ss@db/shop",
            {"cursor": "sscursor", "ssl": '{"ca": "ca.pem"}', "charset": "utf8mb4"},
            "mysql+pymysql://me:p%40ss@db/shop?charset=utf8mb4&ssl_ca=ca.pem",
        ),
        (
            "clickhouse://me:pw@db:8443/shop",
            {"secure": True, "session_settings": {"max_threads": 2}},
            "clickhousedb://me:pw@db:8443/shop?secure=true&max_threads=2",
        ),
        (
            "snowflake://me:pw@/ads",
            {
                "account": "xy1",
                "region": "eu-west-1",
                "database": "shop",
                "role": "",
                "warehouse": "w",
            },
            "snowflake://me:pw@xy1.eu-west-1/shop/ads?warehouse=w&timezone=UTC",
        ),
        (
            "databricks://dbc/ads",
            {"token": "dapi1", "http_path": "/sql/1"},
            "databricks://token:dapi1@dbc?http_path=/sql/1&schema=ads",
        ),
        (
            "google_cloud_platform://",
            {"project": "p", "keyfile_dict": "{}", "num_retries": 5},
            "bigquery://p?credentials_base64=e30%3D",
        ),
        ("generic://me@db/shop", {"sqlalchemy_scheme": "db2+ibm_db"}, "db2+ibm_db://me@db/shop"),
    ],
)
def test_airflow_connections_become_urls(tmp_path, fields, extras, expected):
    url = connection_url(sa.make_url(fields), extras).render_as_string(hide_password=False)
    assert parse_url(url, tmp_path) == sa.make_url(expected)
