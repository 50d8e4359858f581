"""A repeated export counts once, and separate producers add."""

import random
from datetime import timedelta

import pytest

from estimator import SettingsError
from estimator.pipeline import perform, roll_up
from estimator.storage import templates
from tests.pipeline.reference import count
from tests.project import hour
from tests.rollup.sources import put


@pytest.fixture
def project(duckdb_project):
    return duckdb_project


def counted(project, **files):
    put(project, **files)
    perform(project.settings, [roll_up])
    return project.counts()


def report(first, last, seed=0, arms="abc"):
    """An hour and arm has the same figures in every report of one seed."""
    return [
        (hour(at), "x", arm, chance.randint(500, 3000), chance.randint(5, 60))
        for at in range(first, last)
        for arm in arms
        for chance in [random.Random(f"{seed} {at} {arm}")]
    ]


def log(rows, seed=0, hours=1, digits=0, arms="ab"):
    """One row a view, in time order."""
    chance = random.Random(seed)
    seconds = sorted(round(chance.uniform(0, 3600 * hours - 1), digits) for _ in range(rows))
    return [
        (hour(0) + timedelta(seconds=at), "x", chance.choice(arms), 1, int(chance.random() < 0.1))
        for at in seconds
    ]


@pytest.mark.parametrize("kept", [0, 2, 7])
def test_rolling_reports_count_once_and_the_newest_figures_win(project, kept):
    for end in range(7, 12):
        unsettled = [(*row[:3], row[3] // 2, row[4] // 2) for row in report(end - 1, end)]
        gone = {f"r{end - kept - 1}": None} if end - kept > 7 else {}
        found = counted(project, **{f"r{end}": report(end - 7, end - 1) + unsettled}, **gone)
        assert found == count(report(0, end - 1) + unsettled)
    assert project.cli("rebuild").exit_code == 0
    assert project.counts() == found


def test_reports_that_were_copied_in_any_order_still_go_by_their_dates(project):
    def until(end):
        return report(end - 7, end - 1) + [(*row[:3], 40, 1) for row in report(end - 1, end)]

    found = counted(project, **{f"r{end}": until(end) for end in (10, 11, 7, 9, 8)})
    assert found == count(report(0, 4) + until(11))


@pytest.mark.parametrize("deleted", ["report", "report (1)"])
def test_a_second_download_counts_once_whichever_is_deleted(project, deleted):
    put(project, **{"report": report(0, 1), "report (1)": report(0, 1)})
    assert any("(1).csv repeats rows of events/report.csv" in n for n in project.run().notes)
    assert counted(project, **{deleted: None}) == count(report(0, 1))
    assert "every row that was counted" in project.cli("status").stdout


def test_a_second_download_that_is_caught_half_written_counts_once(project):
    rows = log(60)
    counted(project, first=rows, second=rows)
    for written in (25, 0, 60):
        assert counted(project, second=rows[:written]) == count(rows)


def test_one_producers_exports_do_not_stand_in_for_a_merged_file(project):
    eu, us = report(0, 3), report(0, 3, seed=1)
    counted(project, merged=eu + us)
    assert counted(project, us=us, us_again=us) == count(eu + us)
    assert counted(project, merged=None) == count(eu + us)


REVISIONS = {
    "every click": lambda rows: [(*row[:4], row[4] // 2) for row in rows],
    "an hour's views": lambda rows: [(*r[:3], r[3] // 3, 1) for r in rows[:3]] + rows[3:],
    "an arm's name": lambda rows: [(*r[:2], r[2].replace("c", "new"), *r[3:]) for r in rows],
}


@pytest.mark.parametrize("older", ["stays", "goes", "has gone"])
@pytest.mark.parametrize("revision", REVISIONS)
def test_a_corrected_export_under_a_new_name_wins(project, revision, older):
    counted(project, first=report(0, 4))
    if older == "has gone":
        counted(project, first=None)
    revised = REVISIONS[revision](report(0, 4))
    gone = {"first": None} if older == "goes" else {}
    assert counted(project, second=revised, **gone) == count(revised)
    assert counted(project, second=None) == count(revised)


@pytest.mark.parametrize("older_goes", [False, True])
def test_an_arm_that_a_newer_report_leaves_out_keeps_its_counts(project, older_goes):
    unsettled = [(*row[:3], 40, 1) for row in report(3, 4, arms="ab")]
    counted(project, first=report(0, 3) + unsettled)
    found = counted(
        project, second=report(0, 5, arms="ab"), **{"first": None} if older_goes else {}
    )
    assert found == count(report(0, 3) + report(3, 5, arms="ab"))


@pytest.mark.parametrize("older_goes", [False, True])
@pytest.mark.parametrize(("rows", "digits"), [(200, 0), (200, 3), (20_000, 0)])
def test_windows_that_overlap_within_a_period_count_once(project, rows, digits, older_goes):
    everything = log(rows, digits=digits)
    early, late = ([r for r in everything if a <= r[0].minute < b] for a, b in ((0, 40), (20, 60)))
    counted(project, early=early)
    assert counted(project, late=late, **{"early": None} if older_goes else {}) == count(everything)


@pytest.fixture(params=["sampled", "too large to sample"])
def any_size(request, monkeypatch):
    if request.param != "sampled":
        monkeypatch.setattr("estimator.rollup.files.ALWAYS_SAMPLED_ROWS", 0)


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("change", ["gains a row", "loses the first", "loses the last"])
def test_a_compaction_that_differs_by_a_row_counts_once(project, change):
    rows, other = log(41), log(30, seed=1)
    whole = {"loses the first": rows[1:], "loses the last": rows[:-1]}.get(change, rows)
    originals = rows[:-1] if change == "gains a row" else rows
    counted(project, a=originals[:20], b=originals[20:], other=other)
    during = sum(views for views, _ in counted(project, whole=whole).values())
    assert during in (len(whole + other), len(rows + other))
    assert counted(project, a=None, b=None) == count(whole + other)
    assert project.cli("rebuild").exit_code == 0
    assert project.counts() == count(whole + other)


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("run_between", [False, True])
@pytest.mark.parametrize(("rows", "digits"), [(180, 0), (6000, 6), (20_000, 0)])
def test_many_files_are_dealt_into_others_beside_another_producer(
    project, rows, digits, run_between
):
    ours, other = log(rows, digits=digits), log(rows // 3, seed=1, digits=digits)
    raw = {f"raw{at}": [row for row in ours if row[0].minute // 2 == at] for at in range(30)}
    counted(project, other=other, **raw)
    put(project, **{f"piece{at}": ours[at::9] for at in range(9)})
    if run_between:
        counted(project)
    assert counted(project, **dict.fromkeys(raw)) == count(ours + other)


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("rows", [30, 2000, 7200, 40_000])
def test_servers_that_log_the_same_seconds_add(project, rows):
    servers = {f"server{seed}": log(rows, seed) for seed in range(4)}
    assert counted(project, **servers) == count(row for rows in servers.values() for row in rows)


def test_servers_that_log_to_one_clock_add(project):
    def ticks(seed):
        arms = random.Random(seed).choices("ab", k=300)
        return [(hour(0) + timedelta(seconds=7 * n), "x", a, 1, 0) for n, a in enumerate(arms)]

    assert counted(project, a=ticks(1), b=ticks(2)) == count(ticks(1) + ticks(2))


@pytest.mark.parametrize("rate", [0.1, 0.3])
def test_logs_with_the_same_minutes_and_arms_are_told_apart_by_their_clicks(project, rate):
    def minutes(seed):
        chance = random.Random(seed)
        times = [hour(0) + timedelta(minutes=at) for at in range(60)]
        return [(at, "x", arm, 1, int(chance.random() < rate)) for at in times for arm in "ab"]

    assert counted(project, a=minutes(1), b=minutes(2)) == count(minutes(1) + minutes(2))
    corrected = [(*row[:4], 1) for row in minutes(1)[:5]] + minutes(1)[5:]
    assert counted(project, c=corrected) == count(corrected + minutes(2))


def test_reports_of_separate_producers_add_and_so_does_their_merger(project):
    eu, us, asia = (report(0, 3, seed) for seed in range(3))
    expected = count(eu + us + asia)
    assert counted(project, eu=eu, us=us, asia=asia) == expected
    assert counted(project, merged=eu + us) == expected
    assert counted(project, eu=None) == expected
    assert counted(project, us=None, eu_again=eu) == expected


def with_quotas(rows, clicks=lambda clicks: clicks):
    return [(*row[:3], 1000 * (1 + "abc".index(row[2])), clicks(row[4])) for row in rows]


@pytest.mark.parametrize("eu_stays", [True, False])
def test_producers_with_the_same_quotas_of_views_add(project, eu_stays):
    eu, us = (with_quotas(report(0, 12, seed)) for seed in range(2))
    counted(project, eu=eu)
    assert counted(project, us=us, **({} if eu_stays else {"eu": None})) == count(eu + us)


def test_under_quotas_only_the_clicks_can_show_a_repeat(project):
    rows = with_quotas(report(0, 12))
    corrected = [*rows[:-6], *with_quotas(rows[-6:], lambda clicks: clicks + 2)]
    assert counted(project, first=rows, second=corrected) == count(corrected)
    with pytest.raises(SettingsError, match=r"source\.overlap"):
        counted(project, third=with_quotas(rows, lambda clicks: clicks + 70))


NEARLY = [(*row[:3], row[3] - 5, row[4]) for row in report(0, 3)]


def test_what_cannot_be_told_stops_the_run_until_overlap_says(project):
    before = counted(project, monday=report(0, 3))
    with pytest.raises(
        SettingsError, match=r"monday\.csv and events/tuesday\.csv.*source\.overlap"
    ):
        counted(project, tuesday=NEARLY)
    assert project.counts() == before
    for overlap, rows in (("add", report(0, 3) + NEARLY), ("newest", NEARLY)) * 2:
        project.configure({"overlap": overlap})
        assert counted(project) == count(rows)


def test_under_add_equal_files_add_and_a_move_still_counts_once(project):
    rows = report(0, 3)
    assert counted(project, eu=rows, us=rows) == count(rows)
    project.configure({"overlap": "add"})
    assert counted(project) == count(rows * 2)
    assert counted(project, eu=None, europe=rows) == count(rows * 2)
    assert counted(project, both=rows * 2) == count(rows * 4)
    assert counted(project, europe=None, us=None) == count(rows * 2)


def test_a_change_of_overlap_takes_effect_in_a_file_that_is_growing(project):
    project.configure({"overlap": "add"})
    counted(project, a=report(0, 2), b=report(0, 2, arms="ab"))
    project.configure()
    assert counted(project, b=report(0, 3)) == count(report(0, 3))


def test_under_newest_any_figures_replace_older_ones(project):
    project.configure({"overlap": "newest"})
    counted(project, a=report(0, 3))
    expected = count(report(0, 1) + report(1, 4, seed=1))
    assert counted(project, b=report(1, 4, seed=1)) == expected
    assert counted(project, a=None) == expected


def test_a_corrected_export_ends_a_hold_on_rejected_rows(project):
    put(project, bad=[(*row[:4], "?") if row[2] == "c" else row for row in report(0, 4)])
    assert "Rejected rows" in project.cli("run").stderr
    put(project, good=report(0, 4))
    assert project.run().status == "published"
    assert project.counts() == count(report(0, 4))


def test_a_change_in_duckdbs_hash_neither_doubles_nor_loses(project, monkeypatch):
    rows, other = log(300, hours=3), log(100, seed=1, hours=3)
    counted(project, a=rows[:120], b=rows[120:], other=other)
    counted(project, a=None)
    checksums = project.rows("parts", "checksum")
    render = templates.render

    def rehashed(*arguments, **values):
        return templates.Sql(str(render(*arguments, **values)).replace("T(hash(", "T(hash(1, "))

    monkeypatch.setattr("estimator.storage.database.render", rehashed)
    assert counted(project, other=other, b=None, moved=rows[120:]) == count(rows + other)
    assert len(set(checksums) & set(project.rows("parts", "checksum"))) == 2  # the purged file's
    assert counted(project, restored=rows[:120]) == count(rows + other)
    assert project.sql("SELECT file FROM bandit.parts WHERE purged") == []


def test_a_day_of_25_hours_is_sampled_as_one_period(project):
    project.configure(period="1d", timezone="America/New_York")
    rows = [(row[0] + timedelta(days=247, hours=4), *row[1:]) for row in log(3000, hours=25)]
    (cell, other) = counted(project, a=rows[:2000], b=rows[1000:]).values()
    assert cell[0] + other[0] == 3000
