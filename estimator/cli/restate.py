"""`estimator restate`."""

from functools import partial
from pathlib import Path

import click

from estimator.cli import options
from estimator.cli.performing import perform_and_print
from estimator.pipeline import Reread, load_for_a_run, publish, roll_up


@click.command("restate")
@click.option("--from", "since", metavar="TIME", required=True, help="Where to start reading.")
@options.force_option
@options.until_option
@options.config_option
@options.format_option
def command(
    since: str, force: bool, until: str | None, config: Path | None, output_format: str
) -> None:
    """Read the source again from a time on, correct the state, and publish."""
    settings = load_for_a_run(config)
    reread = partial(roll_up, reread=Reread(options.parse_time(since, settings), force))
    perform_and_print(
        settings, [reread, publish], output_format, options.parse_time(until, settings)
    )
