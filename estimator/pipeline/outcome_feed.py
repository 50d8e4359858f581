"""The guard on `[outcomes]` and `[clicks]`, whose rows may be slow and may come in batches."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct, structs
from sqlalchemy import func, select

from estimator.pipeline.check import SWITCHED_OFF
from estimator.pipeline.click_feed import Silence, Traffic, silent_stretch
from estimator.pipeline.job import Job
from estimator.storage.state import State
from estimator.wording import duration

_NIGHTLY = "30h"  # how far an export that is made once a day may fall behind
_LEAST_SILENCE = "3h"
_DELIVERIES_KEPT = 5
_LEAST_FAULTS = 5
_LEAST_UNMATCHED = 20


class Pace(Struct, frozen=True):
    """What one run leaves for the next. Times are periods."""

    newest: int | None = None  # the last in which something came
    delivered: tuple[int, ...] = ()  # how far the views had got, each time that moved on
    silent_from: int | None = None
    revision: int = 0  # when the checks last passed


class Verdict(NamedTuple):
    passed: bool
    detail: str
    pace: Pace
    made: bool = True


def judge(job: Job, state: State, section: str, closed: Sequence[Traffic], pace: Pace) -> Verdict:
    """`closed` are the newest finished periods, newest first."""
    if not closed:
        return Verdict(True, "Not checked: there are no views yet.", pace, made=False)
    database, settings = job.database, job.settings
    rows, first, before = settings.outcome_sections[section], closed[-1][0], closed[0][0] + 1
    read = database.row("checks/rejected_outcomes", section=section, state=state, pace=pace)
    limit, enough = settings.checks.max_rejected, min(_LEAST_FAULTS, read.row_count)
    if read.faults > limit * float(read.row_count) and read.faults >= (
        _LEAST_FAULTS if pace.revision else enough
    ):
        detail = (
            f"Of {read.row_count:,} new rows of [{section}], {read.faults:,} were rejected, above "
            f"the limit of {limit:.2%} (for example {read.example}). Repair the rows or the "
            "mapping, or raise checks.max_rejected."
        )
        return Verdict(False, detail, pace)
    if not settings.checks.click_feed:
        return Verdict(True, f"Not checked: {SWITCHED_OFF}.", pace, made=False)
    found = database.rows("checks/arrivals", is_goal=rows is settings.outcome_feed, first=first)
    if found:
        return _keeps_up(job, section, closed, {row.period: row.arrived for row in found}, pace)
    stored = database.core(
        "outcome_rows", "section", "problem", "period", "view_period", "copies"
    ).c
    # The first ones may well be those of views from before the source begins.
    viewed = func.coalesce(stored.view_period, stored.period - settings.periods_in(rows.window))
    unmatched = select(func.sum(stored.copies)).where(
        stored.section == section, stored.problem.is_(None), viewed >= first, stored.period < before
    )
    if (count := database.row(unmatched)[0] or 0) >= _LEAST_UNMATCHED:
        names = "impression" if rows.impression else "slot, arm and viewed_at"
        detail = (
            f"None of {count:,} rows of [{section}] has a view. Check that its {names} "
            "are as in [source], and the time zones of both."
        )
        return Verdict(False, detail, pace)
    files = database.core("outcome_files", "section")
    has_files = database.rows(files.select().where(files.c.section == section).limit(1))
    if rows.path and not has_files:
        detail = f"No file matches {rows.place(settings.root)}. Check {section}.path."
        if before - first > settings.periods_in(_NIGHTLY):
            return Verdict(False, detail, pace)
        return Verdict(True, f"Not checked yet. {detail}", pace, made=False)
    return Verdict(True, f"Not checked: nothing of [{section}] has counted yet.", pace, made=False)


def _keeps_up(
    job: Job, section: str, closed: Sequence[Traffic], arrived: Mapping[int, float], pace: Pace
) -> Verdict:
    settings, before, newest = job.settings, closed[0][0] + 1, max(arrived)
    oldest = min(arrived)
    views = {period: count for period, count, _ in closed}
    traffic = [
        (period, views.get(period, 0), arrived.get(period, 0.0))
        for period in sorted(views.keys() | arrived.keys(), reverse=True)
        if period >= oldest  # before the first one came, none was due
    ]
    known = None if pace.silent_from is None else Silence(pace.silent_from, 0, 0)
    stretch = silent_stretch(traffic, known)
    is_stray = stretch is not None and stretch.first == pace.silent_from
    delivered = pace.delivered
    if (pace.newest is None or newest > pace.newest) and not is_stray:
        delivered = (*delivered, before)[-_DELIVERIES_KEPT - 1 :]
    pace = structs.replace(
        pace, newest=newest, delivered=delivered, silent_from=stretch and stretch.first
    )
    if stretch is None:
        return Verdict(True, f"[{section}] keeps up with the views.", pace)

    silence = before - stretch.first
    if stale_after := settings.outcome_sections[section].stale_after:
        is_dead = silence > settings.periods_in(stale_after)
    else:
        # Some sites sell nothing at night or on Sundays. One such gap may have been an outage.
        gaps = sorted([0, 0, *(b - a for a, b in pairwise(sorted(arrived)))])
        usual = max(1.5 * gaps[-2], settings.periods_in(_LEAST_SILENCE))
        is_dead = silence > max(usual, settings.periods_in(_NIGHTLY))
        if len(delivered) > 2:  # the feed has shown how often it delivers
            waits = (1.5 * (later - earlier) for earlier, later in pairwise(delivered))
            is_dead |= before - delivered[-1] > max(usual, *waits)
    if not is_dead:
        behind = duration(silence * settings.calendar.length)
        return Verdict(True, f"[{section}] runs {behind} behind the views.", pace)
    detail = (
        f"The feed of [{section}] looks dead: since {job.when(stretch.first)} "
        f"it has brought {stretch.clicks:,.0f} where {stretch.due:,.0f} were due. Repair the "
        f"feed, or raise {section}.stale_after if it comes in batches."
    )
    return Verdict(False, detail, pace)
