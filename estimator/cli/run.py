"""`estimator run`."""

from pathlib import Path

import click

from estimator.cli.options import config_option, format_option, parse_time, until_option
from estimator.cli.performing import perform_and_print
from estimator.pipeline import RUN, load_for_a_run


@click.command("run")
@until_option
@config_option
@format_option
def command(until: str | None, config: Path | None, output_format: str) -> None:
    """Do all that is due: roll up, learn, update, draw, publish.

    Without --until, it stops after the newest finished period in which the source has an event.
    """
    settings = load_for_a_run(config)
    perform_and_print(settings, RUN, output_format, parse_time(until, settings))
