"""`estimator nightly`."""

from pathlib import Path

import click

from estimator.cli.options import config_option, format_option
from estimator.cli.performing import perform_and_print
from estimator.pipeline import prune_history, publish, reconcile
from estimator.settings import load_settings


@click.command("nightly")
@config_option
@format_option
def command(config: Path | None, output_format: str) -> None:
    """Do what the nightly DAG does: prune history, reconcile with the source, and publish."""
    perform_and_print(load_settings(config), [prune_history, reconcile, publish], output_format)
