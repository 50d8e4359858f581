"""`estimator explain`."""

from dataclasses import asdict
from pathlib import Path

import click

from estimator.analysis import explain
from estimator.cli.options import config_option, format_option
from estimator.cli.output import plain, print_record, print_rows, say


@click.command("explain")
@click.option("--slot", help="The slot.  [default: the only one]")
@click.option("--arm", help="The arm.  [default: the slot's leader]")
@click.option(
    "--run",
    type=click.IntRange(1, 2**63 - 1),
    metavar="RUN_ID",
    help="The publication.  [default: the live one]",
)
@config_option
@format_option
def command(
    slot: str | None, arm: str | None, run: int | None, config: Path | None, output_format: str
) -> None:
    """Say why an arm has its share, and why that changed since the publication before."""
    found = explain(slot, arm, config, run=run)
    if output_format == "json":
        print_record(asdict(found))
        return
    standing = found.summary.removeprefix(found.cause).strip()
    paragraphs = [[found.cause], found.part_lines(), [standing], found.changes]
    text = "\n\n".join("\n".join(map(plain, lines)) for lines in paragraphs if any(lines))
    if output_format == "csv":
        print_rows(found.rows(), "csv")
        say(text)
    else:
        click.echo(text)
        if found.steps:
            click.echo()
            print_rows(found.rows(), "table")
