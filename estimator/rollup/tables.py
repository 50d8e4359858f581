"""Looking at a table or query: read new periods, and those whose checksum has moved."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial

from estimator.rollup import impressions
from estimator.rollup.ledger import Part, PartKey, read_parts, spans
from estimator.rollup.reading import Findings, Request
from estimator.rollup.tallies import Survey, Tallier
from estimator.sources import table_events
from estimator.storage import Sql
from estimator.storage.state import State

Span = tuple[int | None, int | None]  # first and last period; None is no limit


def look_at_table(
    tallier: Tallier, state: State, request: Request, trusted_before: int | None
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

    if reach or request.reread or closed is None:
        read = tallier.survey if reach else tallier.tally
        survey = read(events_in(tallier, [(first, last), (future, None)], timeless=True), [""])
        seen, looked_at = dict(survey.parts), set(present)
    else:
        look_back = events_in(tallier, [(first, closed - 1), (future, None)], timeless=True)
        seen = tallier.survey(look_back, [""], reasons=False).parts
        looked_at = _differing(present, seen, present.keys())
        wanted = spans({period for period in looked_at if period is not None})
        wanted += [(closed, last)] if closed <= last else []
        survey = Survey()
        if wanted or looked_at:
            survey = tallier.tally(events_in(tallier, wanted, timeless=None in looked_at), [""])
        seen |= survey.parts
    due = _differing(present, survey.parts, looked_at & present.keys())
    if request.reread:
        due |= {part.period for part in stored} | {period for _, period in survey.parts}
    if not due:
        return None
    survey.parts = {key: part for key, part in survey.parts.items() if part.period in due}
    survey.rejections = [rejection for rejection in survey.rejections if rejection.period in due]
    stale = [part for part in stored if part.period in due]
    return Findings(survey, stale, [""], [""], seen.values(), partial(_events_of, tallier))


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


def events_in(tallier: Tallier, periods: Sequence[Span], *, timeless: bool = False) -> Sql:
    start = tallier.settings.calendar.start
    times = [
        (None if first is None else start(first), None if last is None else start(last + 1))
        for first, last in periods
    ]
    return table_events(tallier.engine, tallier.settings, times, timeless)


@contextmanager
def _events_of(tallier: Tallier, parts: Collection[PartKey]) -> Iterator[tuple[Sql, list[str]]]:
    yield events_in(tallier, spans({period for _, period in parts if period is not None})), [""]
