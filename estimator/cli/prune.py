"""`estimator prune`."""

from functools import partial
from pathlib import Path

import click

from estimator.cli.options import config_option, parse_time
from estimator.cli.output import say
from estimator.pipeline import Step, perform, prune_history
from estimator.pipeline.prune import prune_counts
from estimator.settings import load_settings


@click.command("prune")
@click.option("--counts-before", metavar="TIME", help="Also give up the counts before TIME.")
@config_option
def command(counts_before: str | None, config: Path | None) -> None:
    """Delete the history that is past the retention set in [history]."""
    settings = load_settings(config)
    steps: list[Step] = [prune_history]
    if before := parse_time(counts_before, settings):
        steps.append(partial(prune_counts, before=before))
    say("\n".join(perform(settings, steps).notes) or "Nothing is past its retention.")
