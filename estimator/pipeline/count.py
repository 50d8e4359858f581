"""Step 1: roll the source up into counts, and move the clock."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta

from estimator.periods import instant
from estimator.pipeline.job import Job
from estimator.pipeline.runs import change_run, ensure_run, find_run
from estimator.pipeline.summary_text import accepting, name_periods
from estimator.rollup import Reading, Request, count_afresh, count_events
from estimator.rollup.counted import has_a_view, newest_period
from estimator.sources.queries import parse_query
from estimator.storage.state import State, change_state, read_state

_FUTURE_AFTER = timedelta(days=2)  # further ahead than a wrong zone can put a row


@dataclass(frozen=True)
class Reread:
    """Read again even what seems unchanged: from `since`, or else everything."""

    since: datetime | None = None
    force: bool = False


def roll_up(job: Job, reread: Reread | None = None, *, thorough: bool = False) -> None:
    database, settings = job.database, job.settings
    with database.transaction():
        future = settings.calendar.period_at(job.started_at + _FUTURE_AFTER)
        if reread is None:
            closes_empty = job.until is not None
            request = Request(job.horizon, future, closes_empty=closes_empty, thorough=thorough)
        else:
            since = None if reread.since is None else settings.calendar.period_at(reread.since)
            request = Request(job.horizon, future, True, since, reread.force)
        if reread and reread.since is None:
            reading = count_afresh(database, settings, request, job.progress)
        else:
            reading = count_events(database, settings, request, _trusted_before(job), job.progress)
        state = read_state(database)
        closed_before = _closed_before(job, state)
        if reading is None and closed_before == state.closed_before:
            query = parse_query(settings.source.query or "", "source")
            if closed_before is None and query.parameters:
                job.summary.notes.append(
                    "source.query gave no new rows. :since and :until are times: to compare them "
                    "with a column of numbers, convert them."
                )
            return
        change_state(database, state, closed_before=closed_before, revision=state.revision + 1)
        run, reading = ensure_run(job), reading or Reading()
        rejected = sum(rejection.rows_rejected for rejection in reading.rejections)
        change_run(
            database,
            run,
            as_of=job.as_of(closed_before),
            rows_read=run.rows_read + reading.rows_read,
            rows_rejected=run.rows_rejected + rejected,
        )
    job.summary.notes += _notes(job, reading)


def reconcile(job: Job) -> None:
    """Roll up, comparing a table with `counts` further back, or listing every file."""
    source, closed_before = job.settings.source, read_state(job.database).closed_before
    if source.path or closed_before is None:
        roll_up(job, thorough=True)
    else:
        roll_up(job, Reread(job.as_of(closed_before - job.settings.periods_in(source.reconcile))))


def _trusted_before(job: Job) -> int | None:
    state = read_state(job.database)
    live = find_run(job.database, state.live_run)
    if state.closed_before is None or live is None or live.as_of is None:
        return None
    return min(state.closed_before, job.settings.calendar.period_at(live.as_of))


def _closed_before(job: Job, state: State) -> int | None:
    due = job.horizon
    if job.until is None:
        newest = newest_period(job.database, job.horizon)
        if newest is None:
            return state.closed_before
        due = newest + 1
    return due if state.closed_before is None else max(due, state.closed_before)


def _notes(job: Job, reading: Reading) -> list[str]:
    rows: Counter[str] = Counter()
    examples: dict[str, str] = {}
    for rejection in sorted(reading.rejections, key=lambda rejection: rejection.example):
        rows[rejection.reason] += rejection.rows_rejected
        examples.setdefault(rejection.reason, rejection.example.removeprefix(rejection.reason))
    notes = [
        f"Rejected {count:,} row{'s' * (count > 1)}: {reason} "
        f"(for example {examples[reason].lstrip(':, ')})."
        for reason, count in rows.most_common()
    ]
    if reading.waiting_clicks == 1:
        notes.append("1 click is waiting for its view.")
    elif reading.waiting_clicks:
        notes.append(f"{reading.waiting_clicks:,} clicks are waiting for their views.")
    if reading.changed and not has_a_view(job.database):
        notes.append("No row has a view so far. If some should, check source.views.")
    if reading.future:
        ahead = sum(part.rows_read for part in reading.future)
        latest = max(reading.future, key=lambda part: part.last_event)
        day = instant(latest.last_event).astimezone(job.settings.calendar.zone)
        notes.append(
            f"{ahead:,} row{'s lie' if ahead > 1 else ' lies'} in the future, as far ahead as "
            f"{day:%Y-%m-%d}{latest.file and f' in {latest.file}'}, and "
            "will not be counted until then. Check source.time."
        )
    if reading.repeats:
        older, newer = max(reading.repeats.items())
        more = len(reading.repeats) - 1
        others = f" So do those of {more:,} more file{'s' * (more > 1)}." if more else ""
        notes.append(f"{newer} repeats rows of {older}, which count once.{others}")
    notes += reading.notes
    if reading.restated:
        notes.append(f"Restated {_periods(job, reading.restated)}.")
    if kept := reading.kept:
        notes.append(
            f"Kept the counts of {_periods(job, kept)}: the source no longer has all their rows. "
            f"If it is right and they are wrong, run {accepting(job, min(kept))}."
        )
    return notes


def _periods(job: Job, periods: set[int]) -> str:
    return name_periods(job, len(periods), min(periods), max(periods))
