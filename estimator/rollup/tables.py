"""Rolling up a table or query: count new periods, and recount those whose checksum has moved."""

from collections.abc import Callable, Collection, Sequence
from functools import partial

from msgspec import structs

from estimator.rollup import impressions
from estimator.rollup.cells import Plan, settle
from estimator.rollup.ledger import LedgerChange, Part, by_period, read_parts, record, spans
from estimator.rollup.purges import given_up, purge_edge, without_strays
from estimator.rollup.reading import Reading, Request
from estimator.rollup.tallies import Survey, Tallier
from estimator.sources import table_events
from estimator.storage import Sql
from estimator.storage.state import State

Span = tuple[int | None, int]  # first and last period; None is the beginning of time


def roll_up_table(
    tallier: Tallier,
    state: State,
    request: Request,
    trusted_before: int | None,
    progress: Callable[[str], None],
) -> Reading | None:
    """None if nothing changed. The look-back starts from `trusted_before`, so that it spans
    every period that a failed check has held back."""
    database, settings = tallier.database, tallier.settings
    closed, reach = state.closed_before, impressions.reach(settings)
    last = (request.horizon if closed is None else max(request.horizon, closed)) - 1 + reach
    first = None
    if trusted_before is not None:
        first = trusted_before - settings.periods_in(settings.source.look_back)
    if request.reread and first is not None:
        first = None if request.since is None else min(first, request.since)
    stored = {
        part.period: part
        for part in read_parts(database, since=first)
        if part.period is None or part.period <= last
    }
    progress(f"Reading {settings.source.table or 'the query'}")

    if reach:
        survey = tallier.survey(_events(tallier, [(first, last)], timeless=True), [""])
        looked_at = set(stored)
    elif request.reread or closed is None:
        survey = tallier.tally(_events(tallier, [(first, last)], timeless=True), [""])
        looked_at = set(stored)
    else:
        survey, looked_at = _tally_changes(tallier, stored, first, closed, last)
    found = {period: part for (_, period), part in survey.parts.items()}
    moved = {
        period
        for period in looked_at | found.keys()
        if not _or_empty(found.get(period), stored.get(period)).same_rows(stored.get(period))
    }
    asked = (looked_at | found.keys()) if request.reread else moved
    if not asked:
        return None

    reading = Reading(
        sum(found[period].rows_read for period in asked & found.keys()),
        [rejection for rejection in survey.rejections if rejection.period in asked],
    )
    plan = Plan(recount={period for period in asked if period is not None})
    tallied = _tally_impressions(tallier, plan, found, reading) if reach else survey
    for period in plan.recount:
        plan.pick(tallied, "", period)
    reading.settled = settle(tallier, state, plan, partial(_purged, tallier, request))
    parts = [
        structs.replace(
            _or_empty(found.get(period), stored.get(period)), purged=period in reading.settled.kept
        )
        for period in asked
        if period in found or period in reading.settled.kept
    ]
    stale = [stored[period] for period in asked & stored.keys()]
    record(database, LedgerChange(stale, parts, reading.rejections))
    return reading


def _or_empty(found: Part | None, stored: Part | None) -> Part:
    """What a period holds now, given that it is in the source or in the ledger."""
    if found:
        return found
    assert stored
    return structs.replace(stored, rows_read=0, checksum=0)


def _events(tallier: Tallier, periods: Sequence[Span], *, timeless: bool = False) -> Sql:
    start = tallier.settings.calendar.start
    times = [(None if first is None else start(first), start(last + 1)) for first, last in periods]
    return table_events(tallier.engine, tallier.settings, times, timeless)


def _tally_changes(
    tallier: Tallier, stored: dict[int | None, Part], first: int | None, closed: int, last: int
) -> tuple[Survey, set[int | None]]:
    """Checksum the look-back, then count what differs in it and all that comes after it."""
    look_back = _events(tallier, [(first, closed - 1)], timeless=True)
    survey = tallier.survey(look_back, [""], reasons=False)
    found = {period: part for (_, period), part in survey.parts.items()}
    differing = {
        period
        for period in stored.keys() | found.keys()
        if not _or_empty(found.get(period), stored.get(period)).same_rows(stored.get(period))
    }
    wanted = spans({period for period in differing if period is not None and period < closed})
    if closed <= last:
        wanted.append((closed, last))
    if not wanted and None not in differing:
        return Survey(), set()
    tallied = tallier.tally(_events(tallier, wanted, timeless=None in differing), [""])
    return tallied, differing & stored.keys()


def _tally_impressions(
    tallier: Tallier, plan: Plan, found: Collection[int | None], reading: Reading
) -> Survey:
    if not plan.recount:
        return Survey()
    reach = impressions.reach(tallier.settings)
    stored = by_period(read_parts(tallier.database, since=min(plan.recount) - reach))
    present = {period for period, (part,) in stored.items() if part.rows_read}
    present |= {period for period in found if period is not None}
    plan.recount |= impressions.near(present, plan.recount, reach)
    wanted = [(first - reach, last + reach) for first, last in spans(plan.recount)]
    tallied = tallier.tally(_events(tallier, wanted), [""], plan.recount)
    reading.waiting_clicks = impressions.waiting_clicks(tallied)
    return tallied


def _purged(tallier: Tallier, request: Request, lowered: set[int]) -> set[int]:
    """Those at or before the earliest remaining event, and those known to be purged already."""
    if not (lowered := {period for period in lowered if not given_up(request, period)}):
        return set()
    parts = read_parts(tallier.database, since=None)
    stored = {period: part for period, (part,) in by_period(parts).items()}
    newest = max(lowered)
    earlier = sorted(period for period in by_period(without_strays(parts)) if period < newest)

    def holds(periods: list[int]) -> dict[int, Part]:
        events = _events(tallier, [(periods[0], periods[-1])])
        found = tallier.survey(events, [""], reasons=False).parts
        return {period: part for (_, period), part in found.items() if period is not None}

    known = {period for period in lowered if period in stored and stored[period].purged}
    if not lowered - known:
        return known
    edge = purge_edge({period: stored[period] for period in earlier}, holds)
    return known | {period for period in lowered if edge is None or period <= edge}
