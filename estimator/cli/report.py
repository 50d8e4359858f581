"""`estimator report`."""

from pathlib import Path

import click

from estimator.cli.options import config_option
from estimator.cli.output import say
from estimator.report import write_report


@click.command("report")
@click.option(
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    default="report.html",
    show_default=True,
    help="The file to write.",
)
@click.option("--slot", "slots", multiple=True, help="Show only this slot. Repeat it for more.")
@click.option(
    "--top",
    type=int,
    help="Without --slot, show only this many of the largest slots, and those in trouble.",
)
@config_option
def command(output: Path, slots: tuple[str, ...], top: int | None, config: Path | None) -> None:
    """Write a self-contained HTML report: lift, health, and every slot to explore."""
    say(f"Wrote {write_report(output, config, slots=slots, top=top)}")
