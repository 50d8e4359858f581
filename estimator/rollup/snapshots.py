"""Looking at a Delta or Iceberg table: read the periods whose files have changed.

Its files are no exports that may repeat each other. A period's rows are one part, as in any table.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from msgspec import structs

from estimator.periods import Calendar
from estimator.rollup.inventory import Inventory
from estimator.rollup.ledger import (
    Part,
    PartKey,
    by_period,
    read_parts,
    record_parts,
    record_rejections,
)
from estimator.rollup.reading import Findings, Request
from estimator.rollup.tallies import Survey, Tallier
from estimator.storage import Database, Sql
from estimator.storage.state import read_state


def look_at_snapshot(
    inventory: Inventory, tallier: Tallier, request: Request, progress: Callable[[str], None]
) -> Findings:
    database, settings = tallier.database, tallier.settings
    new, due = _changes(inventory, request)
    if "" not in inventory.known:
        due |= _join_parts(database)
    stale = [p for p in read_parts(database, files=[*new, *inventory.missing]) if p.period is None]
    if request.reread:
        due |= by_period(read_parts(database, since=request.since)).keys()

    def read(names: list[str], periods: Collection[int] | None = None) -> Survey:
        if not names:
            return Survey()
        progress(f"Reading {len(names):,} file{'s' * (len(names) > 1)} of the table")
        with inventory.events(tallier.engine, names) as events:
            if settings.source.impression:
                return tallier.survey(events, names)
            return tallier.tally(events, names, periods)

    fresh = read(new)
    due |= _record(inventory, new, fresh.parts)
    floor = read_state(database).pruned_before
    due = {period for period in due if floor is None or period >= floor}
    rest = read(sorted(set(inventory.holding(due)) - set(new)), due)
    survey = _joined([fresh, rest], due)
    # Rows with no time stay under their file's name, or each new one would have them all read.
    survey.parts |= {key: part for key, part in fresh.parts.items() if part.period is None}
    survey.rejections += [rejection for rejection in fresh.rejections if rejection.period is None]
    since = min(due, default=request.future) - settings.periods_in(settings.source.look_back) - 1
    stored = [part for part in read_parts(database, since=since) if part.period is not None]
    stale += [part for part in stored if part.period in due]
    seen = [part for part in stored if part.period not in due and not part.purged]
    seen += [part for part in survey.parts.values() if part.period is not None]
    return Findings(survey, stale, [""], [""], seen, partial(_events_of, inventory, tallier))


def _changes(inventory: Inventory, request: Request) -> tuple[list[str], set[int]]:
    """The files to read whole, and the periods that held rows of theirs or of those gone."""
    new = {
        name
        for name in inventory.present
        if name in inventory.changed
        or (
            request.reread and request.rereads(max(inventory.periods[name], default=request.future))
        )
    }
    held = (inventory.periods.get(name, ()) for name in new | inventory.missing)
    return sorted(new), set().union(*held)


def _record(inventory: Inventory, new: list[str], found: Iterable[PartKey]) -> set[int]:
    periods: dict[str, set[int]] = {name: set() for name in new}
    for name, period in found:
        periods[name] |= set() if period is None else {period}
    inventory.record(periods.keys(), periods)
    return set().union(*periods.values())


def _sum(parts: list[Part]) -> Part:
    whole = sum(parts[1:], parts[0])
    return replace(whole, file="", written=None, heirs=frozenset(), sample=None)


def _joined(surveys: list[Survey], due: set[int]) -> Survey:
    joined, parts = Survey(), defaultdict(list)
    for survey in surveys:
        for key, part in survey.parts.items():
            if part.period in due:
                parts[part.period].append(part)
                joined.tallies["", part.period] += survey.tallies[key]
        rejections = (each for each in survey.rejections if each.period in due)
        joined.rejections += [structs.replace(each, file="") for each in rejections]
    joined.parts = {("", period): _sum(parts[period]) for period in parts}
    return joined


def _join_parts(database: Database) -> set[int]:
    """What was counted from plain files becomes the table's past. Gives its periods."""
    stored = by_period(read_parts(database))
    before = [part for parts in stored.values() for part in parts]
    counted = by_period(part for part in before if not (part.purged or part.repeated))
    after = [part for part in before if part.purged] + list(map(_sum, counted.values()))
    record_parts(database, before, after)
    record_rejections(database, {part.key for part in before}, [])
    return set(stored)


def _as_one_file(events: Sql) -> Sql:
    return Sql(f"SELECT * REPLACE (0 AS file_number) FROM (\n{events}\n) AS events")


@contextmanager
def _events_of(
    inventory: Inventory, tallier: Tallier, parts: Collection[PartKey]
) -> Iterator[tuple[Sql, list[str]]]:
    names = inventory.holding({period for _, period in parts if period is not None})
    with inventory.events(tallier.engine, names) as events:
        yield _as_one_file(events), [""]


@dataclass(frozen=True)
class ChangedRows:
    """All of a table's rows from one period up to another, and those with no time."""

    events: Sql
    since: int
    before: int
    has_older_rows: bool


@contextmanager
def changed_outcomes(
    inventory: Inventory, engine: Database, calendar: Calendar, request: Request
) -> Iterator[ChangedRows]:
    """Call this only if some file has come or gone, or is to be read again."""
    new, due = _changes(inventory, request)
    with inventory.events(engine, new) as events:
        shape = {"tick_shift": calendar.tick_shift, "tick_seconds": calendar.tick_seconds}
        ticks = engine.rows("sources/file_ticks", events=events, shape=shape)
    found = [(new[row.file_number], calendar.period_of_tick(row.tick)) for row in ticks]
    due |= _record(inventory, new, found)
    since, before = min(due, default=request.future), max(due, default=request.future) + 1
    names = sorted({*new, *inventory.holding(range(since, before))})
    has_older = any(min(inventory.periods[n], default=since) < since for n in inventory.present)
    with inventory.events(engine, names) as events:
        start, end = (calendar.start(period).timestamp() for period in (since, before))
        within = f"coalesce(seconds >= {start} AND seconds < {end}, TRUE)"
        yield ChangedRows(Sql(f"{_as_one_file(events)} WHERE {within}"), since, before, has_older)
