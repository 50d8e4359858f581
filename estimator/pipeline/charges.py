"""Each campaign's spend and views by period, at the bids that the list had at the time."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import func, select

from estimator.arrays import Bools, Floats
from estimator.periods import instant
from estimator.pipeline.digests import digest
from estimator.pipeline.job import Job
from estimator.pipeline.pairs import NO_PAIRS, Pairs, codes, floats, gather_pairs
from estimator.storage import Database, Sql
from estimator.storage.state import read_state

_PLACE = ["slot", "start", "arm"]
_TERMS = [*_PLACE, "campaign", "bid", "starts_at", "ends_at", "listed"]
_ALWAYS = -(2**62)


class Charges(NamedTuple):
    start: Floats  # of each campaign's first period; -inf for all time
    first_use: Floats
    totals: Floats  # [spend and views, campaigns], since then
    recent: Floats  # [spend and views, campaigns, periods]


def read_charges(
    job: Job, listed: pa.Table, names: pa.Array, whole: Bools, edges: Floats, now: float
) -> Charges:
    """Up to the last of `edges`. The campaigns in `whole` need their totals."""
    database, calendar = job.database, job.settings.calendar

    def period_of(time: float) -> int:
        return calendar.period_at(instant(time)) if time > 0 else _ALWAYS

    terms, moved = _record(database, listed, names, calendar.start(period_of(now)).timestamp())
    times, at = np.unique(_starts(terms, names), return_inverse=True)
    start = np.array(
        [calendar.start(period_of(x)).timestamp() if x > 0 else -np.inf for x in times]
    )[at]
    first = period_of(min(start[whole].min(initial=np.inf), edges[0]))
    _charge(job, terms, names, first, period_of(edges[-1]), again=moved)

    database.execute("pacing/flights")
    database.insert(Sql("flights"), pa.table({"campaign": names, "since": start}))
    sums = database.arrow("pacing/totals")
    database.drop(Sql("flights"))
    totals, campaign = np.zeros((3, len(names))), codes(sums["campaign"], names)
    totals[2] = now
    totals[:, campaign] = [floats(sums[name]) for name in ("spend", "views", "first_start")]

    table = database.core("charges", "period_start", "campaign", "spend", "views")
    rows = database.arrow(table.select().where(table.c.period_start >= float(edges[0])))
    campaign = codes(rows["campaign"], names)
    period = np.searchsorted(edges[1:-1], floats(rows["period_start"]), "right")
    recent = np.zeros((2, len(names) + 1, len(edges) - 1))
    recent[:, campaign, period] = [floats(rows[name]) for name in ("spend", "views")]
    return Charges(start, totals[2], totals[:2], recent[:, :-1])


def _record(
    database: Database, listed: pa.Table, names: pa.Array, since: float
) -> tuple[pa.Table, bool]:
    """The terms as they stand, and whether views that were counted now have another campaign."""
    table = database.core("terms", "since", *_TERMS)
    newest = select(func.max(table.c.since)).scalar_subquery()
    earlier = database.arrow(table.select().where(table.c.since == newest)).select(_TERMS)
    paced = listed["arm"].filter(pc.is_in(listed["campaign"], names))
    rows = listed.filter(pc.is_in(listed["arm"], paced.combine_chunks()))
    rows = rows.append_column("listed", [np.ones(rows.num_rows, dtype=bool)]).select(_TERMS)
    rows = rows.set_column(4, "bid", rows["bid"].fill_null(1)).cast(earlier.schema)
    # A row that has left is remembered, unless one for every slot has taken over from it.
    everywhere = listed["arm"].filter(pc.equal(listed["start"], "")).combine_chunks()
    left = earlier.filter(pc.is_in(earlier["campaign"], names))
    left = left.filter(pc.invert(pc.is_in(left["arm"], everywhere)))
    left = left.filter(pc.invert(pc.is_in(_keys(left, _PLACE), _keys(listed, _PLACE))))
    left = left.set_column(7, "listed", [np.zeros(left.num_rows, dtype=bool)])
    terms = pa.concat_tables([left, rows])
    if _digest(terms, _TERMS) == _digest(earlier, _TERMS):
        return terms, False
    since = since if earlier.num_rows else 0.0  # the first bids stand for all the time before
    database.execute(table.delete().where(table.c.since >= since))
    times = np.full(terms.num_rows, since)
    database.insert(database.table("terms"), terms.append_column("since", [times]))
    # An arm that has had no view changes nothing, and new ones may come by the hour.
    member = [*_PLACE, "campaign"]
    now, then = _keys(terms, member), _keys(earlier, member)
    moved = pa.chunked_array(
        [
            *terms["arm"].filter(pc.invert(pc.is_in(now, then))).chunks,
            *earlier["arm"].filter(pc.invert(pc.is_in(then, now))).chunks,
        ],
        earlier["arm"].type,
    )
    seen = (database.core(name, "arm").select().distinct() for name in ("evidence", "dormant"))
    known = (database.arrow(query)["arm"].combine_chunks() for query in seen if len(moved))
    return terms, any(pc.any(pc.is_in(moved, arms)).as_py() for arms in known)


def _keys(rows: pa.Table, columns: list[str]) -> pa.Array:
    texts = (rows[name].cast(pa.string()).fill_null("\0") for name in columns)
    return pc.binary_join_element_wise(*texts, "\0\0").combine_chunks()


def _digest(rows: pa.Table, columns: list[str]) -> str:
    return digest(_keys(rows, columns).sort().to_pylist())


def _starts(terms: pa.Table, names: pa.Array) -> Floats:
    """A flight starts with its first row. One that has left counts unless it was over by then."""
    campaign, listed = codes(terms["campaign"], names), np.asarray(terms["listed"])
    starts, start = np.nan_to_num(floats(terms["starts_at"])), np.full(len(names) + 1, np.inf)
    np.minimum.at(start, campaign[listed], starts[listed])
    overlaps = ~(floats(terms["ends_at"]) <= start[campaign])
    np.minimum.at(start, campaign[overlaps], starts[overlaps])
    return start[:-1]


def _charge(
    job: Job, terms: pa.Table, names: pa.Array, first: int, before: int, *, again: bool
) -> None:
    database, calendar = job.database, job.settings.calendar
    done = database.rows(database.core("charged", "first", "before").select())
    if done and not again and done[0].first <= first:
        first, due = done[0].first, max(done[0].first, min(done[0].before, before))
    else:
        due = first
    # What pruned counts came to is kept.
    due = max(due, read_state(database).pruned_before or _ALWAYS)
    table = database.core("charges", "period_start")
    since = calendar.start(due).timestamp() if due > _ALWAYS else 0.0
    database.execute(table.delete().where(table.c.period_start >= since))
    history = database.core("terms", "since", *_TERMS)
    changes = database.rows(select(history.c.since).distinct().order_by(history.c.since))
    bounds = [_ALWAYS, *(calendar.period_at(instant(row.since)) for row in changes[1:]), before]
    for row, (low, high) in zip(changes, pairwise(bounds), strict=True):
        if (low := max(low, due)) < (high := min(high, before)):
            then = database.arrow(history.select().where(history.c.since == row.since))
            _charge_stretch(database, terms, then, names, low, high)
    database.delete("charged")
    database.insert_rows(database.table("charged"), [{"first": first, "before": before}])


def _charge_stretch(
    database: Database, terms: pa.Table, then: pa.Table, names: pa.Array, first: int, stop: int
) -> None:
    """An arm takes its spend with it to the campaign that it is in now, at the bids of then."""
    slots = pa.chunked_array([[""]])
    if by_slot := any(pc.unique(x["start"]).to_pylist() != [""] for x in (terms, then)):
        cells = database.core("cells", "period", "slot").c
        query = select(cells.slot).where(cells.period.between(first, stop - 1)).distinct()
        slots = database.arrow(query)["slot"]
    now, earlier = _expanded(terms, slots), _expanded(then, slots)
    pairs = pa.table(now.names())
    bid = np.append(earlier.listed_numbers("bid"), np.nan)[earlier.locate(pairs)]
    pairs = pairs.append_column("bid", [np.where(np.isnan(bid), now.listed_numbers("bid"), bid)])
    pairs = pairs.append_column("campaign", terms["campaign"].take(now.row))
    database.execute("pacing/tariffs")
    database.insert(Sql("tariffs"), pairs.filter(pc.is_in(pairs["campaign"], names)))
    database.execute("pacing/charge", first=first, stop=stop, by_slot=by_slot)
    database.drop(Sql("tariffs"))


def _expanded(terms: pa.Table, slots: pa.ChunkedArray) -> Pairs:
    unset = pa.nulls(terms.num_rows, pa.float64())
    listed = terms.rename_columns({"listed": "live"})
    listed = listed.append_column("min_share", unset).append_column("max_share", unset)
    return gather_pairs(NO_PAIRS.table(), listed=listed, slots=slots)
