"""`estimator nightly`."""

from pathlib import Path

import click

from estimator.cli.options import config_option, format_option
from estimator.cli.performing import perform_and_print
from estimator.pipeline import load_for_a_run, prune_history, publish, reconcile


@click.command("nightly")
@config_option
@format_option
def command(config: Path | None, output_format: str) -> None:
    """Do what the nightly DAG does: prune history, reconcile with the source, and publish."""
    perform_and_print(load_for_a_run(config), [prune_history, reconcile, publish], output_format)
