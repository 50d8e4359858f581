"""`estimator init`."""

from pathlib import Path

import click

from estimator.cli.options import config_option, format_option
from estimator.cli.output import print_rows, say
from estimator.errors import SettingsError
from estimator.settings import config_path, load_settings
from estimator.settings.source import Expression, Location
from estimator.sources import file_events, list_files
from estimator.sources.drafting import draft
from estimator.sources.files import scratch_database
from estimator.sources.names import listed
from estimator.storage import Sql

_REQUIRED = ("time", "arm", "clicks")
_ROWS_TRIED = 10_000
_TOTALS = "count(*) AS tried, count(problem) AS rejected, mode(problem) AS example"


@click.command()
@click.argument("source", nargs=-1, required=True, metavar="SOURCE")
@click.option("--database", metavar="URL", help="Where the table lives, and the bandit will.")
@click.option("--encoding", metavar="NAME", help="For files that are not Unicode, such as cp932.")
@click.option("--columns", metavar="A,B,C", help="Names the columns of files that have no header.")
@click.option("--sheet", metavar="NAME", help="For workbooks with several sheets of rows.")
@click.option("--force", is_flag=True, help="Replace the settings file if there is one.")
@config_option
@format_option
def command(
    source: tuple[str, ...],
    database: str | None,
    encoding: str | None,
    columns: str | None,
    sheet: str | None,
    force: bool,
    config: Path | None,
    output_format: str,
) -> None:
    """Look at SOURCE and write estimator.toml with the mappings that can be told.

    SOURCE is a file, a folder or a quoted glob; or, with --database, a table or a query.
    """
    if len(source) > 1:
        raise SettingsError(
            f"SOURCE is {len(source)} words. Put it in quotes, as in 'events/*.csv', so that the "
            "shell leaves it whole and later files match too."
        )
    file = config_path(config)
    if file.exists() and not force:
        raise SettingsError(f"{file} exists. Edit it, or add --force to replace it.")
    names = tuple(name.strip() for name in columns.split(",")) if columns else None
    saved_as = Location(encoding=encoding, columns=names, sheet=sheet)
    text, guess, hid_password = draft(source[0], database, saved_as, file.parent)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding="utf-8")
    rows = [
        {"setting": key, "mapping": value.sql if isinstance(value, Expression) else value}
        for key, value in guess.mappings.items()
    ]
    print_rows(rows, output_format, ("setting", "mapping"))
    for key, doubt in guess.doubts.items():
        say(f"Could not tell {key}: {doubt}.")
    if hid_password:
        say(
            "The password is not in the file. For PostgreSQL, put the whole URL in "
            "ESTIMATOR_DATABASE_URL; for Trino, in an Airflow connection or in source.database."
        )
    if missing := [key for key in _REQUIRED if key in guess.doubts.keys() - guess.mappings.keys()]:
        say(f"The columns are: {listed(guess.columns)}.")
        say(f"Wrote {file}. Fill in {' and '.join(missing)}, then: estimator run")
    elif problem := _first_problem(file):
        say(f"Wrote {file}, but it needs an edit before `estimator run`. {problem}")
    else:
        say(f"Wrote {file}. Check its time zones, then: estimator run")


def _first_problem(file: Path) -> str | None:
    """What a run would make of the first rows, such as that their dates are ambiguous."""
    try:
        settings = load_settings(file)
        if not settings.source.path:
            return None
        first = list_files(settings.source.path, settings.root)[:1]
        with scratch_database() as duck, file_events(duck, settings, first) as events:
            first_rows = f"(SELECT * FROM ({events}) LIMIT {_ROWS_TRIED})"
            found = duck.row(
                Sql(f"SELECT {_TOTALS} FROM {first_rows} WHERE views IS DISTINCT FROM 0")
            )
    except SettingsError as error:
        return str(error)
    if 2 * found.rejected > found.tried:
        return f"Of {found.tried:,} rows tried, {found.rejected:,} have a problem: {found.example}."
    return None
