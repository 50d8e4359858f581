"""`estimator sql`."""

import sys
from collections import Counter
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path

import click

from estimator.cli.options import config_option, format_option
from estimator.cli.output import print_rows, progress
from estimator.errors import EstimatorError, HeldError, SettingsError
from estimator.pipeline import RUN, Job, Reread, perform, roll_up
from estimator.pipeline.runs import open_run
from estimator.settings import load_settings
from estimator.storage import rehearsing
from estimator.storage.rehearsal import Sent
from estimator.storage.state import change_state, read_state
from estimator.text import plain

_PLUMBING = ("migrations/", "storage/")


@click.command("sql")
@click.argument("name", required=False)
@config_option
@format_option
def command(name: str | None, config: Path | None, output_format: str) -> None:
    """List the run's statements, or print the one called NAME as it would be sent.

    It does the run's work and rolls it back, so it takes as long as a run and changes nothing.
    If nothing is due, it shows a run that counts the newest period again.
    """
    settings = load_settings(config)
    first, *rest = RUN
    with rehearsing() as rehearsal:
        try:
            with progress() as announce, suppress(HeldError):
                announce("Rehearsing a run, which changes nothing")
                perform(settings, [first, _make_something_due, *rest])
        except EstimatorError:
            with suppress(SettingsError):  # a statement that fails is the one most worth reading
                _print(rehearsal.sent, name, output_format)
            raise
    _print(rehearsal.sent, name, output_format)


def _make_something_due(job: Job) -> None:
    closed_before = read_state(job.database).closed_before
    if closed_before is not None and not open_run(job.database):
        roll_up(job, Reread(job.as_of(closed_before - 1)))
        marks = dict.fromkeys(("restated_from", "rearrived_from"), closed_before - 1)
        change_state(job.database, read_state(job.database), **marks)


def _print(sent: list[Sent], name: str | None, output_format: str) -> None:
    sent = [each for each in sent if not each.name.startswith(_PLUMBING)]
    if name:
        _print_statement(sent, name)
    elif times := Counter((each.name, each.dialect) for each in sent):
        rows = ({"name": key[0], "engine": key[1], "times": n} for key, n in times.items())
        print_rows(rows, output_format)


def _print_statement(sent: list[Sent], name: str) -> None:
    ending = "/" + name.removesuffix(".sql")
    texts = dict.fromkeys(each.text for each in sent if f"/sql/{each.name}".endswith(ending))
    if not texts:
        nearest = get_close_matches(name, [each.name for each in sent], n=1, cutoff=0.45)
        raise SettingsError(
            f"This run sends no statement called {name}. "
            + (f"Did you mean {nearest[0]}?" if nearest else "`estimator sql` lists them.")
        )
    for text in texts:
        lines = [*text.strip().split("\n"), ";"]  # on its own line, in case a comment comes last
        click.echo("\n".join(map(plain, lines) if sys.stdout.isatty() else lines), color=True)
