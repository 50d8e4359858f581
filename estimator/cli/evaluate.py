"""`estimator evaluate`."""

from pathlib import Path

import click

from estimator.analysis import evaluate, replay
from estimator.cli.options import config_option, format_option, parse_time
from estimator.cli.output import plain, print_rows, say
from estimator.settings import load_settings

_SLOT_COLUMNS = (
    *("slot", "verdict", "views", "lift", "lift_low", "lift_high", "believed_lift"),
    *("bid_verdict", "bid_lift", "days_needed"),
)
_REPLAY_COLUMNS = ("estimator", "value", "low", "high", "effective_sample_size")


@click.command("evaluate")
@click.option("--slot", help="Only this slot.")
@click.option("--by-slot", is_flag=True, help="Print a row for each slot.")
@click.option("--from", "start", metavar="TIME", help="Only periods that start at or after TIME.")
@click.option("--until", metavar="TIME", help="Only periods that end at or before TIME.")
@click.option(
    "--propensity",
    metavar="COLUMN",
    help="Replay these settings over the source's logs, whoever served them. COLUMN holds the "
    "probability with which each view's arm was shown.",
)
@config_option
@format_option
def command(
    slot: str | None,
    by_slot: bool,
    start: str | None,
    until: str | None,
    propensity: str | None,
    config: Path | None,
    output_format: str,
) -> None:
    """Estimate the lift over an even split, or what these settings would earn on other logs."""
    if propensity is not None and by_slot:
        raise click.UsageError("--by-slot does not go with --propensity. Pick a slot with --slot.")
    settings = load_settings(config)
    first, last = parse_time(start, settings), parse_time(until, settings)
    columns: tuple[str, ...]
    if propensity is None:
        lift = evaluate(config, slot=slot, start=first, until=last)
        sentences = [lift.summary, *lift.notes]
        rows, columns = ([lift.row()], ())
        if by_slot and lift.lift:
            rows = lift.slot_rows()
            columns = tuple(name for name in _SLOT_COLUMNS if name in rows[0])
    else:
        say("Replaying the logs")
        replayed = replay(propensity, config, slot=slot, start=first, until=last)
        sentences = [replayed.summary, *replayed.notes]
        rows, columns = replayed.rows(), _REPLAY_COLUMNS
    text = "\n".join(map(plain, sentences))
    if output_format != "table":
        print_rows(rows, output_format)
        say(text)
        return
    click.echo(text)
    if columns:
        click.echo()
        print_rows(rows, "table", columns)
