"""The model's state in the database: now, before some earlier periods, and for dormant pairs."""

from bisect import bisect_right
from collections.abc import Collection
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import select

from estimator.arrays import Bools, Floats
from estimator.pipeline.pairs import NO_PAIRS, Pairs, gather_pairs
from estimator.storage import Database

_PIECE_BYTES = 8 << 20
_STRIDES = [4**power for power in range(7)]  # in periods; two checkpoints are kept at each
_EXACT = ("alpha", "gamma", "effective_gamma", "spread", "discount", "weight", "outcomes")
_DORMANT_COLUMNS: tuple[str, ...] = ("period", "alpha", "gamma", "effective_gamma", "spread", "age")
_DORMANT_COLUMNS += ("outcomes", "capped_alpha", "log_values")

# A run publishes what it has just stored, and holds the bandit's lock in between.
_last_saved: WeakKeyDictionary[Database, tuple[int, pa.Table]] = WeakKeyDictionary()


def boundaries(closed_before: int) -> list[int]:
    """The periods before which a checkpoint is wanted.

    A row that is n periods late then costs fewer than 8n steps. Each was the newest once, so a
    steady run writes only one.
    """
    wanted = {closed_before}
    for stride in _STRIDES:
        newest = (closed_before - 1) // stride * stride
        wanted |= {newest, newest - stride}
    return sorted(wanted)


def saved(database: Database) -> list[int]:
    """The first period that each checkpoint lacks."""
    before = database.core("checkpoints", "before").c.before
    return [row.before for row in database.rows(select(before).distinct().order_by(before))]


def save(database: Database, before: int, pairs: Pairs) -> None:
    narrowed = {name: _narrowed(name, column) for name, column in pairs.columns.items()}
    rows, stream = pairs.with_columns(narrowed).table(), pa.BufferOutputStream()
    _last_saved[database] = before, rows
    with pa.ipc.new_stream(
        stream, rows.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")
    ) as writer:
        writer.write_table(rows)
    whole = stream.getvalue()
    for piece, start in enumerate(range(0, len(whole), _PIECE_BYTES)):
        part = whole[start : start + _PIECE_BYTES].to_pybytes()
        row = {"before": [before], "piece": [piece], "bytes": [part]}
        database.insert(database.table("checkpoints"), pa.table(row))


def _narrowed(name: str, column: Floats) -> Any:
    """Single precision halves the size. Periods' numbers may be too large for it."""
    if name in _EXACT or np.abs(column).max(initial=0) >= 2**24:
        return column
    return column.astype(np.float32)


def load(database: Database, before: int) -> Pairs:
    if (last := _last_saved.get(database)) and last[0] == before:
        return Pairs.of(last[1])
    table = database.core("checkpoints", "before", "piece", "bytes")
    rows = database.rows(select(table.c.piece, table.c.bytes).where(table.c.before == before))
    whole = b"".join(row.bytes for row in sorted(rows))  # an engine's sort would copy them all
    return Pairs.of(pa.ipc.open_stream(whole).read_all()) if whole else NO_PAIRS


def current(database: Database, applied_before: int | None) -> Pairs:
    """The newest state, with `alpha` and `gamma` as the SQL recurrence left them."""
    if applied_before is None:
        return NO_PAIRS
    pairs = load(database, applied_before)
    rows = database.arrow(select(database.core("evidence", "pair", "alpha", "gamma")))
    sums = np.zeros((2, len(pairs.slot)))
    sums[:, np.asarray(rows["pair"])] = rows["alpha"], rows["gamma"]
    return pairs.with_columns({**pairs.columns, "alpha": sums[0], "gamma": sums[1]})


def keep_only(database: Database, wanted: Collection[int], present: list[int]) -> None:
    """For each of the `wanted` periods, keep the last checkpoint from before it."""
    kept = {present[at - 1] for period in wanted if (at := bisect_right(present, period))}
    if spare := sorted(set(present) - kept):
        database.delete("checkpoints", before=spare)


def without_dormant(database: Database, pairs: Pairs, dormant: Bools, before: int) -> Pairs:
    if not dormant.any():
        return pairs
    leaving = pairs.take(dormant)
    columns = {name: leaving.state[name] for name in _DORMANT_COLUMNS}
    columns["left_before"] = np.full(len(leaving.slot), before)
    database.insert(database.table("dormant"), pa.table(leaving.names() | columns))
    return gather_pairs(pairs.take(~dormant).table())


def dormant_rows(database: Database, arms: pa.ChunkedArray) -> pa.Table:
    names = pc.unique(arms).cast(pa.string()).to_pylist()
    return database.arrow("update/dormant", arms=names)
