"""A run's summary, in words."""

from datetime import tzinfo

from estimator.pipeline.job import Job, Summary
from estimator.wording import moment


def describe(summary: Summary, zone: tzinfo) -> list[str]:
    as_of = f", as of {moment(summary.as_of, zone)}" if summary.as_of else ""
    where = [f"Database: {summary.database}"] if summary.database else []
    if summary.status == "unchanged":
        return ([f"Nothing is due. Run {summary.run_id} is live{as_of}."] if as_of else []) + where
    lines = [
        f"Run {summary.run_id} {summary.status}{as_of}.",
        *where,
        f"Rows read: {summary.rows_read:,} ({summary.rows_rejected:,} rejected). "
        f"Periods applied: {summary.periods_applied:,}.",
    ]
    if summary.moves:
        lines.append("Largest moves in share:")
    return lines + [
        f"  {move.before:6.1%} -> {move.after:6.1%}  {move.slot} / {move.arm or '(unfilled)'}"
        for move in summary.moves
    ]


def name_periods(job: Job, periods: int, first: int, last: int) -> str:
    start, end = job.when(first), job.when(last)
    if periods == 1:
        return f"the period that starts at {start}"
    return f"{periods:,} periods, the first at {start} and the last at {end}"


def accepting(job: Job, first: int) -> str:
    """The command that gives up the kept counts from a period on."""
    calendar = job.settings.calendar
    since = calendar.start(first).astimezone(calendar.zone).isoformat().replace("+00:00", "Z")
    return f"`estimator restate --from {since} --force`"
