"""With `impression` mapped: what rows that were only added change in the counts.

Only their own impressions can count otherwise than before. So those are tallied with the new rows
and without them, and the rest of the window is searched by id, and not counted again.
"""

from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

from estimator.periods import instant
from estimator.rollup import impressions
from estimator.rollup.cells import Pick
from estimator.rollup.ledger import Part, spans
from estimator.rollup.picking import picks_of
from estimator.rollup.reading import Findings
from estimator.rollup.review import Review
from estimator.rollup.tables import events_in
from estimator.rollup.tallies import Survey, Tallier
from estimator.storage import Sql

LARGEST_SHARE = 0.5  # of the window's rows, past which counting them all is as quick

_FRESH = Sql("fresh_rows")
_IDS = Sql(f"SELECT CAST(impression AS VARCHAR) FROM {_FRESH}")


class Increment(NamedTuple):
    now: list[Pick]
    known: list[Pick]
    waiting_clicks: int


def is_worthwhile(tallier: Tallier, reviews: Collection[Review]) -> bool:
    """It needs temporary tables beside the events."""
    if tallier.engine is not tallier.database and tallier.engine.dialect != "duckdb":
        return False
    fresh = sum(part.rows_read for review in reviews for part in review.fresh)
    every = sum(part.rows_read for review in reviews for part in review.present)
    return 0 < fresh <= LARGEST_SHARE * every


def increment(tallier: Tallier, findings: Findings, reviews: Mapping[int, Review]) -> Increment:
    engine, calendar = tallier.engine, tallier.settings.calendar
    reach = impressions.reach(tallier.settings)
    fresh = [part for review in reviews.values() for part in review.fresh]

    def opened(parts: list[Part], ids: Sql | None) -> AbstractContextManager[tuple[Sql, list[str]]]:
        if tallier.settings.source.path:
            return findings.events([part.key for part in parts])
        periods = spans({part.period for part in parts if part.period is not None})
        return nullcontext((events_in(tallier, periods, impressions=ids), [""]))

    def store(table: Sql, parts: list[Part], ids: Sql | None) -> Sql:
        periods = {part.period or 0 for part in parts}
        with opened(parts, ids) as (events, files):
            numbers = {file: number for number, file in enumerate(files)}
            places = [
                (numbers[part.file], tick)
                for part in fresh
                if part.file in numbers
                for first, last in [calendar.ticks(part.period or 0, part.period or 0)]
                for tick in range(first, last + 1)
            ]
            ticks = [calendar.ticks(*span) for span in spans(periods, most=len(periods))]
            values = {"table": table, "ids": ids, "fresh": places, "ticks": ticks}
            engine.execute(tallier.render("rollup/linked", events=events, **values))
        engine.analyze(table, "impression")
        return table

    def tally(tables: list[Sql]) -> Survey:
        return tallier.tally(engine.render("rollup/all_tallies", tables=tables), [""], affected)

    store(_FRESH, fresh, None)
    affected = impressions.near(reviews, {part.period or 0 for part in fresh}, reach)
    tables, searched, wanted, is_linked = list[Sql](), set[int](), affected, False
    # A view that a new row can reach may itself repeat one that lies a window further off.
    for name in ("near_rows", "far_rows"):
        earlier = [
            part
            for period in sorted(wanted - searched)
            for part in reviews[period].present
            if part not in reviews[period].fresh
        ]
        if not earlier:
            break
        tables.append(store(Sql(name), earlier, _IDS))
        ends = engine.row(Sql(f"SELECT min(seconds), max(seconds) FROM {name}"))
        found = {calendar.period_at(instant(end)) for end in ends if end is not None}
        is_linked |= bool(found)
        searched, wanted = wanted, impressions.near(reviews, found, reach)
    now, known = tally([_FRESH, *tables]), tally(tables) if is_linked else Survey()
    for table in (_FRESH, *tables):
        engine.drop(table)
    return Increment(
        picks_of(now, affected), picks_of(known, affected), impressions.waiting_clicks(now)
    )
