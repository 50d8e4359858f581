"""With `impression` mapped, a row can change the counts of periods other than its own."""

from bisect import bisect_left
from collections.abc import Collection, Iterable

from estimator.rollup.tallies import Survey
from estimator.settings import Settings


def reach(settings: Settings) -> int:
    """How many periods apart two rows of one impression may be."""
    if not settings.source.impression:
        return 0
    may_be_short = not settings.calendar.ticks_are_periods
    return max(settings.periods_in(settings.source.click_window) + may_be_short, 1)


def near(periods: Iterable[int], centres: Collection[int], distance: int) -> set[int]:
    ordered = sorted(centres)
    return {
        period
        for period in periods
        if (at := bisect_left(ordered, period - distance)) < len(ordered)
        and ordered[at] <= period + distance
    }


def widened(periods: Collection[int], distance: int) -> set[int]:
    ordered, wider = sorted(periods), set[int]()
    for earlier, period in zip([None, *ordered], ordered, strict=False):
        start = (
            period - distance if earlier is None else max(period, earlier + 2 * distance) - distance
        )
        wider.update(range(start, period + distance + 1))
    return wider


def waiting_clicks(tallied: Survey) -> int:
    return sum(row.rows_rejected for row in tallied.rejections if row.reason == "waiting")
