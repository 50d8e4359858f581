"""Events to counts: whatever has happened to the source, `cells` ends up as a rebuild would."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from estimator.errors import EstimatorError, SettingsError
from estimator.rollup.files import Folder, roll_up_files
from estimator.rollup.layout import changed_settings, layout_of, refuse_changed_layout
from estimator.rollup.ledger import read_parts
from estimator.rollup.purges import lost_events
from estimator.rollup.reading import Reading, Request
from estimator.rollup.tables import roll_up_table
from estimator.rollup.tallies import Tallier
from estimator.settings import Settings
from estimator.storage import Database, connect, parse_url
from estimator.storage.state import State, change_state, read_state

__all__ = ["Reading", "Request", "count_afresh", "count_events"]

_LEDGER_TABLES = ("files", "parts", "rejections")
_DERIVED_TABLES = (*_LEDGER_TABLES, "periods", "cells")


@contextmanager
def _tallier(database: Database, settings: Settings) -> Iterator[Tallier]:
    source = settings.source
    elsewhere = source.database
    if settings.airflow.source_connection and not elsewhere:
        raise SettingsError(
            "airflow.source_connection names the source's database, and only Airflow can look it "
            "up. Set source.database to the same database."
        )
    if source.path and database.dialect != "duckdb":
        elsewhere = "duckdb:///:memory:"
    url = parse_url(elsewhere, settings.root) if elsewhere else database.url
    if url == database.url:
        tallier = Tallier(database, database, settings)
        yield tallier
    else:
        with connect(url, read_only=True) as engine:
            tallier = Tallier(database, engine, settings)
            yield tallier
    tallier.drop()


def count_events(
    database: Database,
    settings: Settings,
    request: Request,
    trusted_before: int | None,
    progress: Callable[[str], None],
) -> Reading | None:
    """Call this inside a transaction. None means that the source is as it was."""
    state = read_state(database)
    refuse_changed_layout(state.layout, settings)
    if settings.source.path:
        folder = Folder(database, settings, request)
        if not folder.present and state.layout is None and not settings.arms:
            raise EstimatorError(
                f"No file matches {settings.root / settings.source.path}. Check source.path."
            )
        if not (folder.changed or folder.missing or request.reread):
            return None
    with _tallier(database, settings) as tallier:
        if settings.source.path:
            reading: Reading | None = roll_up_files(tallier, state, request, folder, progress)
        else:
            reading = roll_up_table(tallier, state, request, trusted_before, progress)
    if reading:
        restated = {state.restated_from, *reading.settled.restated}
        restated_from = min((period for period in restated if period is not None), default=None)
        change_state(database, state, layout=layout_of(settings), restated_from=restated_from)
    return reading


def count_afresh(
    database: Database, settings: Settings, request: Request, progress: Callable[[str], None]
) -> Reading | None:
    """Rebuild: read the whole source. Under a new layout, nothing counted before can stay."""
    state = read_state(database)
    changed = changed_settings(state.layout, settings)
    if not changed:
        change_state(database, state, recompute=True, pruned_before=None)
        return count_events(database, settings, request, None, progress)
    before = read_parts(database, since=None)
    _forget_counts(database, state)
    reading = count_events(database, settings, request, None, progress)
    if not request.force and lost_events(before, read_parts(database, since=None), changed):
        raise EstimatorError(
            "Some counted events are no longer in the source, and a rebuild under the new "
            f"{' and '.join(changed)} would lose their counts. Nothing was changed. Restore the "
            "events, undo the change, or give the counts up with `estimator rebuild --force`."
        )
    return reading or Reading()


def _forget_counts(database: Database, state: State) -> None:
    for table in _DERIVED_TABLES:
        database.execute("ledger/delete_all", table=database.table(table))
    unset = ("layout", "closed_before", "applied_before", "pruned_before", "parameters")
    change_state(database, state, recompute=True, checked_totals=None, **dict.fromkeys(unset))
