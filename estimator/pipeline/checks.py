"""The guards on the feed. Each fails only on evidence that small or sparse data cannot give."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import pairwise

import msgspec

from estimator.pipeline.check import SWITCHED_OFF, Check, not_made
from estimator.pipeline.click_feed import SURPRISE, Silence, Traffic, remember, silent_stretch
from estimator.pipeline.job import Job
from estimator.pipeline.outcome_feed import Pace, judge
from estimator.pipeline.runs import find_run, idle_time
from estimator.pipeline.summary_text import accepting, name_periods
from estimator.rollup.counted import newest_totals
from estimator.settings.durations import parse_duration
from estimator.storage.state import State
from estimator.wording import duration

_RECENT_PERIODS = 1000
_LEAST_REJECTED_VIEWS = 100
_LEAST_SILENCE = timedelta(hours=3)
_USUAL_GAPS_WITHIN = timedelta(days=30)


class Totals(msgspec.Struct, frozen=True):
    views: float = 0
    intact_views: float = 0
    intact_rows: float = 0
    rows_rejected: float = 0
    rejected_views: float = 0
    unsized_rows: float = 0
    newest_period: int | None = None
    # The part of the rejections that lies in periods after the last check's newest.
    newer_views: float = 0
    newer_unsized: float = 0


class _Memory(msgspec.Struct, frozen=True):
    passed: Totals = Totals()  # when the checks last passed
    silence: Silence | None = None
    paces: dict[str, Pace] = {}


@dataclass(frozen=True)
class Feed:
    checks: list[Check]
    fresh: bool
    memory: str  # for `state.checked_totals`, once the run is published or held

    @property
    def failures(self) -> str:
        return " ".join(check.detail for check in self.checks if not check.passed)


def check_feed(job: Job, state: State) -> Feed:
    database, calendar = job.database, job.settings.calendar
    current = calendar.period_at(job.started_at)
    live, unpublished = find_run(database, state.live_run), 0
    if live and live.as_of and state.closed_before is not None:
        unpublished = max(state.closed_before - calendar.period_at(live.as_of), 0)
    # All that the live run has not applied, and enough before them to show what is usual.
    measure = "early_clicks" if job.settings.has_early_clicks else "clicks"
    recent = newest_totals(database, current + 1, _RECENT_PERIODS + unpublished, measure)
    closed = [row for row in recent if state.closed_before and row[0] < state.closed_before]
    memory = msgspec.json.decode(state.checked_totals or "{}", type=_Memory)
    before = max(job.horizon, state.closed_before or job.horizon)
    row = database.row("checks/totals", before=before, last_checked=memory.passed.newest_period)
    totals = msgspec.convert(row._asdict(), Totals, strict=False)
    freshness, fresh = _freshness(job, state, recent)
    clicks, silence = _click_feed(job, closed, memory.silence)
    checks = [freshness, clicks, _rejected(job, memory.passed, totals, closed)]
    checks += [_has_views(closed), _kept_counts(job, state)]
    passed, paces = memory.passed, {}
    for section in job.settings.outcome_sections:
        verdict = judge(job, state, section, closed, memory.paces.get(section, Pace()))
        checks.append(Check(f"{section}_feed", verdict.passed, verdict.detail, verdict.made))
        paces[section] = verdict.pace
    if all(check.passed for check in checks):
        passed = totals
        for section, pace in paces.items():
            paces[section] = msgspec.structs.replace(pace, revision=state.revision)
    return Feed(checks, fresh, msgspec.json.encode(_Memory(passed, silence, paces)).decode())


def _freshness(job: Job, state: State, recent: Sequence[Traffic]) -> tuple[Check, bool]:
    if not recent:
        return not_made("fresh_source", "the source has no events yet"), False
    calendar, newest = job.settings.calendar, recent[0][0]
    silence = since_end = max(job.started_at - calendar.start(newest + 1), timedelta())
    if job.settings.arms:  # while no arm was to be served, none could be seen
        silence -= idle_time(job.database, calendar.start(newest + 1), job.started_at)
    if stale_after := job.settings.checks.stale_after:
        allowed, busy = parse_duration(stale_after, "checks.stale_after"), True
    else:
        usual = [
            row for row in recent if newest - row[0] <= calendar.periods_in(_USUAL_GAPS_WITHIN)
        ]
        gap = max((later[0] - earlier[0] for later, earlier in pairwise(usual)), default=1)
        allowed = max(max(3, 2 * gap) * calendar.length, _LEAST_SILENCE)
        views_a_period = sum(row[1] for row in usual) / (newest - usual[-1][0] + 1)
        busy = views_a_period * (silence / calendar.length) >= SURPRISE
    fresh = silence <= allowed
    age = f"The newest period with events ended {duration(since_end)} ago"
    if fresh:
        age = age if since_end else "The current period has events"
        idle = ", and no arm was to be served for much of that time" * (since_end > allowed)
        return Check("fresh_source", True, f"{age}{idle}."), fresh
    excuses = {
        "no run has seen this source up to date, so it is taken for history": not state.seen_fresh,
        "the run was given a time to stop at": job.until is not None,
        "the source has too few views to tell a silence from chance": not busy,
    }
    if excuse := next((text for text, holds in excuses.items() if holds), None):
        return not_made("fresh_source", f"{excuse}. {age}"), fresh
    detail = (
        f"The source is stale. {age}, past the limit of {duration(allowed)}. Repair the "
        "feed, or raise checks.stale_after."
    )
    return Check("fresh_source", False, detail), fresh


def _has_views(closed: Sequence[Traffic]) -> Check:
    clicks = sum(row[2] for row in closed)
    if any(row[1] for row in closed):
        return Check("has_views", True, "The source has views.")
    if not clicks:
        return not_made("has_views", "no finished period has an event yet")
    detail = f"The source has {clicks:,.0f} clicks and no views. Check source.views."
    return Check("has_views", False, detail)


def _kept_counts(job: Job, state: State) -> Check:
    if not (stretches := job.database.rows("checks/kept")):
        return Check("kept_counts", True, "The source has every row that was counted.")
    periods = " and of ".join(
        name_periods(job, row.periods, row.first, row.last) for row in stretches
    )
    detail = (
        f"Kept the counts of {periods}: the source no longer has all their rows. If it is right "
        f"and they are wrong, run {accepting(job, stretches[-1].first)}."
    )
    if state.half_loaded is None:
        return Check("kept_counts", True, detail)
    cause = "The source has lost its newest rows, as if half loaded. Let the load finish."
    return Check("kept_counts", False, f"{cause} {detail}")


def _click_feed(
    job: Job, closed: Sequence[Traffic], earlier: Silence | None
) -> tuple[Check, Silence | None]:
    if not job.settings.checks.click_feed:
        return not_made("click_feed", SWITCHED_OFF), None
    if not job.settings.source.clicks:
        return not_made("click_feed", "[source] maps no clicks"), None
    if (stretch := silent_stretch(closed, earlier)) is None:
        if len(closed) < 2 or not any(row[2] for row in closed):
            return not_made("click_feed", "there are no earlier clicks to compare with"), None
        return Check("click_feed", True, "Clicks keep up with views."), None
    silence = remember(stretch, closed, earlier)
    if not silence.dead:
        lag = duration(silence.lag * job.settings.calendar.length)
        return Check("click_feed", True, f"Clicks run {lag} behind views."), silence
    detail = (
        f"The click feed looks dead: since {job.when(stretch.first)}, "
        f"{stretch.views:,.0f} views brought {stretch.clicks:,.0f} clicks where {stretch.due:,.0f} "
        "were due. Repair the feed, or set checks.click_feed = false if this is right."
    )
    return Check("click_feed", False, detail), silence


def _rejected(job: Job, checked: Totals, totals: Totals, closed: Sequence[Traffic]) -> Check:
    """Weighs what was rejected since the checks last passed against what was used."""
    views_a_row = max(totals.intact_views / max(totals.intact_rows - totals.rows_rejected, 1), 1)
    # A purge lowers the totals, and must not hide what is wrong with the new periods.
    rejected = max(totals.rejected_views - checked.rejected_views, totals.newer_views)
    rejected += max(totals.unsized_rows - checked.unsized_rows, totals.newer_unsized) * views_a_row
    # Restored events bring their rejected rows back, but add no views.
    gained = max(totals.views - checked.views, totals.intact_views - checked.intact_views)
    used = max(gained, closed[0][1] if closed else 0)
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
