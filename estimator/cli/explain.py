"""`estimator explain`."""

from pathlib import Path

import click

from estimator.analysis import explain
from estimator.cli.options import config_option, format_option
from estimator.cli.output import plain, print_record, print_rows, say


@click.command("explain")
@click.option("--slot", help="The slot.  [default: the only one]")
@click.option("--arm", help="The arm.  [default: the slot's leader]")
@config_option
@format_option
def command(slot: str | None, arm: str | None, config: Path | None, output_format: str) -> None:
    """Say why an arm has its share, and what changed since the last run."""
    found = explain(slot, arm, config)
    summary, changes = plain(found.summary), "\n".join(map(plain, found.changes))
    if output_format == "json":
        print_record({"summary": found.summary, "steps": found.rows(), "changes": found.changes})
    elif output_format == "csv":
        print_rows(found.rows(), "csv")
        say(f"{summary}\n{changes}")
    else:
        click.echo(f"{summary}\n")
        print_rows(found.rows(), "table")
        click.echo(f"\n{changes}")
