"""Bringing `cells` in line with new tallies."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from sqlalchemy import Row

from estimator.periods import Calendar
from estimator.rollup.ledger import spans
from estimator.rollup.slivers import FEW_VIEWS, SLIVER
from estimator.rollup.tallies import Tallier
from estimator.storage import Database, Sql


class Pick(NamedTuple):
    """Where some tallies are, and the period that they are for."""

    file_number: int
    tick: int
    period: int


@contextmanager
def picked(tallier: Tallier, roles: Mapping[str, Collection[Pick]]) -> Iterator[None]:
    database, table = tallier.database, Sql("picks")
    database.execute("rollup/create_picks")
    rows = [pick._asdict() | {"role": role} for role, picks in roles.items() for pick in picks]
    database.insert_rows(table, rows)
    database.analyze(table)
    yield
    database.drop(table)


def fill(tallier: Tallier, picks: Collection[Pick]) -> None:
    """Count periods that had no counts."""
    tallies = Counter(pick.period for pick in picks)
    roles: dict[str, list[Pick]] = {}
    for pick in picks:
        roles.setdefault("direct" if tallies[pick.period] == 1 else "merge", []).append(pick)
    with picked(tallier, roles):
        for role in sorted(roles):
            _insert(tallier, "cells", roles=[role])


@contextmanager
def compared(
    tallier: Tallier,
    periods: Collection[int],
    *,
    replaced: Collection[int],
    amended: Collection[int] = (),
    raised: Collection[int] = (),
) -> Iterator[list[Row[Any]]]:
    """What the picks would make of each period; see sql/rollup/compare.sql and audit.sql."""
    database, table = tallier.database, Sql("recounted")
    database.execute(
        "rollup/compare",
        tallies=tallier.stored,
        shape=tallier.shape,
        periods=sorted(periods),
        replaced=sorted(replaced),
        amended=sorted(amended),
        raised=sorted(raised),
    )
    database.analyze(table)
    yield list(database.rows("rollup/audit", sliver=SLIVER, few_views=FEW_VIEWS))
    database.drop(table)


def note_remains(tallier: Tallier, stale: Collection[int], short: Collection[int]) -> None:
    """Remember what the source now holds in the `short` periods."""
    if stale:
        tallier.database.delete("remains", period=sorted(stale))
    if short:
        _insert(tallier, "remains", roles=["now"], periods=sorted(short))


def _insert(tallier: Tallier, table: str, **values: object) -> None:
    database = tallier.database
    database.execute(
        "rollup/insert_new",
        table=database.table(table),
        tallies=tallier.stored,
        shape=tallier.shape,
        **values,
    )


def total_periods(database: Database, calendar: Calendar, periods: Collection[int]) -> None:
    database.delete("periods", period=sorted(periods))
    database.insert_rows(
        database.table("periods"),
        [
            row._asdict()
            | {
                "period_start": calendar.start(row.period),
                "period_end": calendar.start(row.period + 1),
            }
            for row in database.rows("rollup/period_totals", spans=spans(periods))
            if row.period in periods
        ],
    )
