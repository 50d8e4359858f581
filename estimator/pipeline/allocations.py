"""Writing a run's shares and slates to the history tables, and reading them back."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from estimator.allocation import BOUNDS, Allocation, even_split
from estimator.arrays import Bools, Floats, Ints
from estimator.errors import EstimatorError
from estimator.pipeline.history import read_run, write_run
from estimator.pipeline.pairs import Pairs, floats
from estimator.pipeline.runs import ALLOCATIONS, SLATES
from estimator.storage import Database

_INSTANT = pa.timestamp("us", "UTC")


def seconds(times: pa.ChunkedArray) -> Floats:
    """Since the epoch; NaN for null."""
    micros = times.cast(_INSTANT).cast(pa.int64()).cast(pa.float64(), safe=False)
    return floats(micros) / 1e6


def instants(times: Floats) -> pa.Array:
    """The inverse of `seconds`. Infinity, too, is null."""
    never = ~np.isfinite(times)
    return pa.array(np.rint(np.where(never, 0, times) * 1e6).astype(np.int64), _INSTANT, never)


def read_served(database: Database, run_id: int, *columns: str) -> pa.Table:
    """A run's rows, those of fallback slots included, which the column `fallback` tells."""
    tables = [read_run(database, name, run_id, ["slot", "arm", *columns]) for name in ALLOCATIONS]
    return pa.concat_tables(
        rows.append_column("fallback", [np.full(rows.num_rows, rows is tables[1])])
        for rows in tables
    )


def by_position(rows: pa.Table, column: str, pairs: Pairs, positions: int, unset: float) -> Floats:
    """A column of `read_served` as [pairs, positions]."""
    places, position = pairs.locate(rows), np.asarray(rows["position"]) - 1
    known = (places >= 0) & (position < positions)
    values = np.full((len(pairs.slot), positions), unset)
    values[places[known], position[known]] = floats(rows[column])[known]
    return values


def read_shares(database: Database, run_id: int, pairs: Pairs, positions: int) -> Floats:
    """A run's shares by pair and position: 0 for an arm, and NaN for a slot, that it lacked."""
    rows = read_served(database, run_id, "position", "share")
    shares = by_position(rows, "share", pairs, positions, np.nan)
    served = np.isin(pairs.slot, pairs.slot[~np.isnan(shares[:, 0])])
    return np.where(served[:, None], np.nan_to_num(shares), np.nan)


def write_allocation(
    database: Database,
    run_id: int,
    pairs: Pairs,
    wanted: Bools,
    allocation: Allocation,
    per_arm: Mapping[str, pa.Array],
) -> None:
    """Writes the slots whose pairs are `wanted`.

    The allocation is of their live pairs, and so are the further columns in `per_arm`.
    """
    live = np.flatnonzero(wanted & pairs.live)
    pair = live[allocation.pair]
    _refuse_untiled(pairs, pair, allocation)
    columns = {
        "position": allocation.position.astype(np.int32),
        "share": allocation.share,
        "share_from": allocation.share_from,
        "share_to": allocation.share_to,
        "thompson_share": allocation.thompson,
    }
    for name, values in per_arm.items():
        columns[name] = values if len(pair) == len(live) else values.take(allocation.pair)
    if (capped := allocation.most < 1).any():
        columns["max_share"] = pa.array(allocation.most, mask=~capped)
    least = None
    if "min_share" in columns:
        least = np.minimum(floats(per_arm["min_share"])[allocation.pair], allocation.share)
        columns["min_share"] = pa.array(least, from_pandas=True)
    if "holdout" in per_arm and not (unset := np.isnan(floats(per_arm["holdout"]))).all():
        even = even_split(allocation, pairs.slot[live], least)
        columns["holdout_share"] = pa.array(even, mask=unset[allocation.pair])
    if allocation.bound.any():
        bound = pa.array(allocation.bound, mask=allocation.bound == 0)
        columns["bound_by"] = pa.DictionaryArray.from_arrays(bound, BOUNDS)
    _write(database, ALLOCATIONS, run_id, pairs, pair, columns)

    # A slot with no arm keeps a row, or readers would take it for unseen and serve its fallback.
    first = np.diff(pairs.slot, prepend=-1) > 0
    empty = np.flatnonzero(wanted & first & (np.bincount(pairs.slot, pairs.live)[pairs.slot] == 0))
    one, short = np.ones(len(empty), np.int32), allocation.unfilled
    start = np.append(allocation.share_to[short], 0 * one)
    columns = {"position": np.append(allocation.position[short], one), "share": 1 - start}
    columns |= {"share_from": start, "share_to": 0 * start + 1, "thompson_share": 0 * start}
    _write(database, ALLOCATIONS, run_id, pairs, ~np.append(pair[short], empty), columns)
    if slates := allocation.slates:
        shown = live[np.maximum(slates.pair, ~slates.pair)]
        whole = {"slate": one, "position": one, "share_from": 0 * one, "share_to": one}
        columns = {name: np.append(getattr(slates, name), whole[name]) for name in whole}
        shown = np.append(np.where(slates.pair < 0, ~shown, shown), ~empty)
        _write(database, SLATES, run_id, pairs, shown, columns)


def _write(
    database: Database,
    tables: tuple[str, str],
    run_id: int,
    pairs: Pairs,
    pair: Ints,
    columns: Mapping[str, pa.Array],
) -> None:
    """A `pair` of ~n stands for no arm, in the slot of pair n."""
    blank, pair = pair < 0, np.maximum(pair, ~pair)
    names = pairs.names(pair)
    if blank.any():
        names["arm"] = pairs.arm_names.take(pa.array(pairs.arm[pair], mask=blank))
    rows = pa.table({**names, **columns})
    if (fallback := pairs.fallback[pair]).any():
        write_run(database, tables[1], run_id, rows.filter(fallback))
        rows = rows.filter(pc.invert(fallback))
    write_run(database, tables[0], run_id, rows)


def _refuse_untiled(pairs: Pairs, pair: Ints, allocation: Allocation) -> None:
    """The last guard: within each slot and position, finite intervals run on from 0."""
    slot, start, end = pairs.slot[pair], allocation.share_from, allocation.share_to
    first = np.diff(slot, prepend=-1) | np.diff(allocation.position, prepend=-1) != 0
    tiled = (start == np.where(first, 0, np.roll(end, 1))) & (end <= 1)
    tiled &= (end >= start) & (np.abs(end - start - allocation.share) < 1e-9)
    if not tiled.all():
        raise EstimatorError(
            f"The shares of slot {pairs.slot_names[int(slot[tiled.argmin()])]} do not add up to "
            "100%, so the last allocation stays. Look for extreme values in its counts, bids or "
            "prior."
        )
