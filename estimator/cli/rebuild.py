"""`estimator rebuild`."""

from functools import partial
from pathlib import Path

import click

from estimator.cli import options
from estimator.cli.performing import perform_and_print
from estimator.pipeline import Reread, load_for_a_run, publish, roll_up


@click.command("rebuild")
@options.force_option
@options.until_option
@options.config_option
@options.format_option
def command(force: bool, until: str | None, config: Path | None, output_format: str) -> None:
    """Read the whole source again, as after a change of period, zone or mapping."""
    settings = load_for_a_run(config)
    reread = partial(roll_up, reread=Reread(force=force))
    perform_and_print(
        settings, [reread, publish], output_format, options.parse_time(until, settings)
    )
