import re
from datetime import UTC, datetime

import pytest

from estimator.errors import EstimatorError
from estimator.sources import read_arms
from estimator.storage import connect, parse_url
from tests.project import hour
from tests.sources.reading import save

LIST = (
    "slot,arm,active,starts_at,ends_at,bid,min_share,max_share\n"
    "home,007,,2024-03-01 09:00,2024-03-31,1.5,10%,0.5\n"
    ",b,Paused,,--,,,\n"
)
BLANK = dict.fromkeys(("slot", "starts_at", "ends_at", "bid", "min_share", "max_share"))
BLANK |= dict.fromkeys(("campaign", "budget", "daily_budget", "view_goal"))
ARMS = [
    BLANK
    | {
        "slot": "home",
        "arm": "007",
        "active": True,
        "starts_at": datetime(2024, 3, 1, tzinfo=UTC),
        "ends_at": datetime(2024, 3, 31, 15, tzinfo=UTC),  # the last day is included
        "bid": 1.5,
        "min_share": 0.1,
        "max_share": 0.5,
    },
    BLANK | {"arm": "b", "active": False},
]


def arms(project, **location):
    project.configure(arms=location or {"path": "arms.csv"}, timezone="Asia/Tokyo")
    with connect(parse_url(project.database, project.folder)) as database:
        return sorted(read_arms(database, project.settings).to_pylist(), key=lambda row: row["arm"])


@pytest.mark.parametrize(
    "content",
    [
        LIST,
        LIST + LIST.partition("\n")[2] + ",,,,,,,\n# retired in May\n",
        LIST.replace("Paused,,--,,,", "no"),
        LIST.replace("2024-03-01 09:00", "45352.375").replace("2024-03-31", "45382"),
        ("Our ads\n\n" + LIST.replace(",", ";").replace(".", ",")).encode("utf-16"),
        LIST.replace("min_share", "Min Share").replace("1.5", "$1.50"),
    ],
    ids=[
        "clean",
        "repeats and notes",
        "short line",
        "serial dates",
        "spreadsheet",
        "typed by hand",
    ],
)
def test_saved_forms(duckdb_project, content):
    save(duckdb_project, content, "arms.csv")
    assert arms(duckdb_project) == ARMS


def test_a_list_of_names_alone(duckdb_project):
    save(duckdb_project, "Arm\nTotal\n\n#1 deal\n", "arms.csv")
    expected = [BLANK | {"arm": name, "active": True} for name in ("#1 deal", "Total")]
    assert arms(duckdb_project) == expected


def test_json_records_may_leave_keys_out(duckdb_project):
    save(duckdb_project, '{"arm": 1}\n{"arm": 2, "active": false}\n', "arms.jsonl")
    found = arms(duckdb_project, path="arms.jsonl")
    assert found == [BLANK | {"arm": "1", "active": True}, BLANK | {"arm": "2", "active": False}]


def test_a_table_here_or_in_another_database(project):
    project.sql(
        "CREATE TABLE ads AS SELECT 'home' AS slot, '007' AS arm, TRUE AS active, "
        "TIMESTAMP '2024-03-01 09:00' AS starts_at, DATE '2024-03-31' AS ends_at, 1.5 AS bid, "
        "'10%' AS min_share, 0.5 AS max_share "
        "UNION ALL SELECT '', 'b', FALSE, NULL, NULL, NULL, NULL, NULL"
    )
    assert arms(project, table="ads") == ARMS
    other, project.database = project.database, "duckdb:///state.duckdb"
    assert arms(project, query="SELECT * FROM ads", database=other) == ARMS
    query = "SELECT 7.0 AS arm, CAST('infinity' AS DATE) AS ends_at, '1 Mar 2024' AS starts_at"
    (arm,) = arms(project, query=query, database=other)
    assert (arm["arm"], arm["ends_at"].year > 9000, arm["starts_at"]) == ("7", True, hour(-9))
    with pytest.raises(EstimatorError, match="Rename it to active"):
        arms(project, query="SELECT arm, 'paused' AS status FROM ads", database=other)


def notes(project, content):
    project.write("events/a.csv", [(hour(0), "home", arm, 99, 1) for arm in ("Spring", "7")])
    save(project, content, "arms.csv")
    project.configure(arms={"path": "arms.csv"})
    return [note for note in project.run().notes if "list" in note]


def test_ignored_columns_are_named(project):
    (note,) = notes(project, "arm,active,status,Spend,created_at\nSpring,true,new,1,\n")
    assert note.endswith("ignored: Spend, created_at, status.")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("arm\nspring\nwinter\n", ['No listed arm has any events.*"spring".*"Spring"']),
        ("arm\nSpring\n007\n", ['arm "007" has no events, but the unlisted "7" has']),
        ("slot,arm\nhomepage,7\n", ['No listed slot has any events.*"homepage".*"home"']),
        ("arm\nSpring\nnew\n", []),
    ],
    ids=["none matches", "one nearly matches", "no slot matches", "a new arm"],
)
def test_names_that_match_no_event_are_reported(duckdb_project, content, expected):
    found = notes(duckdb_project, content)
    assert len(found) == len(expected)
    assert all(map(re.search, expected, found))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            LIST.replace("Paused", "maybe"),
            r'Row 2 of arms.csv \(arm "b"\) has active "maybe". Write',
        ),
        (LIST.replace("10%", "10"), 'min_share "10". Write a share from 0 to 1'),
        (LIST.replace("10%", "60%"), "min_share above its max_share"),
        (LIST.replace("1.5", "-1"), 'bid "-1"'),
        (LIST.replace("1.5", "1,5"), "more cells than the header"),
        (LIST.replace("2024-03-31", "soon"), 'ends_at "soon"'),
        (LIST.replace("2024-03-31", "2024-02-01"), "ends before it starts"),
        (LIST.replace("2024-03-31", "04/05/2024"), r"date_order.*\[arms\]"),
        (LIST.replace("007", ""), r'Row 1 of arms.csv \(slot "home"\) has no arm'),
        (LIST.replace("home", "#N/A"), 'slot "#N/A". Name a slot'),
        (LIST.replace("007", "007\0"), "Remove the NUL"),
        (LIST.replace("max_share", "max_shares"), "Rename it to max_share"),
        (LIST.replace("active", "Ad status"), '"Ad status".*Rename it to active'),
        (LIST.replace("ends_at", "end_date"), '"end_date".*Rename it to ends_at'),
        (LIST.replace("starts_at", "Valid from"), "Rename it to starts_at"),
        (LIST.replace("slot", "placement"), "Rename it to slot"),
        (LIST.replace("arm,", "ad,"), 'no column "arm"'),
        (LIST + ",b,true,,,,,\n", r'\(arm "b"\) more than once'),
        ("arm\n", "lists no arms"),
        ("", "lists no arms"),
        (None, "No file matches arms.path"),
    ],
    ids=lambda value: "" if "\n" in str(value) else value,
)
def test_no_row_is_skipped(duckdb_project, content, message):
    if content is not None:
        save(duckdb_project, content, "arms.csv")
    with pytest.raises(EstimatorError, match=message):
        arms(duckdb_project)
