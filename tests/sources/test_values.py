"""Times, numbers and ids mean the same in a file and in a table."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from estimator.errors import SettingsError
from estimator.storage.templates import literal
from tests.project import COLUMNS, Project
from tests.sources.reading import DAY, read

TEN = DAY + 10 * 3600


# Only DuckDB reads every spelling; PostgreSQL takes ISO 8601 and plain numbers.
everywhere = pytest.mark.parametrize("load", ["csv", "duckdb", "postgresql"], indirect=True)
on_postgresql = pytest.mark.parametrize("load", ["postgresql"], indirect=True)


@pytest.fixture(params=["csv", "duckdb"])
def load(request, tmp_path):
    """Gives a function that stores rows as text, and reads them back in order."""
    if request.param == "postgresql":
        project = Project(tmp_path, request.getfixturevalue("postgres_url"))
    else:
        project = Project(tmp_path)

    def load(rows, source=None, **settings):
        rows = [(ts, "s", f"{n:05}", views, clicks) for n, (ts, views, clicks) in enumerate(rows)]
        source = source or {}
        if request.param == "csv":
            project.write("events/a.csv", rows)
        else:
            values = ", ".join(f"({literal(row)})" for row in rows)
            query = f"SELECT * FROM (VALUES {values}) AS t ({', '.join(COLUMNS)})"
            source = source | {"path": None, "query": query}
        project.configure(source, **settings)
        return sorted(read(project), key=lambda row: row.arm_1)

    return load


def seconds(load, times, source=None, **settings):
    return [row.seconds for row in load([(t, "1", "0") for t in times], source, **settings)]


SPELLINGS = {
    "2024-03-01 10:00:00": TEN,
    "2024-03-01T10:00:00.250": TEN + 0.25,
    "2024-03-01T10:00:00Z": TEN,
    "2024-03-01T10:00Z": TEN,
    "2024-03-01 19:00:00+09:00": TEN,
    "2024-03-01 19:00:00 +0900": TEN,
    "2024-03-01 19:00:00 +09:00": TEN,
    "2024-03-01 19:00:00 GMT+9": TEN,
    "2024-03-01 19:00:00 +0900 JST": TEN,
    "2024-03-01T15:30:00.5+05:30": TEN + 0.5,
    "2024-03-01 05:00:00-05": TEN,
    "2024-03-01 10:00:00 UTC": TEN,
    "2024-03-01 02:00:00 PST": TEN,
    "2024-03-01 10:00:00 PM": TEN + 12 * 3600,
    "2024-3-1 1:00:00 PM": TEN + 3 * 3600,
    "2024-03-01 12:00 AM": DAY,
    "2024-03-01 10": TEN,
    " 2024/03/01 10:00 ": TEN,
    "2024.03.01 10:00:00,5": TEN + 0.5,
    "2024年3月1日 10時00分": TEN,
    "２０２４／０３／０１ １０：００": TEN,
    "20240301T100000Z": TEN,
    "1 Mar 2024 10:00": TEN,
    "01-MAR-24 10:00": TEN,
    "01/Mar/2024:10:00:00 +0000": TEN,
    "Fri, 01 Mar 2024 10:00:00 GMT": TEN,
    "March 1st, 2024 at 10am": TEN,
    "Mar 1, 2024, 10:00:00\u202fAM": TEN,
    "sex., 1 de mar. de 2024": DAY,
    "terça-feira, 5 de março de 2024 10:00": TEN + 4 * 86_400,
    "mar. 2 juil. 2024": DAY + 123 * 86_400,
    "1. März 2024, 10:00": TEN,
    "1 ene 2024": DAY - 60 * 86_400,
    "1 марта 2024": None,
    "10:03:05": None,
    "2024-02-29 10:00:00": TEN - 86_400,
    "2024-03-31 10:00:00": TEN + 30 * 86_400,
    "2024-03-01": DAY,
    "2023-02-29 10:00:00": None,
    "2024-13-01 10:00:00": None,
    "2024-03-00 10:00:00": None,
    "2024-03-01 25:00:00": None,
    "2024-03-01 10:61:00": None,
    "2024-03-01 13:00 PM": None,
    "2024-03-01 10:00:00 IST": None,
    "2024-03-01 10:00:00 soon": None,
    "0000-00-00 00:00:00": None,
    "9999-12-31 00:00:00": None,
    "2024-foo-01": None,
    "a|b|c": None,
    "infinity": None,
    "epoch": None,
    "": None,
}


@pytest.mark.parametrize("usual", ["2024-03-01 10:00:{:02}", "2024-03-01T10:00:{:02}+00:00"])
def test_spellings_of_a_time(load, usual):
    found = seconds(load, [*SPELLINGS, *map(usual.format, range(60))])
    assert dict(zip(SPELLINGS, found, strict=False)) == SPELLINGS
    assert found[-1] == TEN + 59


ISO = [
    "2024-03-01 10:00:00",
    "2024-03-01T10:00:00.250",
    "2024-03-01T10:00Z",
    "2024-03-01 19:00:00 +0900",
    "2024-03-01T15:30:00.5+05:30",
    "2024-03-01 05:00:00-05",
    "2024-03-01 10:00:00 UTC",
    "2024-02-29 10:00:00",
    "2024-03-31 10:00:00",
    "2024-03-01",
    "2023-02-29 10:00:00",
    "2024-13-01 10:00:00",
    "2024-03-01 25:00:00",
    "infinity",
    "",
]


@on_postgresql
def test_other_engines_read_iso_8601_and_plain_numbers(load):
    assert seconds(load, ISO) == [SPELLINGS[text] for text in ISO]
    rows = load([(ISO[0], *pair) for pair in [("7.0", "true"), ("1e3", "--"), ("9", "x")]])
    found = [(row.views, row.clicks, row.problem) for row in rows]
    assert found == [(7, 1, None), (1000, 0, None), (9, 0, "non-numeric clicks: x")]


@on_postgresql
def test_other_engines_refuse_other_spellings_by_the_setting(load):
    with pytest.raises(SettingsError, match=r'source.time holds .*"Mar 1, 2024".*time = \{ sql'):
        seconds(load, ["Mar 1, 2024"])
    with pytest.raises(SettingsError, match=r'source.views holds .*"25,881".*views = \{ sql'):
        load([(ISO[0], "25,881", "0")])
    time = {"sql": "to_date(ts, 'Mon DD, YYYY')"}
    assert seconds(load, ["Mar 1, 2024"], {"time": time}, period="1d") == [DAY]


@pytest.mark.parametrize(
    ("time_format", "text", "expected"),
    [
        ("%y%m%d%H", "24030119", TEN),
        ("%y%m%d%H", 24030119, TEN),
        ("%y%m%d%H", "2024-03-01T10:00:00Z", TEN),
        ("%Hh%M %d|%m|%Y %z", "11h00 01|03|2024 +01", TEN),
        ("%j of %Y", "061 of 2024", DAY),  # a day is the bandit's, not the source's
    ],
)
def test_time_format(load, time_format, text, expected):
    source = {"time_format": time_format, "timezone": "Asia/Tokyo"}
    assert seconds(load, [text], source, period="1d") == [expected]


def test_unknown_times_point_to_time_format(load):
    (row,) = load([("24030110", "1", "0")])
    assert row.problem.startswith("unreadable time (set source.time_format")
    for wrong in ("%m%d%H", "%Y-%Q", "yyyy-MM-dd"):
        with pytest.raises(SettingsError, match="not a strptime format with a year"):
            seconds(load, ["1"], {"time_format": wrong})


@everywhere
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1709287200", TEN),
        ("1709287200.5", TEN + 0.5),
        ("1709287200500", TEN + 0.5),
        ("1709287200500000", TEN + 0.5),
        ("1709287200000000000", TEN),
        ("2024030110", TEN),
        ("20240301100005", TEN + 5),
        ("45352.41666666", TEN),
    ],
)
def test_times_written_as_numbers(load, text, expected):
    assert seconds(load, [text, "-5", "nan"]) == [expected, None, None]


@everywhere
def test_numbers_that_are_no_times(load):
    assert seconds(load, ["0", "17", "14102100", "1.70929E+09"]) == [0, None, None, None]


@everywhere
def test_wall_times_follow_the_zone_through_clock_changes(load):
    zone = ZoneInfo("America/New_York")
    starts = (datetime(2024, 3, 10, tzinfo=zone), datetime(2024, 11, 3, tzinfo=zone))
    walls = [start + timedelta(minutes=30 * step) for start in starts for step in range(9)]
    texts = [f"{wall:%Y-%m-%d %H:%M:%S}" for wall in walls] + ["2024-03-01T10:00:00Z"]
    expected = [wall.timestamp() for wall in walls] + [TEN]
    assert seconds(load, texts, {"timezone": zone.key}) == expected


@pytest.mark.parametrize("day", ["2024-03-01", "20240301", "45352", "Mar 1, 2024"])
def test_a_date_is_that_day_in_the_bandits_zone(load, day):
    found = seconds(load, [day], {"timezone": "UTC"}, timezone="Asia/Tokyo", period="1d")
    assert found == [DAY - 9 * 3600]
    with pytest.raises(SettingsError, match='Set period = "1d"'):
        seconds(load, [day])


def test_day_and_month_are_told_by_other_dates_or_by_the_setting(load):
    def days(texts, **source):
        found = seconds(load, texts, source, period="1d")
        return [each and f"{datetime.fromtimestamp(each, UTC):%Y-%m-%d}" for each in found]

    assert days(["01/03/2024"] * 300 + ["13/03/2024"])[-2:] == ["2024-03-01", "2024-03-13"]
    assert days(["3/1/24", "3/13/24"]) == ["2024-03-01", "2024-03-13"]
    assert days(["12/31/99"]) == ["2099-12-31"]
    assert days(["03.03.2024"]) == ["2024-03-03"]
    assert days(["01/03/2024", "13/03/2024"], date_order="mdy") == ["2024-01-03", None]
    assert days(["24/03/01"], date_order="ymd") == ["2024-03-01"]
    for unclear in (["01/03/2024"], ["24/03/01"], ["13/03/2024", "03/13/2024"]):
        with pytest.raises(SettingsError, match="date_order"):
            days(unclear)


COUNTS = {
    ("25,881", "1,234"): (25_881, 1234, None),
    ("1,234,567", "0.5"): (1_234_567, 0.5, None),
    ("12,34,567", "true"): (1_234_567, 1, None),
    ("25 881", "FALSE"): (25_881, 0, None),
    ("25\u00a0881", " --"): (25_881, 0, None),
    ("7.0", ""): (7, 0, None),
    ("1e3", "２"): (1000, 2, None),
    ("--", "3"): (0, 3, None),
    ("1", "5"): (1, 5, None),
    ("-3", "1"): (None, 1, "negative views: -3"),
    ("(3)", "1"): (None, 1, "negative views: (3)"),
    ("2.5", "1"): (None, 1, "fractional views: 2.5"),
    ("1 2", "1"): (None, 1, "non-numeric views: 1 2"),
    ("1e30", "1"): (None, 1, "implausibly large views: 1e30"),
    ("9", "−1"): (9, 0, "negative clicks: −1"),
    ("9", "x" * 99): (9, 0, "non-numeric clicks: " + "x" * 40),
    ("9", "5%"): (9, 0, "non-numeric clicks: 5%"),
    ("9", "NaN"): (9, 0, "non-finite clicks: NaN"),
    ("9", "Infinity"): (9, 0, "non-finite clicks: Infinity"),
}


def test_spellings_of_a_count(load):
    rows = load([("2024-03-01 10:00:00", *pair) for pair in COUNTS])
    found = [(row.views, row.clicks, row.problem) for row in rows]
    assert dict(zip(COUNTS, found, strict=True)) == COUNTS


def test_rewards_may_be_negative_or_money(load):
    rewards = {"$1,234.50": 1234.5, "-0.25": -0.25, "(2.00)": -2, "3 €": 3, "1.125": 1.125}
    rows = load(
        [("2024-03-01 10:00:00", "1", reward) for reward in rewards],
        {"clicks": None, "reward": "clicks"},
        model={"family": "normal"},
    )
    assert [row.clicks for row in rows] == list(rewards.values())


def test_the_decimal_setting(load):
    (row,) = load([("2024-03-01 10:00:00", "25.881", "1,234")], {"decimal": ","})
    assert (row.views, row.clicks) == (25_881, 1.234)


@everywhere
def test_position_repeat_and_impression(load):
    rows = load(
        [
            ("2024-03-01 10:00:00", *pair)
            for pair in [("2", "999"), ("", "0"), ("0", "1"), ("1", "")]
        ],
        {"views": None, "position": "views", "repeat": "clicks", "impression": "clicks"},
    )
    assert [(row.views, row.position, row.repeat, row.problem) for row in rows] == [
        (1, 2, 50, None),
        (1, None, 0, None),
        (1, None, 1, "bad position (1 is the top): 0"),
        (1, 1, 0, "no impression id"),
    ]
