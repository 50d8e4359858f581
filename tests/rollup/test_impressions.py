"""Separate view and click rows, tied together by an impression id."""

import random
from datetime import timedelta

import pytest

from tests.project import TABLE, hour

COLUMNS = ("ts", "slot", "arm", "action", "id")
MAPPING = {"views": {"sql": "action = 'view'"}, "clicks": {"sql": "action = 'click'"}}


@pytest.fixture(params=["files", "table"])
def deliver(request, project):
    """Gives a function that adds (hour, action, id) rows and runs."""
    table, batches = request.param == "table", []
    project.configure((TABLE if table else {}) | MAPPING | {"impression": "id", "look_back": "9d"})

    def add(*batch):
        rows = [(hour(at), "x", "a", action, name) for at, action, name in batch]
        batches.append(rows)
        if table:
            project.load(rows, columns="ts TIMESTAMPTZ, slot TEXT, arm TEXT, action TEXT, id TEXT")
        else:
            project.write(f"events/{len(batches)}.csv", rows, COLUMNS)
        return project.run()

    return add


def by_hour(project):
    return {(key[0] - hour(0)) / timedelta(hours=1): cell for key, cell in project.counts().items()}


def test_a_click_counts_once_in_its_views_period(project, deliver):
    deliver((0.9, "view", "1"), (0.9, "view", "1"), (0.5, "view", "2"), (1.5, "view", "3"))
    assert by_hour(project) == {0: (2, 0), 1: (1, 0)}
    deliver((70, "click", "1"), (71, "click", "1"))
    assert by_hour(project) == {0: (2, 1), 1: (1, 0)}
    deliver((0.9, "view", "1"), (72, "view", "2"), (70, "click", "1"))
    assert by_hour(project) == {0: (2, 1), 1: (1, 0)}


def test_a_click_waits_for_its_view(project, deliver):
    summary = deliver((0, "view", "1"), (2, "click", "2"))
    assert "1 click is waiting for its view." in summary.notes
    assert by_hour(project) == {0: (1, 0)}
    deliver((1, "view", "2"))
    assert by_hour(project) == {0: (1, 0), 1: (1, 1)}


def test_a_first_batch_of_clicks_alone_is_fine(project, deliver):
    assert deliver((1, "click", "1")).status == "unchanged"
    assert deliver((0, "view", "1")).status == "published"
    assert by_hour(project) == {0: (1, 1)}


def test_a_click_past_the_window_does_not_count(project, deliver):
    deliver((0, "view", "1"), (0, "view", "2"))
    deliver((168, "click", "1"), (168.5, "click", "2"))
    assert by_hour(project) == {0: (2, 1)}


@pytest.mark.parametrize(
    ("views", "counted"),
    [((0, 192), (0, 192)), ((0, 100, 200), (0,)), ((192, 0), (0, 192)), ((200, 0, 100), (0,))],
)
def test_runs_and_a_rebuild_agree_about_redeliveries(project, deliver, views, counted):
    for at in views:
        deliver((at, "view", "1"), (at, "click", "1"))
    assert by_hour(project) == dict.fromkeys(counted, (1, 1))
    assert project.cli("rebuild").exit_code == 0
    assert by_hour(project) == dict.fromkeys(counted, (1, 1))


def test_added_rows_count_as_in_a_rebuild_without_a_recount_of_the_window(
    project, deliver, monkeypatch
):
    def refuse(*_, **__):
        raise AssertionError("the window was counted again")

    chance = random.Random(1)

    def rows(first, last, count):
        """Ids come back within the window and past it, as views and as clicks."""
        actions = ["view", "view", "click"]
        return [
            (chance.uniform(first, last), chance.choice(actions), str(chance.randrange(60)))
            for _ in range(count)
        ]

    deliver(*rows(0, 400, 120))
    with monkeypatch.context() as patch:
        patch.setattr("estimator.rollup.picking.Picker.impressions", refuse)
        deliver((401, "view", "new"), (401, "click", "early"))
        deliver((402, "view", "early"), (402, "click", "new"), *rows(402, 404, 12))
        deliver(*rows(430, 432, 14))
    counted = by_hour(project)
    assert counted[402][1] >= 1
    assert project.cli("rebuild").exit_code == 0
    assert by_hour(project) == counted


def test_a_new_file_adds_to_a_deleted_one_unless_it_has_the_same_ids(project):
    project.configure(MAPPING | {"impression": "id"})
    for name, ids in (("eu", "abc"), ("us", "def"), ("eu again", "abc")):
        rows = [(hour(0), "x", "a", "view", each) for each in ids]
        path = project.write(f"events/{name}.csv", rows, COLUMNS)
        project.run()
        path.unlink()
    assert by_hour(project) == {0: (6, 0)}


def test_a_purge_that_comes_with_new_rows_neither_lowers_nor_doubles(project):
    columns = "ts TIMESTAMPTZ, slot TEXT, arm TEXT, action TEXT, id TEXT"
    project.configure(TABLE | MAPPING | {"impression": "id"})
    rows = [(hour(at), "x", "a", "view", f"{at} {n}") for at in range(4) for n in range(10)]
    project.load([*rows, (hour(1), "x", "a", "click", "0 0")], columns=columns)
    project.run()
    project.sql(f"DELETE FROM events WHERE ts = '{hour(1)}' AND id <> '1 0'")
    project.load([(hour(4), "x", "a", "view", "new")], columns=columns)
    project.run()
    assert by_hour(project) == {0: (10, 1), 1: (10, 0), 2: (10, 0), 3: (10, 0), 4: (1, 0)}


def test_purged_clicks_stay_counted(project):
    project.configure(MAPPING | {"impression": "id"})
    project.write("events/views.csv", [(hour(0), "x", "a", "view", "1")], COLUMNS)
    clicks = project.write("events/clicks.csv", [(hour(5), "x", "a", "click", "1")], COLUMNS)
    project.run()
    clicks.unlink()
    project.write("events/more.csv", [(hour(6), "x", "a", "view", "2")], COLUMNS)
    project.run()
    project.cli("rebuild")
    assert by_hour(project) == {0: (1, 1), 6: (1, 0)}


def test_without_ids_each_row_counts_in_its_own_period(project):
    project.configure(MAPPING)
    project.write("events/1.csv", [(hour(0), "x", "a", "view", "1")], COLUMNS)
    project.run()
    project.write("events/2.csv", [(hour(1), "x", "a", "click", "1")], COLUMNS)
    assert project.run().status == "published"
    assert by_hour(project) == {0: (1, 0), 1: (0, 1)}
