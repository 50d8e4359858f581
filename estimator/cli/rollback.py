"""`estimator rollback`."""

from functools import partial
from pathlib import Path

import click

from estimator.cli.options import config_option, format_option
from estimator.cli.output import say
from estimator.cli.performing import perform_and_print
from estimator.pipeline import publish
from estimator.pipeline.rollback import release, roll_back
from estimator.settings import load_settings


@click.command("rollback")
@click.argument("run_id", type=click.IntRange(min=1), required=False)
@click.option("--release", "releasing", is_flag=True, help="End the hold, and publish afresh.")
@config_option
@format_option
def command(run_id: int | None, releasing: bool, config: Path | None, output_format: str) -> None:
    """Republish run RUN_ID, or the one before the live run, and hold it until released.

    Arms that have retired since are left out. Runs go on counting, but publish nothing new.
    """
    if releasing and run_id:
        raise click.UsageError("Give a run to roll back to, or --release, but not both.")
    settings = load_settings(config)
    if releasing:
        perform_and_print(settings, [release, publish], output_format)
        return
    steps = [partial(roll_back, run_id=run_id)]
    perform_and_print(settings, steps, output_format, record_failure=False)
    say("This allocation is held until `estimator rollback --release`.")
