"""What the tables should hold, worked out in plain Python from the events alone."""

from collections import defaultdict
from datetime import timedelta

import pytest

HOUR = timedelta(hours=1)


def hour_of(moment):
    return moment.replace(minute=0, second=0, microsecond=0)


def count(rows, as_of=None, period_of=hour_of):
    """Rows are (time, slot, arm, views, clicks)."""
    cells = defaultdict(lambda: (0, 0))
    for moment, slot, arm, views, clicks in rows:
        if arm is not None and (as_of is None or moment < as_of):
            before = cells[key := (period_of(moment), slot, arm)]
            cells[key] = before[0] + views, before[1] + clicks
    return dict(cells)


def impressions_as_rows(rows):
    """Rows are (time, slot, arm, views, clicks, impression). A click waits for its view."""
    viewed, clicked = {}, set()
    for moment, slot, arm, views, clicks, impression in rows:
        key = slot, arm, impression
        if views:
            viewed[key] = min(moment, viewed.get(key, moment))
        if clicks:
            clicked.add(key)
    return [(moment, *key[:2], 1, int(key in clicked)) for key, moment in viewed.items()]


def recurrence(cells, as_of, discount, period=HOUR):
    """(alpha, gamma) by (slot, arm), one period at a time, as the contract states it."""
    sums = {key[1:]: (0.0, 0.0) for key in cells}
    start = min((key[0] for key in cells), default=as_of)
    while start < as_of:
        for pair, (alpha, gamma) in sums.items():
            views, clicks = cells.get((start, *pair), (0, 0))
            sums[pair] = discount * alpha + clicks, discount * gamma + views
        start += period
    return sums


def assert_sums(project, cells, period=HOUR):
    """`counts`, alpha and gamma are those of the cells, at the published discount."""
    assert project.counts() == cells
    rows = project.rows("posterior", "slot", "arm", "alpha", "gamma", "as_of", "discount")
    dormant = set(project.rows("dormant", "slot", "arm"))
    if project.settings.model.discounts_each_pair:  # tests/model/test_pipeline.py follows those
        whole = recurrence(cells, rows[0][4], 1, period)
        assert {row[:2] for row in rows} | dormant == whole.keys()
        for row in rows:
            clicks, views = whole[row[:2]]
            assert 0 <= row[2] <= clicks
            assert 0 <= row[3] <= views
        return
    ((as_of, discount),) = {row[4:] for row in rows}
    expected = recurrence(cells, as_of, discount, period)
    assert {row[:2] for row in rows} | dormant == expected.keys()
    for row in rows:
        assert row[2:4] == pytest.approx(expected[row[:2]], rel=1e-9, abs=1e-100), row


def assert_tiled(rows):
    """Rows are (slot, position, share_from, share_to)."""
    assert rows
    reached = defaultdict(float)
    for slot, position, start, end in sorted(rows):
        assert start == reached[slot, position]
        reached[slot, position] = end
    assert set(reached.values()) == {1.0}
