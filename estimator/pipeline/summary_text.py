"""A run's summary, in words."""

from estimator.pipeline.job import Job, Summary


def describe(summary: Summary) -> list[str]:
    as_of = f", as of {summary.as_of:%Y-%m-%d %H:%M} UTC" if summary.as_of else ""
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
    start, end = (f"{job.settings.calendar.start(at):%Y-%m-%d %H:%M}" for at in (first, last))
    if periods == 1:
        return f"the period that starts at {start} UTC"
    return f"{periods:,} periods, the first at {start} and the last at {end} UTC"


def accepting(job: Job, first: int) -> str:
    """The command that gives up the kept counts from a period on."""
    since = job.settings.calendar.start(first)
    return f"`estimator restate --from {since:%Y-%m-%dT%H:%M:%SZ} --force`"
