"""Files that arrive late, change, move or vanish."""

import shutil
from datetime import timedelta

import pytest

from estimator import HeldError
from tests.pipeline.reference import assert_sums, count
from tests.project import Project, hour
from tests.rollup.sources import accept, events, settle


@pytest.fixture
def project(duckdb_project):
    """What becomes of a file is decided in Python; the state machine covers both engines."""
    duckdb_project.configure(model={"discount": 0.9})
    return duckdb_project


def test_only_new_and_changed_files_are_read(project):
    settle(project, a=events(0, 2), b=events(2, 4))
    late = events(1, 2, arm="b")
    summary = settle(project, c=late)
    assert summary.rows_read == len(late)
    assert "Restated the period that starts at 2024-03-01 01:00 UTC." in summary.notes
    assert project.run().status == "unchanged"
    assert_sums(project, count(events(0, 4) + late))


CORRECTIONS = {
    "no clicks": [(*row[:4], 0) for row in events(0, 2)],
    "more views": events(0, 2, views=30),
    "a sliver fewer": [(*row[:3], 9 if row[0].minute == 20 else 10, 1) for row in events(0, 2)],
    "fewer rows": events(0, 2, step=60, views=30),
}
LOSSES = {
    "lower": events(0, 2, views=3),
    "another arm": events(0, 2, arm="b"),
    "cut short": events(0, 1.5),
    "a period less": events(0, 1),
    "emptied": [],
}


@pytest.mark.parametrize("change", CORRECTIONS)
def test_a_corrected_file_replaces_what_it_held(project, change):
    settle(project, a=events(0, 2), b=events(2, 4))
    settle(project, a=CORRECTIONS[change])
    assert_sums(project, count(CORRECTIONS[change] + events(2, 4)))


@pytest.mark.parametrize("change", LOSSES)
def test_a_rewriting_that_takes_views_away_waits_for_the_command_that_status_names(project, change):
    settle(project, old=events(-3, 0), a=events(0, 2), b=events(2, 4))
    settle(project, old=None)
    assert "Kept the counts" in settle(project, a=LOSSES[change]).notes[-1]
    assert project.counts() == count(events(-3, 4))
    assert project.cli("rebuild").exit_code == 0
    assert_sums(project, count(events(-3, 4)))
    accept(project)
    # Where the loss follows straight on a purge, the two cannot be told apart.
    purged = events(-3, 0) if change in ("cut short", "a period less") else []
    assert project.counts() == count(purged + LOSSES[change] + events(2, 4))


def test_small_cuts_do_not_add_up_to_a_large_one(project):
    for views in (1000, 970, 940, 910):
        settle(project, a=events(0, 1, views=views), b=events(1, 2))
    assert project.counts() == count(events(0, 1, views=970) + events(1, 2))


def test_a_file_caught_half_written_holds_the_allocation_until_it_is_whole(project):
    def report(hours):
        return events(0, hours) + events(0, hours, arm="b")

    settle(project, a=report(4))
    before = project.rows("allocation", "run_id", "share")
    for rows in (0, 14, 18):
        with pytest.raises(HeldError, match="half loaded"):
            settle(project, a=report(5)[:rows])
        assert project.rows("allocation", "run_id", "share") == before
    assert settle(project, a=report(5)).status == "published"
    assert_sums(project, count(report(5)))


def test_a_file_overwritten_each_day_keeps_each_day(project):
    settle(project, history=events(0, 1, step=60))
    for at in (1, 2, 3):
        assert settle(project, yesterday=events(at, at + 1, step=60)).status == "published"
    assert_sums(project, count(events(0, 4, step=60)))


@pytest.mark.parametrize("run_between", [False, True])
def test_a_producer_adds_to_one_that_was_deleted_and_can_still_be_corrected(project, run_between):
    eu, us = events(0, 2, step=60, views=700), events(0, 2, step=60, views=1000)
    settle(project, eu=eu)
    if run_between:
        settle(project, eu=None)
        settle(project, us=us)
    else:
        settle(project, eu=None, us=us)
    assert_sums(project, count(eu + us))
    settle(project, us=(corrected := [(*row[:3], 990, 0) for row in us]))
    assert_sums(project, count(eu + corrected))


def test_rewards_keep_their_spread_beside_a_purge(project, tmp_path_factory):
    def rows(first, rewards):
        return [(hour(first + at / 100), "x", "a", 1, r) for at, r in enumerate(rewards)]

    clean = Project(tmp_path_factory.mktemp("clean"))
    for bandit in (project, clean):
        model = {"family": "normal_unknown_variance", "discount": 0.9}
        bandit.configure({"clicks": None, "reward": "clicks"}, model=model)
    settle(project, a=rows(0, [1, 5, -2]), b=rows(0.5, [7, 7, 0]))
    settle(project, a=None)
    settle(project, b=rows(0.5, [7, -9, 0, 4]))
    settle(clean, all=rows(0, [1, 5, -2]) + rows(0.5, [7, -9, 0, 4]))
    ((*found,),), ((*expected,),) = (
        bandit.rows("counts", "views", "clicks", "spread") for bandit in (project, clean)
    )
    assert found == pytest.approx(expected)


def test_hundreds_of_renamed_files_count_once(project):
    rows = events(0, 1, step=1)
    for number in range(300):
        project.write(f"events/{number}.csv", [(rows[number % 60][0], "x", number // 60, 9, 0)])
    project.run()
    before = project.counts()
    shutil.move(project.folder / "events", project.folder / "archive")
    project.configure({"path": "archive/*.csv"}, model={"discount": 0.9})
    assert project.run().notes == []
    assert project.counts() == before


@pytest.mark.parametrize("pieces", [2, 30])
@pytest.mark.parametrize("run_after_the_copy", [False, True])
def test_compaction_does_not_stay_doubled(project, pieces, run_after_the_copy):
    rows = events(0, 3, step=1)
    small = {f"small{number:02}": rows[number::pieces] for number in range(pieces)}
    settle(project, other=events(0, 3, arm="b"), **small)
    project.write("events/whole.csv", rows)
    if run_after_the_copy:
        project.run()
    first, *rest = small
    settle(project, **{first: None})
    settle(project, **dict.fromkeys(rest))
    assert_sums(project, count(rows + events(0, 3, arm="b")))


def test_a_compacted_file_may_hold_new_rows_too(project):
    settle(project, a=events(0, 0.5), b=events(0.5, 1))
    rows = events(0, 0.5) + events(0.5, 1) + events(0.1, 2, arm="b")
    settle(project, a=None, b=None, whole=rows)
    assert_sums(project, count(rows))


@pytest.mark.parametrize("run_between", [False, True])
def test_a_newer_export_replaces_an_older_with_its_corrections(project, run_between):
    old = events(0, 4, step=60)
    new = events(0, 3, step=60) + events(3, 6, step=60, views=8)
    settle(project, monday=old)
    project.write("events/tuesday.csv", new)
    if run_between:
        project.run()
    settle(project, monday=None)
    assert_sums(project, count(new))


def test_purging_a_file_whose_twin_agrees_by_chance_loses_nothing(project):
    east = events(0, 4, step=60)
    west = events(0, 1, step=60) + events(1, 4, step=60, views=7)
    settle(project, east=east, west=west)
    settle(project, east=None)
    assert_sums(project, count(east + west))


def test_a_purge_in_mid_period_survives_every_kind_of_recount(project):
    first, second = events(0, 1.5, step=10), events(1.5, 3, step=10)
    settle(project, a=first, b=second)
    corrected = second[:1] + second[2:]
    settle(project, a=None)
    late = events(1.6, 1.7, arm="b")
    project.write("events/late.csv", late)
    for command in (["restate", "--from", "2024-01-01"], ["rebuild"]):
        result = project.cli(*command)
        assert "Kept the counts of 2 periods" in result.stderr
        assert_sums(project, count(first + second + late))
    summary = settle(project, b=corrected)
    assert any(note.startswith("Kept the counts of the period") for note in summary.notes)
    assert_sums(project, count(first + second + late))
    assert project.cli("rebuild", "--force").exit_code == 0
    assert_sums(project, count(corrected + late))


def test_compaction_beside_a_purge_does_not_double(project):
    first, second = events(0, 1.5, step=10), events(1.5, 3, step=10)
    settle(project, a=first, b=second)
    settle(project, a=None)
    settle(project, c=second)
    settle(project, b=None)
    assert_sums(project, count(first + second))


def test_restored_files_count_once(project):
    first, second = events(0, 1.5, step=10), events(1.5, 3, step=10)
    settle(project, a=first, b=second)
    settle(project, a=None)
    settle(project, b=(corrected := [(*row[:4], 0) for row in second]))
    settle(project, restored=first)
    assert_sums(project, count(first + corrected))


def test_files_that_are_removed_once_read_add_up(project):
    batches = [events(third / 3, (third + 1) / 3, step=5) for third in range(5)]
    settle(project, batch0=batches[0])
    for number in range(1, 5):
        settle(project, **{f"batch{number - 1}": None, f"batch{number}": batches[number]})
    assert_sums(project, count(row for batch in batches for row in batch))


def test_one_file_overwritten_with_each_new_batch_adds_up(project):
    for half in range(5):
        settle(project, latest=events(half / 2, (half + 1) / 2, step=10))
    assert_sums(project, count(events(0, 2.5, step=10)))


@pytest.mark.parametrize("older", [-24, -400_000], ids=["an archive", "a row from 1978"])
def test_a_rolling_export_keeps_what_it_drops(project, older):
    other = events(older, older + 0.1, arm="b")
    settle(project, other=other)
    for start in (0, 0.5, 1, 2.5, 3):
        settle(project, rolling=events(start, start + 4, step=10))
    assert project.counts() == count(other + events(0, 7, step=10))


def test_a_window_shorter_than_the_period_never_counts_its_overlap_twice(project):
    settle(project, rolling=events(0, 0.5, step=5))
    settle(project, rolling=events(0.25, 0.75, step=5))
    assert project.counts() == count(events(0, 0.75, step=5))


def test_a_copy_that_drops_fractions_of_seconds_counts_once(project):
    rows = events(0, 2)
    settle(project, exact=[(row[0] + timedelta(seconds=0.25), *row[1:]) for row in rows])
    settle(project, exact=None, rounded=rows)
    assert_sums(project, count(rows))


def test_an_empty_folder_keeps_the_counts(project):
    settle(project, a=events(0, 3))
    assert settle(project, a=None).notes[0].startswith("Kept the counts of 3 periods")
    assert project.cli("rebuild").exit_code == 0
    assert_sums(project, count(events(0, 3)))


@pytest.mark.parametrize("purged", ["a", "b"])
@pytest.mark.parametrize("run_between", [False, True])
def test_a_new_period_length_gives_up_purged_counts_only_by_force(project, purged, run_between):
    files = {"a": events(0, 2), "b": events(2, 4), "c": events(4, 6)}
    settle(project, **files)
    (project.folder / f"events/{purged}.csv").unlink()
    project.write("events/d.csv", events(6, 8))
    if run_between:
        project.run()
    before = project.counts()
    project.configure(period="2h", model={"discount": 0.9})
    result = project.cli("rebuild")
    assert (result.exit_code, "rebuild --force" in result.stderr) == (1, True)
    assert project.counts() == before
    assert project.cli("rebuild", "--force").exit_code == 0
    assert list(project.counts().values()) == [(60, 6)] * 3


def test_renames_and_new_files_do_not_block_a_new_period_length(project):
    settle(project, a=events(0, 2))
    (project.folder / "events/a.csv").rename(project.folder / "events/b.csv")
    project.write("events/c.csv", events(2, 4))
    project.configure(period="2h")
    assert project.cli("rebuild").exit_code == 0
    assert list(project.counts().values()) == [(60, 6)] * 2
