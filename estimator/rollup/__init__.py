"""Events to counts, by two rules: nothing erases counts unasked, and a repeat counts once.

`files` and `tables` find what has changed. `recount` then takes each period through `repeats`,
which says what repeats what, and `review`, which says whether any rows are missing.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from math import inf

from estimator.errors import EstimatorError
from estimator.rollup.continuity import counts_the_same, place_of, refuse_another_source
from estimator.rollup.files import Folder
from estimator.rollup.layout import (
    changed_settings,
    is_an_edit_of_the_query,
    layout_of,
    lost_events,
    refuse_changed_layout,
    section_of,
    starts_a_holdout,
)
from estimator.rollup.ledger import read_parts
from estimator.rollup.outcomes import count_outcomes, forget_outcomes, oldest_outcomes
from estimator.rollup.reading import Reading, Request
from estimator.rollup.recount import Recount
from estimator.rollup.tables import look_at_table
from estimator.rollup.tallies import Tallier, engine_for
from estimator.settings import Settings
from estimator.storage import Database
from estimator.storage.state import State, change_state, read_state
from estimator.storage.warehouse import warehouse_of

__all__ = ["COUNT_TABLES", "Reading", "Request", "count_afresh", "count_events"]

COUNT_TABLES: tuple[str, ...] = ("cells", "periods", "remains", "parts", "rejections")
COUNT_TABLES += ("outcome_ages", "outcome_rows", "named_views")


@contextmanager
def _tallier(database: Database, settings: Settings) -> Iterator[Tallier]:
    with engine_for(database, settings, "source") as engine:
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
    """Call this inside a transaction. None means that the sources are as they were."""
    views = _count_views(database, settings, request, trusted_before, progress)
    reading = count_outcomes(database, settings, request, views, trusted_before, progress)
    state = read_state(database)
    if reading and state.applied_before is not None:
        arrivals = {p for p in reading.arrivals | reading.changed if p < state.applied_before}
        change_state(
            database,
            state,
            restated_from=_earliest(state.restated_from, *reading.restated),
            rearrived_from=_earliest(state.rearrived_from, *arrivals),
        )
    return reading


def _earliest(*periods: int | None) -> int | None:
    return min((period for period in periods if period is not None), default=None)


def _count_views(
    database: Database,
    settings: Settings,
    request: Request,
    trusted_before: int | None,
    progress: Callable[[str], None],
) -> Reading | None:
    state, source = _accept_harmless_edit(database, settings), settings.source
    refuse_changed_layout(state.layout, settings)
    if starts_a_holdout(state.layout, settings):
        state = change_state(database, state, layout=layout_of(settings))
        request = replace(request, reread=True, since=request.since if request.force else None)
    if source.path:
        if source.overlap != state.overlap:
            request = replace(request, judge_again=True)
        folder = Folder(database, settings, request)
        if not folder.present and state.layout is None and not settings.arms:
            raise EstimatorError(
                f"No file matches {source.place(settings.root)}. Check source.path."
            )
        if not (folder.changed or folder.missing or request.reread):
            return None
    place = place_of(settings)
    has_moved = state.source not in (None, place)
    with _tallier(database, settings) as tallier:
        if source.path:
            findings = folder.look(tallier, request, progress)
        else:
            progress(f"Reading {source.table or 'the query'}")
            found = look_at_table(tallier, state, request, trusted_before, has_moved=has_moved)
            if not found:
                return None
            findings = found
        if has_moved and not (request.force and request.since is None):
            refuse_another_source(tallier, findings, request.future)
        recount = Recount(tallier, state, request, findings)
        if source.path and not source.impression and source.overlap is None:
            folder.sample_rivals(tallier, recount.reviews.values())
        reading = recount.carry_out()
        if (warehouse := warehouse_of(tallier.engine)) and warehouse.read_whole:
            reading.notes.append(
                f"Each run reads all of {source.table or 'source.query'}. To read only what is "
                "due, write a source.query with :since and :until."
            )
    change_state(
        database,
        state,
        layout=layout_of(settings),
        source=place if findings.seen else state.source,
        overlap=source.overlap,
        half_loaded=reading.half_loaded,
    )
    return reading


def count_afresh(
    database: Database, settings: Settings, request: Request, progress: Callable[[str], None]
) -> Reading | None:
    """Rebuild: read the whole source. Under a new layout, nothing counted before can stay."""
    state, request = _accept_harmless_edit(database, settings), replace(request, judge_again=True)
    changed = changed_settings(state.layout, settings)
    if not changed:
        change_state(database, state, recompute=True, pruned_before=None)
        return count_events(database, settings, request, None, progress)
    remapped = {section_of(key) for key in changed if not key.endswith(".window")}
    before, oldest = [], oldest_outcomes(database, settings, changed)
    if remapped <= settings.outcome_sections.keys():  # the views' counts can stay
        forget_outcomes(database, remapped)
        layout = layout_of(settings)
        change_state(database, state, layout=layout, recompute=True, pruned_before=None)
    else:
        end = settings.calendar.start(request.future).timestamp()
        before = [part for part in read_parts(database) if part.first_event < end]
        _forget_counts(database, state)
    reading = count_events(database, settings, request, None, progress)
    now = oldest_outcomes(database, settings, changed)
    lost = any(now.get(section, inf) > oldest[section] for section in oldest)
    if not request.force and (lost or lost_events(before, read_parts(database), changed)):
        raise EstimatorError(
            "Some counted events are no longer in the source, and a rebuild under the new "
            f"{' and '.join(changed)} would lose their counts. Nothing was changed. Restore the "
            "events, undo the change, or give the counts up with `estimator rebuild --force`."
        )
    return reading or Reading()


def _accept_harmless_edit(database: Database, settings: Settings) -> State:
    state = read_state(database)
    if changed_settings(state.layout, settings) and is_an_edit_of_the_query(state.layout, settings):
        with _tallier(database, settings) as tallier:
            if state.closed_before is not None and counts_the_same(tallier, state.closed_before):
                return change_state(database, state, layout=layout_of(settings))
    return state


def _forget_counts(database: Database, state: State) -> None:
    for table in (*COUNT_TABLES, "files", "outcome_files", "recent_views", "recent_periods"):
        database.delete(table)
    unset = ["layout", "closed_before", "applied_before", "pruned_before", "parameters"]
    unset += ["checked_totals", "source", "half_loaded", "outcomes_before"]
    change_state(database, state, recompute=True, **dict.fromkeys(unset))
