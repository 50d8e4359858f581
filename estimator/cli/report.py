"""`estimator report`."""

from pathlib import Path

import click

from estimator.cli.options import config_option
from estimator.cli.output import say
from estimator.report import SLOTS_SHOWN, write_report


@click.command("report")
@click.option(
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    default="report.html",
    show_default=True,
    help="The file to write.",
)
@click.option("--slot", "slots", multiple=True, help="Show this slot. Repeat it for more.")
@click.option(
    "--top",
    default=SLOTS_SHOWN,
    show_default=True,
    help="Without --slot, show this many of the slots with the most recent traffic.",
)
@config_option
def command(output: Path, slots: tuple[str, ...], top: int, config: Path | None) -> None:
    """Write a self-contained HTML report: health, lift, and each slot's arms."""
    say(f"Wrote {write_report(output, config, slots=slots, top=top)}")
