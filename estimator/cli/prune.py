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
@click.option("--force", is_flag=True, help="Even if that leaves no counts.")
@config_option
def command(counts_before: str | None, force: bool, config: Path | None) -> None:
    """Delete the history that is past the retention set in [history]."""
    settings = load_settings(config)
    steps: list[Step] = [prune_history]
    if before := parse_time(counts_before, settings):
        steps.insert(0, partial(prune_counts, before=before, force=force))
    summary = perform(settings, steps, record_failure=False)
    say("\n".join(summary.notes) or "Nothing is past its retention.")
