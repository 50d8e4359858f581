"""The guards on the feed. Each fails only on evidence that small or sparse data cannot give."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import pairwise
from math import log

import msgspec

from estimator.pipeline.job import Job
from estimator.settings.durations import format_duration, parse_duration
from estimator.storage.state import State

_RECENT_PERIODS = 1000
_SURPRISE = 23  # minus the log of a chance of one in ten billion
_DEAD_FEED_RATIO = 0.02
_LEAST_REJECTED_VIEWS = 100
_LEAST_SILENCE = timedelta(hours=3)
_USUAL_GAPS_WITHIN = timedelta(days=30)

Traffic = tuple[int, int, float]  # a period, its views and its clicks


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    detail: str


class Totals(msgspec.Struct, frozen=True):
    views: float = 0
    rows_read: float = 0
    rows_rejected: float = 0
    rejected_views: float = 0
    unsized_rows: float = 0


@dataclass(frozen=True)
class Feed:
    checks: list[Check]
    fresh: bool
    totals: Totals

    @property
    def failures(self) -> str:
        return " ".join(check.detail for check in self.checks if not check.passed)


def check_feed(job: Job, state: State) -> Feed:
    database, calendar = job.database, job.settings.calendar
    current = calendar.period_at(job.started_at)
    rows = database.rows("checks/recent_periods", before=current + 1, most=_RECENT_PERIODS)
    recent = [(row.period, row.views, row.clicks) for row in rows]
    closed = [row for row in recent if state.closed_before and row[0] < state.closed_before]
    before = max(job.horizon, state.closed_before or job.horizon)
    totals = Totals(*map(float, database.row("checks/totals", before=before)))
    freshness, fresh = _freshness(job, state, recent)
    checks = [freshness, _click_feed(job, closed), _rejected(job, state, totals, closed)]
    return Feed(checks, fresh, totals)


def _freshness(job: Job, state: State, recent: Sequence[Traffic]) -> tuple[Check, bool]:
    if not recent:
        return Check("fresh_source", True, "The source has no events yet."), False
    calendar, newest = job.settings.calendar, recent[0][0]
    silence = max(job.started_at - calendar.start(newest + 1), timedelta())
    if stale_after := job.settings.checks.stale_after:
        allowed, busy = parse_duration(stale_after, "checks.stale_after"), True
    else:
        usual = [
            row for row in recent if newest - row[0] <= calendar.periods_in(_USUAL_GAPS_WITHIN)
        ]
        gap = max((later[0] - earlier[0] for later, earlier in pairwise(usual)), default=1)
        allowed = max(max(3, 2 * gap) * calendar.length, _LEAST_SILENCE)
        views_a_period = sum(row[1] for row in usual) / (newest - usual[-1][0] + 1)
        busy = views_a_period * (silence / calendar.length) >= _SURPRISE
    fresh = silence <= allowed
    age = f"The newest period with events ended {format_duration(silence)} ago"
    if fresh or not busy or not state.seen_fresh or job.until is not None:
        return Check("fresh_source", True, f"{age}."), fresh
    detail = (
        f"The source is stale. {age}, past the limit of {format_duration(allowed)}. Repair the "
        "feed, or raise checks.stale_after."
    )
    return Check("fresh_source", False, detail), fresh


def _click_feed(job: Job, closed: Sequence[Traffic]) -> Check:
    """Looks for a stretch of newest periods with next to none of the clicks that it was due."""
    if not job.settings.checks.click_feed or job.settings.model.takes_rewards:
        return Check("click_feed", True, "Not checked under these settings.")
    all_views, all_clicks = sum(row[1] for row in closed), sum(row[2] for row in closed)
    views = clicks = 0.0
    for period, period_views, period_clicks in closed:
        views, clicks = views + period_views, clicks + period_clicks
        earlier_views, earlier_clicks = all_views - views, all_clicks - clicks
        if not views:
            continue
        if not earlier_views or earlier_clicks <= 0:
            break
        expected = views * earlier_clicks / earlier_views
        if clicks > _DEAD_FEED_RATIO * expected:
            break
        # The log likelihood ratio of two rates against one.
        surprise = sum(
            part * log(part / exposure * all_views / all_clicks)
            for part, exposure in ((clicks, views), (earlier_clicks, earlier_views))
            if part
        )
        if surprise > _SURPRISE:
            return Check(
                "click_feed",
                False,
                f"The click feed looks dead: since {job.as_of(period):%Y-%m-%d %H:%M} UTC, "
                f"{views:,.0f} views brought {clicks:,.0f} clicks where {expected:,.0f} were due. "
                "Repair the feed, or set checks.click_feed = false if this is right.",
            )
    return Check("click_feed", True, "Clicks keep up with views.")


def _rejected(job: Job, state: State, totals: Totals, closed: Sequence[Traffic]) -> Check:
    """Weighs what was rejected since the checks last passed against what was used."""
    checked = msgspec.json.decode(state.checked_totals or "{}", type=Totals)
    views_a_row = max(totals.views / max(totals.rows_read - totals.rows_rejected, 1), 1)
    rejected = max(totals.rejected_views - checked.rejected_views, 0)
    rejected += max(totals.unsized_rows - checked.unsized_rows, 0) * views_a_row
    used = max(totals.views - checked.views, closed[0][1] if closed else 0)
    share, limit = rejected / max(rejected + used, 1), job.settings.checks.max_rejected
    detail = f"Rejected rows held {share:.2%} of new views"
    if share <= limit or (rejected < _LEAST_REJECTED_VIEWS and totals.views):
        return Check("rejected_rows", True, f"{detail}.")
    example = job.database.row("checks/newest_rejection").example
    return Check(
        "rejected_rows",
        False,
        f"{detail}, above the limit of {limit:.2%} (for example {example}). Repair the rows or "
        "the mapping, or raise checks.max_rejected.",
    )
