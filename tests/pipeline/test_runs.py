"""Whole runs on real and on awkward data."""

import csv
import gzip
import random
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner

import estimator
from estimator import limits
from estimator.cli import main
from tests.pipeline.reference import assert_sums, count
from tests.project import TABLE, Project, hour

NAMES = [
    "it's",
    'say "hi"',
    "100%s %(x)s",
    ":name a::b",
    "広告バナー",
    "a\\",
    "{{ 1 }}",
    "$1;--",
]


def read_csv(path):
    with gzip.open(path, "rt") as file:
        return list(csv.DictReader(file))


def test_open_bandit_from_init_to_allocation(project, real_data, monkeypatch):
    path = real_data / "open_bandit_random.csv.gz"
    project.config.unlink()
    monkeypatch.chdir(project.folder)
    monkeypatch.setenv("ESTIMATOR_DATABASE_URL", project.database)
    for command in (["init", str(path)], ["run"]):
        assert CliRunner().invoke(main, command, catch_exceptions=False).exit_code == 0
    assert project.rows("runs", "rows_read", "rows_rejected") == [(10_000, 0)]
    assert [sum(column) for column in zip(*project.counts().values(), strict=True)] == [10_000, 38]
    slot, calendar = project.settings.source.slot, project.settings.calendar
    rows = [
        (
            datetime.fromisoformat(row["timestamp"]),
            row.get(slot, "default"),
            row["item_id"],
            1,
            int(row["click"]),
        )
        for row in read_csv(path)
    ]
    length = calendar.length.total_seconds()
    cells = count(
        rows, period_of=lambda at: datetime.fromtimestamp(at.timestamp() // length * length, UTC)
    )
    assert_sums(project, cells, calendar.length)


def test_banners_with_a_mapping_written_by_hand(project, real_data):
    path = real_data / "banners_daily.csv.gz"
    day = {"sql": "strptime('2020 ' || month || ' ' || day, '%Y %B %d')"}
    source = {
        "path": str(path),
        "time": day,
        "slot": "placement",
        "arm": "banner",
        "views": "displays",
    }
    project.configure(source, period="1d")
    result = project.cli("run")
    assert (result.exit_code, "Rejected 413 rows: no slot" in result.stderr) == (0, True)
    assert project.rows("runs", "rows_read", "rows_rejected") == [(15_408, 413)]
    used = [sum(column) for column in zip(*project.counts().values(), strict=True)]
    rejected = sum(views for (views,) in project.rows("rejections", "views"))
    assert (used[0] + rejected, used[1] + 5) == (239_017_725, 2_492_837)
    rows = [
        (
            datetime.strptime(f"2020 {row['month']} {row['day']} Z", "%Y %B %d %z"),
            *(row["placement"], row["banner"], int(row["displays"]), int(row["clicks"])),
        )
        for row in read_csv(path)
        if row["placement"] != "#N/A"
    ]
    assert_sums(project, count(rows), timedelta(days=1))


@pytest.mark.parametrize("method", ["textbook", "learned"])
def test_shares_do_not_depend_on_row_order_threads_or_engine(project, tmp_path_factory, method):
    chance = random.Random(0)
    rows = [
        (hour(at), f"slot {slot}", f"arm {arm}", 500, chance.randint(3, 9 + arm))
        for at in range(12)
        for slot in range(30)
        for arm in range(8)
    ]
    other = Project(tmp_path_factory.mktemp("other"), "duckdb:///estimator.duckdb?threads=1")
    other.write("events/all.csv", rows)
    chance.shuffle(rows)
    for part in range(3):
        project.write(f"events/{part}.csv", rows[part::3])
    for bandit in (project, other):
        bandit.configure(model={"method": method})
        bandit.run()
    assert project.shares() == pytest.approx(other.shares(), abs=1e-6)


@pytest.mark.parametrize("method", ["textbook", "learned"])
def test_equal_posteriors_get_equal_shares(project, method):
    project.configure(model={"method": method})
    clicks = {"a": 5, "m": 6, "z": 5}
    project.write("events/1.csv", [(hour(0), "x", arm, 100, clicks[arm]) for arm in clicks])
    project.run()
    shares = project.shares()
    assert shares["x", "a"] == pytest.approx(shares["x", "z"], abs=1e-12)
    assert shares["x", "a"] < shares["x", "m"]


@pytest.mark.parametrize("table", [False, True], ids=["files", "table"])
def test_names_stay_text(project, table):
    rows = [(hour(0), slot, arm, 10, 1) for slot in NAMES for arm in NAMES]
    late = [(hour(0), *row[1:3], 5, 0) for row in rows]
    project.configure(TABLE if table else None)
    for name, batch in (("it's 100%: 一", rows), ("[2]", late)):
        project.load(batch) if table else project.write(f"events/{name}.csv", batch)
        project.run()
    assert_sums(project, count(rows + late))
    for name in NAMES:
        found = estimator.read("allocation", project.config, slot=name)
        assert sorted(found["arm"].to_pylist()) == sorted(NAMES)
    assert project.cli("rollback").exit_code == 0


@pytest.mark.parametrize("table", [False, True], ids=["files", "table"])
def test_composite_keys_are_joined_in_order_and_escaped(project, table):
    rows = [(hour(0), slot, arm, 1, 0) for slot, arm in (("a|b", "c"), ("a", "b|c"), ("a\\", "|"))]
    project.configure(
        (TABLE if table else {}) | {"slot": ["slot", "arm"], "arm": ["views", "slot"]}
    )
    project.load(rows) if table else project.write("events/1.csv", rows)
    project.run()
    expected = {(r"a\|b|c", r"1|a\|b"), (r"a|b\|c", "1|a"), (r"a\\|\|", r"1|a\\")}
    assert project.shares().keys() == expected


def test_two_bandits_share_a_database_without_touching(project):
    project.write("events/1.csv", rows := [(hour(0), "x", "a", 10, 1)])
    project.run()
    project.configure({"slot": None}, schema="estimator")
    project.run()
    assert project.sql("SELECT slot FROM bandit.allocation") == [("x",)]
    assert estimator.read("allocation", project.config)["slot"].to_pylist() == ["default"]
    assert project.counts() == count(rows)


def test_an_id_past_the_limit_is_rejected(project):
    longest = "é" * limits.MAX_ID_LENGTH
    project.write("events/1.csv", [(hour(0), "x", arm, 9, 1) for arm in (longest, longest + "é")])
    assert "id over 500 characters" in project.run().notes[0]
    assert project.shares() == {("x", longest): 1}


def test_the_longest_ids_fit_an_index_on_any_engine(project):
    chance = random.Random(0)
    name = "".join(chr(chance.randrange(0x20000, 0x2A000)) for _ in range(limits.MAX_ID_LENGTH))
    project.write("events/1.csv", [(hour(0), name, name, 9, 1)])
    project.run()
    assert project.shares() == {(name, name): 1}


@pytest.mark.parametrize(("arms", "positions"), [(10_001, 1), (400, 100)])
def test_a_slot_past_the_limit_is_refused(duckdb_project, arms, positions):
    duckdb_project.configure(allocation={"positions": positions})
    duckdb_project.write("events/1.csv", [(hour(0), "x", arm, 1, 0) for arm in range(arms)])
    result = duckdb_project.cli("run")
    assert (result.exit_code, f"Slot x has {arms:,} live arms" in result.stderr) == (1, True)


def test_periods_past_the_limit_are_refused(duckdb_project):
    query = (
        f"SELECT TIMESTAMP '2001-01-01' + to_hours(n) AS ts, 'x' AS slot, 'a' AS arm, 1 AS views, "
        f"0 AS clicks FROM range({limits.MAX_PERIODS_PER_RUN + 1}) AS numbers(n)"
    )
    duckdb_project.configure({"path": None, "query": query})
    result = duckdb_project.cli("run")
    assert (result.exit_code, "at most 200,000" in result.stderr) == (1, True)
