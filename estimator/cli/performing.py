"""What the commands that change a bandit share: progress while they work, then a summary."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime, tzinfo

import click

from estimator.cli.output import plain, print_record, print_rows, progress, say
from estimator.errors import EstimatorError, HeldError
from estimator.pipeline import Step, Summary, perform
from estimator.pipeline.summary_text import describe
from estimator.settings import Settings


def perform_and_print(
    settings: Settings,
    steps: Sequence[Step],
    output_format: str,
    until: datetime | None = None,
    *,
    record_failure: bool = True,
) -> None:
    summary = Summary()
    try:
        with progress() as announce:
            perform(
                settings,
                steps,
                until=until,
                progress=announce,
                summary=summary,
                record_failure=record_failure,
            )
    except HeldError:
        _print(summary, output_format, settings.calendar.zone)
        raise
    except EstimatorError:
        for note in summary.notes:
            say(plain(note))
        if summary.database:
            say(f"Database: {summary.database}")
        raise
    _print(summary, output_format, settings.calendar.zone)


def _print(summary: Summary, output_format: str, zone: tzinfo) -> None:
    for note in summary.notes:
        say(plain(note))
    record = asdict(summary)
    if output_format == "table":
        for line in describe(summary, zone):
            click.echo(plain(line))
    elif output_format == "json":
        print_record(record)
    else:
        print_rows([{key: record[key] for key in record if key not in ("moves", "notes")}], "csv")
