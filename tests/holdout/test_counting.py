"""`source.holdout` splits the counts, and the model learns from both groups."""

import os

import pytest

from estimator.errors import SettingsError
from tests.project import COLUMNS, TABLE, hour

FLAGGED = (*COLUMNS, "held")
TYPES = "ts TIMESTAMPTZ, slot TEXT, arm TEXT, views BIGINT, clicks FLOAT8, held BOOLEAN"


def by_group(project):
    query = "SELECT arm, holdout, sum(views), sum(clicks) FROM bandit.counts GROUP BY 1, 2"
    return {tuple(row[:2]): tuple(row[2:]) for row in project.sql(query)}


def test_every_spelling_of_the_flag_splits_the_counts(duckdb_project):
    project = duckdb_project
    project.configure({"holdout": "held"}, model={"method": "textbook", "discount": 1})
    flags = ["true", "TRUE", "1", "yes", "t", "False", "0", "no", "", "null"] * 10 + ["maybe"]
    project.write("events/a.csv", [(hour(0), "s", "a", 10, 1, flag) for flag in flags], FLAGGED)
    summary = project.run()
    assert by_group(project) == {("a", True): (500, 50), ("a", False): (500, 50)}
    assert project.posterior("gamma") == {("s", "a"): 1000}
    assert "neither true nor false (for example maybe" in summary.notes[0]


def test_a_holdout_starts_without_a_rebuild_beside_old_and_purged_files(project):
    purged = project.write("events/0.csv", [(hour(0), "s", "a", 100, 1)])
    old = project.write("events/1.csv", [(hour(1), "s", "a", 100, 2)])
    os.utime(old, (0, 0))
    rows = [(hour(2), "s", "a", 90, 3, False), (hour(2), "s", "a", 10, 1, True)]
    project.write("events/2.csv", rows, FLAGGED)
    project.run()
    purged.unlink()
    project.configure({"holdout": "held"})
    project.run()
    assert by_group(project) == {("a", False): (290, 6), ("a", True): (10, 1)}
    project.write("events/late.csv", [(hour(1.5), "s", "b", 7, 0)])
    os.utime(project.folder / "events/late.csv", (1, 1))
    project.run()
    assert by_group(project)["b", False] == (7, 0)


def test_a_misspelt_column_is_refused(duckdb_project):
    duckdb_project.configure({"holdout": "helt"})
    duckdb_project.write("events/a.csv", [(hour(0), "s", "a", 10, 1, True)], FLAGGED)
    with pytest.raises(SettingsError, match="held"):
        duckdb_project.run()


def test_a_table_is_split_however_far_back_and_follows_a_corrected_flag(project):
    project.configure(TABLE)
    rows = [(hour(0), "s", "a", 50, 1, None), (hour(1), "s", "a", 10, 2, True)]
    project.load([*rows, (hour(100), "s", "b", 30, 3, False)], columns=TYPES)
    project.run()
    project.sql("DELETE FROM events WHERE held IS NULL")
    project.configure(TABLE | {"holdout": "held"})
    project.run()
    assert by_group(project) == {("a", False): (50, 1), ("a", True): (10, 2), ("b", False): (30, 3)}
    project.sql("UPDATE events SET held = TRUE")
    project.run()
    assert by_group(project) == {("a", False): (50, 1), ("a", True): (10, 2), ("b", True): (30, 3)}


@pytest.mark.parametrize("apart", [False, True])
def test_clicks_take_the_group_of_their_view(project, apart):
    source = {"holdout": "held", "impression": "id"}
    views = [(hour(0), "s", "a", 1, 0, number < 3, number) for number in range(10)]
    clicks = [(hour(0.5), "s", "a", 0, 1, "", number) for number in (0, 1, 9)]
    if apart:
        outcomes = {"path": "orders.csv", "time": "ts", "impression": "id"}
        project.configure(source | {"clicks": None}, outcomes=outcomes)
        project.write("orders.csv", clicks, (*FLAGGED, "id"))
    else:
        project.configure(source)
    project.write("events/a.csv", views + ([] if apart else clicks), (*FLAGGED, "id"))
    project.run()
    assert by_group(project) == {("a", True): (3, 2), ("a", False): (7, 1)}
