"""`estimator show`."""

from pathlib import Path

import click

from estimator.cli.options import config_option, format_option
from estimator.cli.output import print_rows, say
from estimator.errors import SettingsError
from estimator.reading import table_query
from estimator.settings import load_settings
from estimator.storage import reading

TERMINAL_ROWS = 10_000


@click.command("show")
@click.argument("table", default="allocation")
@click.option("--slot", help="Only this slot's rows.")
@config_option
@format_option
def command(table: str, slot: str | None, config: Path | None, output_format: str) -> None:
    """Print TABLE: allocation (the default), posterior, counts, runs, or any other.

    `policy` is no table, but the whole publication as the JSON that the server gives an edge.
    """
    if table.lower() == "policy":
        return _print_policy(config, slot, output_format)
    # The connection closes before printing, so that a pager cannot keep a DuckDB file locked.
    with reading(load_settings(config)) as database:
        rows = database.arrow(table_query(database, table, slot))
    if not rows.num_rows and slot is not None:
        say(f"{table} has no rows for slot {slot}.")
    shown = rows.slice(0, TERMINAL_ROWS) if output_format == "table" else rows
    records = (row for batch in shown.to_batches(TERMINAL_ROWS) for row in batch.to_pylist())
    print_rows(records, output_format, rows.column_names)
    if shown.num_rows < rows.num_rows:
        say(f"{shown.num_rows:,} of {rows.num_rows:,} rows. Use --slot, or --format csv for all.")
    return None


def _print_policy(config: Path | None, slot: str | None, output_format: str) -> None:
    from estimator.serving import Allocations
    from estimator.serving.policy import policy_json

    if slot is not None or output_format == "csv":
        raise SettingsError("The policy is printed whole, as JSON. Leave out --slot and --format.")
    click.echo(policy_json(Allocations.load(config, refresh_seconds=None).publication))
