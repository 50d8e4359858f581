"""Step 1: roll the source up into counts, and move the clock."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from estimator.pipeline.job import Job
from estimator.pipeline.runs import change_run, ensure_run, find_run
from estimator.rollup import Reading, Request, count_afresh, count_events
from estimator.storage.state import State, change_state, read_state


@dataclass(frozen=True)
class Reread:
    """Read again even what seems unchanged: from `since`, or else everything."""

    since: datetime | None = None
    force: bool = False


def roll_up(job: Job, reread: Reread | None = None) -> None:
    database, settings = job.database, job.settings
    with database.transaction():
        if reread is None:
            request = Request(job.horizon)
        else:
            since = None if reread.since is None else settings.calendar.period_at(reread.since)
            request = Request(job.horizon, True, since, reread.force)
        if reread and reread.since is None:
            reading = count_afresh(database, settings, request, job.progress)
        else:
            reading = count_events(database, settings, request, _trusted_before(job), job.progress)
        state = read_state(database)
        closed_before = _closed_before(job, state)
        if reading is None and closed_before == state.closed_before:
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
    """Roll up, comparing a table with `counts` further back. Files need no such second look."""
    source, closed_before = job.settings.source, read_state(job.database).closed_before
    if source.path or closed_before is None:
        roll_up(job)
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
        newest = job.database.row("ledger/newest_period", before=job.horizon).period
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
    if restated := reading.settled.restated:
        notes.append(f"Restated {_periods(job, restated)}.")
    if kept := reading.settled.kept:
        notes.append(
            f"Kept the counts of {_periods(job, kept)}: some of their events were purged, and a "
            "recount would lower them. `estimator restate --from TIME --force` gives them up."
        )
    return notes


def _periods(job: Job, periods: set[int]) -> str:
    first = f"{job.settings.calendar.start(min(periods)):%Y-%m-%d %H:%M} UTC"
    if len(periods) == 1:
        return f"the period that starts at {first}"
    return f"{len(periods):,} periods, the first at {first}"
