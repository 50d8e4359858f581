"""`estimator init`."""

from pathlib import Path

import click

from estimator.cli.options import config_option, format_option
from estimator.cli.output import print_rows, say
from estimator.errors import SettingsError
from estimator.settings import Settings, config_path, load_settings
from estimator.settings.source import Expression, Location
from estimator.sources import file_events, list_files
from estimator.sources.drafting import draft
from estimator.sources.events import NO_VIEW
from estimator.sources.files import scratch_database
from estimator.sources.names import listed
from estimator.storage import Sql
from estimator.storage.templates import literal

_REQUIRED = ("time", "arm", "clicks", "impression")
_ROWS_TRIED = 10_000
_TOTALS = "count(*) AS tried, count(problem) AS rejected, mode(problem) AS example"


@click.command()
@click.argument("source", nargs=-1, required=True, metavar="SOURCE")
@click.option("--outcomes", metavar="SOURCE", help="Orders or the like, kept apart from the views.")
@click.option("--clicks", metavar="SOURCE", help="Clicks that are kept apart from the views.")
@click.option("--database", metavar="URL", help="Where the table lives; the bandit too, if it can.")
@click.option("--encoding", metavar="NAME", help="For files that are not Unicode, such as cp932.")
@click.option("--columns", metavar="A,B,C", help="Names the columns of files that have no header.")
@click.option("--sheet", metavar="NAME", help="For workbooks with several sheets of rows.")
@click.option("--force", is_flag=True, help="Replace the settings file if there is one.")
@config_option
@format_option
def command(
    source: tuple[str, ...],
    outcomes: str | None,
    clicks: str | None,
    database: str | None,
    encoding: str | None,
    columns: str | None,
    sheet: str | None,
    force: bool,
    config: Path | None,
    output_format: str,
) -> None:
    """Look at SOURCE and write estimator.toml with the mappings that can be told.

    SOURCE is a file, a folder, a quoted glob or a Delta or Iceberg table, here or under s3://,
    gs:// or az://; or, with --database, a table or a query. So are --outcomes and --clicks.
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
    given = {"source": source[0], "outcomes": outcomes, "clicks": clicks}
    sources = {section: text for section, text in given.items() if text}
    text, guesses, hid_password = draft(sources, database, saved_as, file.parent)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding="utf-8")
    rows = [
        {
            "setting": _setting(section, key),
            "mapping": value.sql if isinstance(value, Expression) else value,
        }
        for section, guess in guesses.items()
        for key, value in guess.mappings.items()
    ]
    print_rows(rows, output_format, ("setting", "mapping"))
    missing = []
    for section, guess in guesses.items():
        for key, doubt in guess.doubts.items():
            say(f"Could not tell {_setting(section, key)}: {doubt}.")
        if keys := [key for key in _REQUIRED if key in guess.doubts.keys() - guess.mappings.keys()]:
            whose = "" if section == "source" else f" of [{section}]"
            say(f"The columns{whose} are: {listed(guess.columns)}.")
            missing += [_setting(section, key) for key in keys]
    if hid_password:
        say(
            "The password is not in the file. For PostgreSQL, put the whole URL in "
            "ESTIMATOR_DATABASE_URL; for others, in an Airflow connection or in source.database."
        )
    if missing:
        say(f"Wrote {file}. Fill in {' and '.join(missing)}, then: estimator run")
    elif problem := _first_problem(file):
        say(f"Wrote {file}, but it needs an edit before `estimator run`. {problem}")
    else:
        say(f"Wrote {file}. Check its time zones, then: estimator run")


def _setting(section: str, key: str) -> str:
    return key if section == "source" else f"{section}.{key}"


def _first_problem(file: Path) -> str | None:
    """What a run would make of the first rows, such as that their dates are ambiguous."""
    try:
        settings = load_settings(file)
        for section, rows in {"source": settings.source, **settings.outcome_sections}.items():
            if rows.path and (problem := _try_rows(settings, section, rows.path)):
                return problem
    except SettingsError as error:
        return str(error)
    return None


def _try_rows(settings: Settings, section: str, path: str) -> str | None:
    first = list_files(path, settings.root)[:1]
    with scratch_database() as duck, file_events(duck, settings, first, section=section) as events:
        weighed = "views IS DISTINCT FROM 0"
        if section != "source":
            weighed += f" AND coalesce(problem NOT IN ({literal(NO_VIEW)}), TRUE)"
        first_rows = f"(SELECT * FROM ({events}) LIMIT {_ROWS_TRIED})"
        found = duck.row(Sql(f"SELECT {_TOTALS} FROM {first_rows} WHERE {weighed}"))
    if 2 * found.rejected > found.tried:
        rows = f"{found.tried:,} rows{'' if section == 'source' else f' of [{section}]'}"
        return f"Of {rows} tried, {found.rejected:,} have a problem: {found.example}."
    return None
