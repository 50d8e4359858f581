"""A run's summary, in words."""

from estimator.pipeline.job import Summary


def describe(summary: Summary) -> list[str]:
    as_of = f", as of {summary.as_of:%Y-%m-%d %H:%M} UTC" if summary.as_of else ""
    if summary.status == "unchanged":
        return [f"Nothing is due. Run {summary.run_id} is live{as_of}."] if as_of else []
    lines = [
        f"Run {summary.run_id} {summary.status}{as_of}.",
        f"Rows read: {summary.rows_read:,} ({summary.rows_rejected:,} rejected). "
        f"Periods applied: {summary.periods_applied:,}.",
    ]
    if summary.moves:
        lines.append("Largest moves in share:")
    return lines + [
        f"  {move.before:6.1%} -> {move.after:6.1%}  {move.slot} / {move.arm}"
        for move in summary.moves
    ]
