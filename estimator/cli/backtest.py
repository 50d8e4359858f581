"""`estimator backtest`."""

from pathlib import Path

import click

from estimator.cli.options import config_option, format_option
from estimator.cli.output import print_rows, progress, say
from estimator.errors import EstimatorError
from estimator.model.backtest import Backtest
from estimator.model.sample import SAMPLED_SLOTS, Cells, thinned
from estimator.pipeline.learn import read_sample, read_totals
from estimator.settings import Settings, load_settings
from estimator.storage import reading
from estimator.storage.state import read_state

_MOST_PAIRS = 1000


@click.command("backtest")
@click.option("--slot", help=f"Only this slot.  [default: the {SAMPLED_SLOTS} with the most views]")
@click.option(
    "--periods",
    type=click.IntRange(2, 100_000),
    default=500,
    show_default=True,
    help="Replay this many of the newest periods that have counts.",
)
@click.option(
    "--min-views",
    type=click.IntRange(min=1),
    default=1000,
    show_default=True,
    help="Judge intervals on the cells with at least this many views.",
)
@config_option
@format_option
def command(
    slot: str | None, periods: int, min_views: int, config: Path | None, output_format: str
) -> None:
    """Score next-period predictions on your counts: your model, and fixed discounts.

    Each period is predicted from earlier ones alone. Lower losses are better, and the coverage of
    95% predictive intervals should be near 0.95.
    """
    settings = load_settings(config)
    cells = _newest_cells(settings, slot, periods)
    mapped = settings.source.position is not None, settings.source.repeat is not None
    with progress() as announce:
        backtest = Backtest(cells, settings.calendar.length, *mapped, announce)
        if not backtest.predictable.any():
            raise EstimatorError(
                "No arm has views in two periods yet, so there is nothing to predict. "
                "Try again after the next `estimator run`."
            )
        slots = len(set(cells.slot.tolist()))
        announce(f"Replaying {len(cells.period):,} cells of {slots:,} slot{'s' * (slots > 1)}")
        rows = backtest.rows(settings.model, min_views)
    print_rows(rows, output_format)
    if not rows[0]["interval_cells"]:
        say(f"No cell has {min_views:,} views, so coverage is empty. Lower --min-views to see it.")


def _newest_cells(settings: Settings, slot: str | None, periods: int) -> Cells:
    with reading(settings) as database:
        newest = read_totals(database, read_state(database).closed_before or 0, periods).period
        if not len(newest):
            raise EstimatorError("There are no counts yet. Start with `estimator run`.")
        cells = read_sample(database, settings, int(newest[0]), int(newest[-1]), slot).cells
    if "outcomes" in cells.more:  # revenue is no count, so the rate of its orders is scored
        cells = cells._replace(clicks=cells.more["outcomes"])
    if not len(cells.period):
        raise EstimatorError(f"Slot {slot} has no recent counts. `estimator show` lists the slots.")
    return thinned(cells, _MOST_PAIRS)
