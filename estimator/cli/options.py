"""The options that commands share."""

from datetime import datetime
from pathlib import Path

import click

from estimator.cli.output import write_utf_8
from estimator.errors import SettingsError
from estimator.settings import Settings

_FIRST_YEAR = 1900

config_option = click.option(
    "--config",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The settings file.  [default: $ESTIMATOR_CONFIG, else estimator.toml]",
)


def _prepare_output(context: click.Context, option: click.Parameter, output_format: str) -> str:
    write_utf_8()
    return output_format


format_option = click.option(
    "--format",
    "output_format",
    type=click.Choice(["table", "csv", "json"], case_sensitive=False),
    default="table",
    show_default=True,
    callback=_prepare_output,
    help="How to print the result.",
)

until_option = click.option(
    "--until", metavar="TIME", help="Apply the periods that end at or before TIME."
)

force_option = click.option(
    "--force", is_flag=True, help="Give up counts whose events are no longer in the source."
)


def parse_time(text: str | None, settings: Settings) -> datetime | None:
    if text is None:
        return None
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        moment = None
    if moment is None or moment.year < _FIRST_YEAR:
        raise SettingsError(
            f'"{text}" is not a time. Write it like 2027-01-02 or 2027-01-02T15:00Z.'
        )
    return settings.calendar.localise(moment)
