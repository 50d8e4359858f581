"""Trino reads values as the other engines do. Its queries are slow to start, so these are few."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from estimator.errors import SettingsError
from estimator.storage.templates import literal
from tests.project import hour
from tests.scale.conftest import trino  # noqa: F401  a fixture
from tests.sources.reading import DAY, read, used
from tests.sources.test_arms import arms
from tests.sources.test_values import ISO, SPELLINGS

NEW_YORK = "America/New_York"


@pytest.fixture
def configure(duckdb_project, trino):  # noqa: F811
    def configure(query, source=None, **settings):
        location = {"path": None, "query": query, "database": trino.url}
        duckdb_project.configure(location | (source or {}), **settings)
        return duckdb_project

    return configure


def texts(rows):
    values = ", ".join(f"({literal((f'{n:03}', *row))})" for n, row in enumerate(rows))
    return f"SELECT 's' AS slot, * FROM (VALUES {values}) AS t (arm, ts, views, clicks)"


def test_times_and_counts_written_as_text(configure):
    found = sorted(read(configure(texts([(t, "7.0", "true") for t in ISO]))), key=lambda r: r.arm_1)
    assert [row.seconds for row in found] == [SPELLINGS[text] for text in ISO]
    assert {(row.views, row.clicks) for row in found} == {(7, 1)}
    with pytest.raises(SettingsError, match=r"source\.time holds"):
        read(configure(texts([("13/03/2024 0:00", "1", "0")])))


def hours(time):
    return (
        f"SELECT {time} AS ts, 's' AS slot, 7e0 AS arm, DECIMAL '2.0' AS views, TRUE AS clicks "
        "FROM (SELECT TIMESTAMP '2024-03-01 00:00:00.000000 UTC' + n * INTERVAL '1' HOUR AS t "
        "FROM UNNEST(sequence(0, 71)) AS g (n))"
    )


@pytest.mark.parametrize(
    "time",
    [
        "t",
        f"CAST(t AT TIME ZONE '{NEW_YORK}' AS TIMESTAMP)",
        f"CAST(CAST(t AT TIME ZONE '{NEW_YORK}' AS TIMESTAMP) AS VARCHAR)",
        "CAST(to_unixtime(t) AS INTEGER)",
    ],
    ids=["instant", "wall", "text", "seconds"],
)
def test_a_span_of_times(configure, time):
    project = configure(hours(time), {"timezone": NEW_YORK, "clicks": {"sql": "views > 1"}})
    expected = [(DAY + 3600 * number, "s", "7", 2, 1) for number in (30, 31)]
    assert used(read(project, [(hour(30), hour(32))])) == expected


@pytest.mark.parametrize(
    "time", ["date(t)", "CAST(date(t) AS VARCHAR)", "CAST(date_format(t, '%Y%m%d') AS INTEGER)"]
)
def test_a_span_of_dates(configure, time):
    project = configure(hours(time), {"timezone": "UTC"}, timezone=NEW_YORK, period="1d")
    start = datetime(2024, 3, 2, tzinfo=ZoneInfo(NEW_YORK))
    rows = read(project, [(start, start + timedelta(days=1))], timeless=False)
    assert [row.seconds for row in rows] == [start.timestamp()] * 24


def test_arms(duckdb_project, trino):  # noqa: F811
    query = "SELECT 7 AS arm, '10%' AS max_share, DATE '2024-03-01' AS starts_at, 'no' AS active"
    (arm,) = arms(duckdb_project, query=query, database=trino.url)
    assert (arm["slot"], arm["arm"], arm["max_share"], arm["active"]) == (None, "7", 0.1, False)
    assert arm["starts_at"] == hour(-9)


def test_views_and_orders_in_trino(duckdb_project, trino):  # noqa: F811
    rows = (
        "(SELECT n, TIMESTAMP '2024-03-01 00:00:00.000000 UTC' + n * INTERVAL '1' HOUR AS ts "
        "FROM UNNEST(sequence(0, 5)) AS numbers (n))"
    )
    views = f"SELECT ts, n AS request, 'x' AS slot, 'a' AS arm FROM {rows}"
    orders = f"SELECT ts, CAST(n / 3 AS VARCHAR) AS request, n AS id, n * 1.5 AS paid FROM {rows}"
    place = {"path": None, "database": trino.url, "time": "ts", "impression": "request"}
    duckdb_project.configure(
        place | {"query": views, "views": None, "clicks": None},
        outcomes=place | {"query": orders, "id": "id", "reward": "paid"},
    )
    duckdb_project.run()
    earned = {0: 4.5, 1: 18}
    assert duckdb_project.counts() == {(hour(n), "x", "a"): (1, earned.get(n, 0)) for n in range(6)}
