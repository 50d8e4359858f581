"""Writing a run's rows to the history tables, and reading an earlier run's back."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import func, select

from estimator.allocation import BOUNDS, Allocation
from estimator.arrays import Bools, Floats, Ints
from estimator.errors import EstimatorError
from estimator.model.surprises import Kind
from estimator.pipeline.pairs import Pairs, floats
from estimator.pipeline.runs import ALLOCATIONS, SLATES
from estimator.storage import Database

_SET_ASIDE = pa.array([kind.name.lower() if kind.sets_aside else None for kind in Kind])


def read_posterior(database: Database, run_id: int) -> pa.Table:
    """All but the names as numbers, which is how `write_posterior` takes them."""
    columns = [name for name in database.columns("posterior_rows") if name != "run_id"]
    rows = read_run(database, "posterior_rows", run_id, columns)
    kind = pc.index_in(rows["set_aside"], _SET_ASIDE)
    return rows.drop_columns("set_aside").append_column("surprise", kind)


def read_run(database: Database, table: str, run_id: int, columns: list[str]) -> pa.Table:
    rows = database.core(table, "run_id", *columns).c
    return database.arrow(select(*(rows[name] for name in columns)).where(rows.run_id == run_id))


def read_plan(database: Database, run_id: int | None) -> pa.Table | None:
    """Each live pair's share in a run, averaged over the positions."""
    if run_id is None:
        return None
    rows = database.core("allocation_rows", "run_id", "slot", "arm", "share").c
    query = select(rows.slot, rows.arm, func.avg(rows.share).label("share"))
    return database.arrow(query.where(rows.run_id == run_id).group_by(rows.slot, rows.arm))


def read_shares(database: Database, run_id: int, pairs: Pairs, positions: int | None) -> Floats:
    """A run's shares by pair and position: 0 for an arm, and NaN for a slot, that it lacked."""
    columns = ["slot", "arm", "position", "share"]
    rows = pa.concat_tables(read_run(database, name, run_id, columns) for name in ALLOCATIONS)
    places, position = pairs.locate(rows), np.asarray(rows["position"]) - 1
    positions = positions or int(position.max(initial=0)) + 1
    known = (places >= 0) & (position < positions)
    shares = np.zeros((len(pairs.slot), positions))
    shares[places[known], position[known]] = floats(rows["share"])[known]
    shares[~np.isin(pairs.slot, pairs.slot[places[known]])] = np.nan
    return shares


def write_posterior(
    database: Database, run_id: int, pairs: Pairs, rows: Ints, columns: Mapping[str, Floats]
) -> None:
    whole = len(rows) == len(pairs.slot)
    values = {
        name: pa.array(column if whole else column[rows], from_pandas=True)  # NaN becomes null
        for name, column in {**pairs.limits, **columns}.items()
    }
    if (kind := values.pop("surprise", None)) is not None:
        values["set_aside"] = _SET_ASIDE.take(kind.cast(pa.int8()))
    _write(
        database, "posterior_rows", run_id, pairs.names(rows) | {"live": pairs.live[rows]} | values
    )


def write_allocation(
    database: Database, run_id: int, pairs: Pairs, rows: Ints, allocation: Allocation
) -> None:
    """`rows` are the pairs that were allocated."""
    _refuse_untiled(pairs, rows, allocation)
    columns = pairs.names(rows[allocation.pair]) | {
        "position": allocation.position.astype(np.int32),
        "share": allocation.share,
        "share_from": allocation.share_from,
        "share_to": allocation.share_to,
        "thompson_share": allocation.thompson,
    }
    if allocation.bound.any():
        bound = pa.array(allocation.bound, mask=allocation.bound == 0)
        columns["bound_by"] = pa.DictionaryArray.from_arrays(bound, BOUNDS)
    _write_apart(database, ALLOCATIONS, run_id, columns, pairs.fallback[rows[allocation.pair]])
    if slates := allocation.slates:
        columns = pairs.names(rows[slates.pair])
        for name in ("slate", "position", "share_from", "share_to"):
            columns[name] = getattr(slates, name)
        _write_apart(database, SLATES, run_id, columns, pairs.fallback[rows[slates.pair]])


def _write_apart(
    database: Database,
    tables: tuple[str, str],
    run_id: int,
    columns: dict[str, pa.Array],
    fallback: Bools,
) -> None:
    if fallback.any():
        rows = pa.table(columns)
        _write(database, tables[1], run_id, _by_name(rows.filter(fallback)))
        columns = _by_name(rows.filter(~fallback))
    _write(database, tables[0], run_id, columns)


def _by_name(rows: pa.Table) -> dict[str, pa.Array]:
    return dict(zip(rows.column_names, rows.columns, strict=True))


def _write(database: Database, table: str, run_id: int, columns: dict[str, pa.Array]) -> None:
    run_ids = np.full(len(columns["slot"]), run_id)
    database.insert(database.table(table), pa.table({"run_id": run_ids} | columns))


def _refuse_untiled(pairs: Pairs, rows: Ints, allocation: Allocation) -> None:
    """The last guard: within each slot and position, finite intervals run from 0 to 1."""
    slot, start, end = pairs.slot[rows[allocation.pair]], allocation.share_from, allocation.share_to
    first = np.diff(slot, prepend=-1) | np.diff(allocation.position, prepend=-1) != 0
    tiled = (start == np.where(first, 0, np.roll(end, 1))) & (~np.roll(first, -1) | (end == 1))
    tiled &= (end >= start) & (np.abs(end - start - allocation.share) < 1e-9)
    if not tiled.all():
        raise EstimatorError(
            f"The shares of slot {pairs.slot_names[int(slot[tiled.argmin()])]} do not tile [0, 1), "
            "so the last allocation stays. Look for extreme values in its counts, bids or prior."
        )
