"""What holds for every source."""

from datetime import timedelta

from tests.conformance.events import bandit, counts_of, events
from tests.project import hour

SECOND = timedelta(seconds=1)


def test_late_rows_corrections_and_purges(place, tmp_path):
    project = bandit(tmp_path, place.source | {"look_back": "2h"})
    rows = events(range(6))
    rows += [rows[300], (*rows[1][:2], None, *rows[1][3:])]  # two equal rows; no arm
    timeless = [(None, *rows[0][1:])] * getattr(place, "sees_timeless", True)
    place.insert(rows + timeless)

    first = project.run()
    assert (first.rows_read, first.rows_rejected) == (len(rows + timeless), 1 + len(timeless))
    assert project.counts() == counts_of(rows)
    assert project.run().status == "unchanged"

    place.insert(late_and_new := events([5], 7, "late") + events([6]))
    project.run()
    rows += late_and_new
    assert project.counts() == counts_of(rows)

    # Before the look-back, where only the night is sure to look.
    place.delete("request", "r3x050", "r3x051")
    place.insert(old := events([2], 5, "old"))
    assert project.cli("nightly").exit_code == 0
    rows = [row for row in rows if row[3] != "r3x050"] + old
    assert project.counts() == counts_of(rows)

    place.delete("ts", hour(0), cut := hour(1.5))
    place.insert(new := events([7]))
    assert project.cli("nightly").exit_code == 0
    rows += new
    assert project.counts() == counts_of(rows)

    assert project.cli("restate", "--from", "2024-03-01", "--force").exit_code == 0
    assert project.counts() == counts_of(row for row in rows if row[0] >= cut)


def test_a_click_counts_once_and_with_its_view(place, tmp_path):
    project = bandit(tmp_path, place.source | {"impression": "request", "click_window": "2h"})
    place.insert(rows := events(range(3)))
    project.run()

    at = next(at for at, row in enumerate(rows) if row[0] > hour(2) and not row[5])
    click = (hour(3) + SECOND, *rows[at][1:4], 0, 1)
    place.insert([click, click, rows[-1], *(new := events([3]))])
    project.run()

    rows[at] = (*rows[at][:5], 1)
    assert project.counts() == counts_of(rows + new)


def test_outcomes_find_their_views_and_can_be_corrected(place, tmp_path):
    """The one place holds both, so each view is also an outcome that is worth nothing."""
    outcomes = place.source | {"time": "ts", "impression": "request", "reward": "clicks"}
    mapping = {"impression": "request", "clicks": None, "click_window": "2h"}
    project = bandit(tmp_path, place.source | mapping, outcomes=outcomes | {"window": "3h"})
    place.insert(rows := events(range(3)))
    project.run()

    def order(at, seconds, worth):
        return (hour(3) + timedelta(seconds=seconds), *rows[at][1:4], 0, worth)

    new = [row for row in events([3]) if row[0] > hour(3.1)]
    place.insert([*new, order(200, 400, 50), order(250, 1, 70), order(300, 0, 0)])
    project.run()
    worth = {at: [(*rows[at][:4], 0, amount)] for at, amount in ((200, 50), (250, 70))}
    assert project.counts() == counts_of(rows + new + worth[200] + worth[250])

    place.delete("ts", hour(3) + SECOND, hour(3) + 2 * SECOND)
    project.run()
    assert project.counts() == counts_of(rows + new + worth[200])
