"""The records of how late outcomes are, and the table `delays`."""

from datetime import timedelta

import numpy as np
import pyarrow as pa
from sqlalchemy import func, select

from estimator.model.delays import Seen, curves_of, seen_arriving
from estimator.model.learning import WINDOWS_KEPT
from estimator.model.parameters import Delays
from estimator.model.sightings import OLDEST_AGE, PERIODS_KEPT, Sightings, seen_in
from estimator.pipeline.pairs import codes, floats, names_in
from estimator.storage import Database


def newest_arrival(database: Database, first: int) -> int | None:
    ages = database.core("outcome_ages", "period", "age").c
    newest = database.row(select(func.max(ages.period + ages.age)).where(ages.period >= first))[0]
    return None if newest is None else int(newest)


def read_ages(database: Database, window: int, closed_before: int, heard_before: int) -> Seen:
    first = closed_before - WINDOWS_KEPT * window
    rows = database.arrow("update/ages", first=first, heard_before=heard_before, window=window)
    names, age = names_in(rows["arm"]), np.asarray(rows["age"], dtype=np.int64)
    counts = floats(rows["came"]), floats(rows["reached"])
    return seen_arriving(codes(rows["arm"], names), age, *counts, names=names.to_pylist())


def note_sightings(database: Database, since: int, closed_before: int, *, rewards: bool) -> None:
    """Of the periods from `since` on. A run replaces those of any other at the same clock."""
    table = database.core("sightings", "closed_before", "period")
    replaced = table.c.closed_before >= closed_before
    (first,) = database.row(select(func.min(table.c.period)).where(replaced))
    database.execute(
        table.delete().where(replaced | (table.c.period < closed_before - PERIODS_KEPT))
    )
    first = max(min(since, since if first is None else first), closed_before - OLDEST_AGE)
    database.execute("update/sight", first=first, closed_before=closed_before, rewards=rewards)


def read_sightings(database: Database, closed_before: int) -> Seen:
    rows = database.arrow("update/sightings")
    names = names_in(rows["arm"])
    columns = (np.asarray(column) for column in rows.columns[1:])
    sightings = Sightings._make([codes(rows["arm"], names), *columns])
    return seen_in(sightings, closed_before, names.to_pylist())


def write_delays(database: Database, delays: Delays, period: timedelta) -> None:
    curves = curves_of(delays, ())[0]
    curve, age = np.indices(curves.shape, dtype=np.int32).reshape(2, -1)
    rows = {
        "arm": pa.array([None, *delays.own], pa.string()).take(curve),
        "age": age,
        "hours": (age + 1) * (period / timedelta(hours=1)),
        "share": curves.ravel().round(6),
    }
    database.delete("delay_rows")
    database.insert(database.table("delay_rows"), pa.table(rows))
