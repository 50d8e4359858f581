"""`estimator run`."""

from pathlib import Path

import click

from estimator.cli.options import config_option, format_option, parse_time, until_option
from estimator.cli.performing import perform_and_print
from estimator.pipeline import RUN, load_for_a_run
from estimator.settings import load_settings


@click.command("run")
@until_option
@click.option("--dry-run", is_flag=True, help="Print how the shares would change; write nothing.")
@config_option
@format_option
def command(until: str | None, dry_run: bool, config: Path | None, output_format: str) -> None:
    """Do all that is due: roll up, learn, update, draw, publish.

    Without --until, it stops after the newest finished period in which the source has an event.
    """
    if dry_run:
        from estimator.cli.dry_run import try_and_print

        settings = load_settings(config)  # unlike a run, it must not record that they are refused
        try_and_print(settings, output_format, parse_time(until, settings))
        return
    settings = load_for_a_run(config)
    perform_and_print(settings, RUN, output_format, parse_time(until, settings))
