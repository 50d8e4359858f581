"""Looking at a table or query: read new periods, and those whose checksum has moved."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from math import isclose

from sqlalchemy import select

from estimator.rollup import impressions
from estimator.rollup.ledger import Part, PartKey, read_parts, spans
from estimator.rollup.look_back import Checks, due_checks
from estimator.rollup.reading import Findings, Request
from estimator.rollup.tallies import Survey, Tallier
from estimator.sources import table_events
from estimator.sources.events import reads_in_place
from estimator.sources.queries import parse_query
from estimator.storage import Sql
from estimator.storage.state import State

Span = tuple[int | None, int | None]  # first and last period; None is no limit

_MOST_TOTALS = 20  # each is a scan of its own


def look_at_table(
    tallier: Tallier, state: State, request: Request, trusted_before: int | None, *, has_moved: bool
) -> Findings | None:
    """None if nothing changed. The look-back starts from `trusted_before`, so that it spans
    every period that a failed check has held back."""
    settings = tallier.settings
    closed, reach = state.closed_before, impressions.reach(settings)
    last = (request.horizon if closed is None else max(request.horizon, closed)) - 1 + reach
    first = None
    if trusted_before is not None:
        first = trusted_before - settings.periods_in(settings.source.look_back)
    if request.reread and first is not None:
        first = None if request.since is None else min(first, request.since)
    future = max(request.future, last + 1)
    stored = [
        part
        for part in read_parts(tallier.database, since=first)
        if part.period is None or not last < part.period < future
    ]
    present = {part.period: part for part in stored if not part.purged}

    read = tallier.survey if reach else tallier.tally
    if request.reread or closed is None:
        survey = read(events_in(tallier, [(first, last), (future, None)], timeless=True), [""])
        seen, looked_at = dict(survey.parts), set(present)
    else:
        survey = read(events_in(tallier, [(closed, last)]), [""]) if closed <= last else Survey()
        new = [p for _, p in survey.parts if p is not None and p < request.horizon]
        checks = None  # a run with nothing new has time for all of them, and one in doubt needs it
        if new and trusted_before == closed and state.half_loaded is None and not has_moved:
            closing = request.horizon if request.closes_empty else max(new) + 1
            length = settings.periods_in(settings.source.look_back)
            checks = due_checks(_sizes(tallier, present), length, closed, closing)
        seen, changed = _check(tallier, present, (first, closed - 1), checks, future)
        if changed:
            wanted = spans({period for period in changed if period is not None})
            survey.add(read(events_in(tallier, wanted, timeless=None in changed), [""]))
        seen |= survey.parts
        looked_at = changed | {p for p in present if p is not None and closed <= p <= last}
    due = _differing(present, survey.parts, looked_at & present.keys())
    if request.reread:
        due |= {part.period for part in stored} | {period for _, period in survey.parts}
    if not due:
        return None
    survey.parts = {key: part for key, part in survey.parts.items() if part.period in due}
    survey.rejections = [rejection for rejection in survey.rejections if rejection.period in due]
    stale = [part for part in stored if part.period in due]
    return Findings(survey, stale, [""], [""], seen.values(), partial(_events_of, tallier))


def _sizes(tallier: Tallier, parts: Mapping[int | None, Part]) -> dict[int, float]:
    """Each of a grouped query's rows stands for as many as it has views."""
    query = tallier.settings.source.query
    is_grouped = query and parse_query(query, "source").is_grouped
    return {
        period: max(part.rows_read, part.views or 0) if is_grouped else part.rows_read
        for period, part in parts.items()
        if period is not None
    }


def _check(
    tallier: Tallier,
    stored: Mapping[int | None, Part],
    look_back: tuple[int | None, int],
    checks: Checks | None,
    future: int,
) -> tuple[dict[PartKey, Part], set[int | None]]:
    """Some of the look-back, or all, with the future and the rows of no time.

    Gives the parts that it came across, and the periods that have changed.
    """

    def survey(among: Sequence[Span], timeless: bool) -> dict[PartKey, Part]:
        events = events_in(tallier, among, timeless=timeless)
        return tallier.survey(events, [""], reasons=False).parts

    first, last = look_back
    earlier = {period for period in stored if period is not None and period <= last}
    beyond = {period for period in stored if period is None or period >= future}
    if checks is None or first is None:
        found = survey([look_back, (future, None)], True)
        return found, _differing(stored, found, beyond | earlier)
    same, grown = _compare_totals(tallier, stored, checks.totals)
    periods = checks.rows | (checks.totals - same - grown)
    found = survey([*spans(periods), (future, None)], True)
    shrunk = [
        period
        for period in periods & earlier
        for part, now in [(stored[period], found.get(("", period)))]
        if not now or now.rows_read < part.rows_read or now.first_event > part.first_event
    ]
    # Only the periods before it tell a purge from a correction.
    if rest := set(range(first, max(shrunk, default=first))) - periods - grown:
        found |= survey(spans(rest), False)
    changed = _differing(stored, found, beyond | (earlier & (periods | rest))) | grown
    return {stored[period].key: stored[period] for period in same - rest} | found, changed


def _compare_totals(
    tallier: Tallier, stored: Mapping[int | None, Part], periods: set[int]
) -> tuple[set[int], set[int]]:
    """Those whose totals are as they were, and those that have gained rows."""
    database, periods = tallier.database, {period for period in periods if period in stored}
    if not 0 < len(periods) <= _MOST_TOTALS or not reads_in_place(tallier.engine, tallier.settings):
        return set(), set()
    period = database.core("rejections", "period").c.period
    rejected = database.rows(select(period).where(period.in_(periods)).distinct())
    rows = tallier.engine.rows(
        "rollup/totals",
        periods={period: events_in(tallier, [(period, period)]) for period in sorted(periods)},
        with_rejections=[row.period for row in rejected],
    )
    same, grown = set(), set()
    for row in rows:
        part = stored[row.period]
        if row.row_count > part.rows_read:
            grown.add(row.period)
        elif (row.row_count, row.views) == (part.rows_read, part.views) and isclose(
            row.clicks, part.clicks or 0, rel_tol=1e-12
        ):
            same.add(row.period)
    return same, grown


def _differing(
    stored: Mapping[int | None, Part],
    found: Mapping[PartKey, Part],
    looked_at: Collection[int | None],
) -> set[int | None]:
    return {period for period in looked_at if ("", period) not in found} | {
        part.period
        for part in found.values()
        if part.period not in stored or stored[part.period].content != part.content
    }


def events_in(
    tallier: Tallier,
    periods: Sequence[Span],
    *,
    timeless: bool = False,
    impressions: Sql | None = None,
) -> Sql:
    start = tallier.settings.calendar.start
    times = [
        (None if first is None else start(first), None if last is None else start(last + 1))
        for first, last in periods
    ]
    return table_events(tallier.engine, tallier.settings, times, timeless, impressions=impressions)


@contextmanager
def _events_of(tallier: Tallier, parts: Collection[PartKey]) -> Iterator[tuple[Sql, list[str]]]:
    yield events_in(tallier, spans({period for _, period in parts if period is not None})), [""]
