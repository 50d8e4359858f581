"""Writing a run's rows to the history tables, and reading an earlier run's back."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import func, select

from estimator.arrays import Floats, Ints
from estimator.model.surprises import Kind
from estimator.pipeline.pairs import Pairs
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
    names = pairs.names(rows) | {"live": pairs.live[rows]}
    write_run(database, "posterior_rows", run_id, pa.table(names | values))


def write_run(database: Database, table: str, run_id: int, rows: pa.Table) -> None:
    database.insert(
        database.table(table), rows.add_column(0, "run_id", [np.full(rows.num_rows, run_id)])
    )
