"""What `estimator run --dry-run` prints."""

from collections.abc import Iterator
from datetime import datetime, tzinfo

import click
import pyarrow as pa
import pyarrow.compute as pc

from estimator.analysis.dry_run import LEAST_MOVE, MOVES_EXPLAINED, DryRun, try_run
from estimator.cli.output import plain, print_record, print_rows, progress, say
from estimator.settings import Settings
from estimator.wording import counted, moment

_OUTCOMES = {
    "would_publish": "A run would publish{}.",
    "would_hold": "A run would be held back.",
    "unchanged": "A run would find nothing due.",
}


def try_and_print(settings: Settings, output_format: str, until: datetime | None) -> None:
    result = DryRun()
    try:
        with progress() as announce:
            announce("Dry run: nothing will be written")
            try_run(settings, until, announce, result)
    finally:
        for note in result.notes:
            say(plain(note))
        if result.shares is not None:  # as it is for a run that would be held
            _print(result, result.shares, output_format, settings.calendar.zone)


def _print(result: DryRun, shares: pa.Table, output_format: str, zone: tzinfo) -> None:
    rows = (row for batch in shares.to_batches(10_000) for row in batch.to_pylist())
    if output_format == "json":
        record = {key: value for key, value in vars(result).items() if key != "moves"}
        print_record(record | {"shares": list(rows)})
        return
    moved = shares.filter(pc.abs(pc.field("change")) >= LEAST_MOVE)
    for line in _lines(result, moved, shares.num_rows, zone):
        click.echo(plain(line), err=output_format == "csv")
    if output_format == "csv":
        print_rows(rows, "csv", shares.column_names)
    elif moved.num_rows:
        _print_moves(moved)


def _lines(result: DryRun, moved: pa.Table, shares: int, zone: tzinfo) -> Iterator[str]:
    as_of = f", as of {moment(result.as_of, zone)}" if result.as_of else ""
    yield f"Dry run: nothing was written. {_OUTCOMES[result.status].format(as_of)}"
    yield f"Database: {result.database}"
    if result.status != "unchanged":
        yield (
            f"Rows read: {result.rows_read:,} ({result.rows_rejected:,} rejected). "
            f"Periods applied: {result.periods_applied:,}."
        )
    against = f"Against live run {result.run_id}," if result.run_id else "Nothing is live yet, so"
    if moved.num_rows:
        slots = counted(len(pc.unique(moved["slot"])), "slot")
        yield f"{against} {moved.num_rows:,} of {shares:,} shares would move, in {slots}."
    else:
        yield f"No share would move by {100 * LEAST_MOVE:g} points or more."


def _print_moves(moved: pa.Table) -> None:
    several = pc.max(moved["position"]).as_py() > 1
    click.echo()
    rows = [
        {
            "slot": row["slot"],
            **({"position": row["position"]} if several else {}),
            "arm": row["arm"] or "(unfilled)",
            "live": f"{row['share_before']:6.1%}",
            "would be": f"{row['share']:8.1%}",
            "points": f"{100 * row['change']:+6.1f}",
            "because of": row["cause"] or "",
        }
        for row in moved.slice(0, MOVES_EXPLAINED).to_pylist()
    ]
    print_rows(rows, "table")
    if more := moved.num_rows - len(rows):
        click.echo(f"... and {more:,} more. --format csv lists every share.")
