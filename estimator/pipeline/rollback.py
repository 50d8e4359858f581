"""Publishing an earlier run again, less the arms that have since retired."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import structs

from estimator.allocation import reallocate
from estimator.arrays import Bools
from estimator.errors import EstimatorError
from estimator.pipeline.advance import advance
from estimator.pipeline.arms import LIMIT_COLUMNS
from estimator.pipeline.commit import Basis, go_live, note_moves, summarise
from estimator.pipeline.digests import digest
from estimator.pipeline.draw import Drawn, current_pairs, draw, name_conflicts, published_pairs
from estimator.pipeline.export import export_parquet
from estimator.pipeline.history import (
    read_posterior,
    read_shares,
    write_allocation,
    write_posterior,
)
from estimator.pipeline.job import Job
from estimator.pipeline.pairs import Pairs, gather_pairs
from estimator.pipeline.publish import current_basis
from estimator.pipeline.runs import (
    HISTORY_TABLES,
    Run,
    end_unpublished,
    ensure_run,
    find_run,
    open_run,
    previous_publication,
)
from estimator.sources.arms import FEATURE
from estimator.storage import Database, Sql
from estimator.storage.state import State, change_state, read_state


def roll_back(job: Job, run_id: int | None) -> None:
    """With no `run_id`, go to the publication before the one being served."""
    database = job.database
    with database.transaction():
        state = read_state(database)
        if state.recompute:  # until then, nothing says which arms are live
            state = advance(job)
        run_id = run_id or previous_publication(database, state.pinned_run or state.live_run or 0)
        target = find_run(database, run_id)
        if target is None or not target.history_rows:
            what = f"Run {run_id} has no allocation" if run_id else "There is no earlier allocation"
            raise EstimatorError(
                f"{what} to go back to. `estimator show runs` lists the runs; choose a published "
                "one whose history_rows is above 0."
            )
        if open_run(database):
            end_unpublished(job, "held", f"A rollback to run {target.run_id} came first.")
        republish(job, state, target.run_id, current_basis(job, state)[1])
        change_state(database, state, pinned_run=target.run_id)
    export_parquet(job)


def release(job: Job) -> None:
    change_state(job.database, read_state(job.database), pinned_run=None)


def republish(job: Job, state: State, run_id: int, listed: pa.Table | None) -> None:
    """Does nothing if the run is held already and its live arms are as they were."""
    database = job.database
    target, live = find_run(database, run_id), find_run(database, state.live_run)
    assert target
    assert live
    before, current = _run_pairs(database, run_id), current_pairs(job, listed)
    pairs = before.with_live(before.live & before.holds(_names(current, current.live)))
    unserved = _unserved(current, _names(pairs, pairs.live)["slot"])
    arms_digest = digest(run_id, pairs.live.tobytes(), unserved.to_pydict())
    if state.pinned_run == run_id and live.arms_digest == arms_digest:
        return
    reduced = np.isin(pairs.slot, pairs.slot[before.live & ~pairs.live])
    redrawn = np.asarray(pc.is_in(_names(pairs, slice(None))["slot"], unserved["slot"].unique()))
    with database.transaction():
        run = ensure_run(job)
        _copy_slots(database, run_id, run.run_id, _names(pairs, reduced | redrawn)["slot"])
        conflicts = _share_out(database, run_id, run.run_id, pairs, reduced & ~redrawn)
        written = int((~redrawn).sum())
        if unserved.num_rows:
            drawn = _draw_unserved(job, target, run.run_id, unserved)
            conflicts, written = conflicts + drawn.conflicts, written + drawn.pairs
        basis = structs.replace(Basis.of(target), revision=None, arms_digest=arms_digest)
        go_live(job, state, run, basis, written, f"Rolled back to run {run_id}.")
    if job.summary.status != "held":
        summarise(job, run, "published", target.as_of)
    job.summary.notes += conflicts
    note_moves(job, live.run_id, run.run_id)


def _columns(database: Database, table: str) -> list[str]:
    return [column for column in database.columns(table) if column != "run_id"]


def _run_pairs(database: Database, run_id: int) -> Pairs:
    """A run's whole posterior."""
    pairs = gather_pairs(read_posterior(database, run_id))
    columns = dict(pairs.columns)
    pairs.limits.update({name: columns.pop(name) for name in LIMIT_COLUMNS})
    return pairs.with_live(columns.pop("live") > 0).with_columns(columns)


def _names(pairs: Pairs, which: Bools | slice) -> pa.Table:
    names = pairs.names(which)
    return pa.table({key: column.cast(pa.string()) for key, column in names.items()})


def _unserved(current: Pairs, served: pa.ChunkedArray) -> pa.Table:
    """As an arms list, the live arms of the slots that the earlier run can no longer fill."""
    filled = np.asarray(pc.is_in(current.slot_names, served.unique().cast(current.slot_names.type)))
    which = current.live & ~filled[current.slot]
    listed = _names(current, which).append_column("live", pa.array(current.live[which]))
    listed = listed.append_column("start", pa.nulls(listed.num_rows, pa.string()))
    for name, values in current.features.items():
        listed = listed.append_column(FEATURE + name, values.take(current.arm[which]))
    for name in LIMIT_COLUMNS:
        limit = current.limits.get(name, np.full(len(which), np.nan))[which]
        listed = listed.append_column(name, pa.array(limit, from_pandas=True))
    return listed


def _copy_slots(database: Database, source: int, run_id: int, changed: pa.ChunkedArray) -> None:
    """All the other slots go back exactly as they were, so every key gets its old slate."""
    database.execute("publish/changed_slots")
    database.insert(Sql("changed_slots"), pa.table({"slot": changed.unique()}))
    for name in HISTORY_TABLES:
        if name.startswith("fallback"):  # they have no posterior, so they count as unserved
            continue
        values = {"table": database.table(name), "columns": _columns(database, name)}
        database.execute("publish/copy_run", source=source, run_id=run_id, **values)
    database.drop(Sql("changed_slots"))


def _share_out(
    database: Database, source: int, run_id: int, pairs: Pairs, which: Bools
) -> list[str]:
    """Give the shares of retired arms to the rest of their slots."""
    if not which.any():
        return []
    rows = np.flatnonzero(which & pairs.live)
    shares = read_shares(database, source, pairs, None)[rows]
    limits = {name: pairs.limits[name][rows] for name in ("min_share", "max_share")}
    allocation = reallocate(shares, pairs.slot[rows], **limits)
    write_allocation(database, run_id, pairs, rows, allocation)
    best = pairs.columns["prob_best"] * pairs.live
    best = np.where(np.bincount(pairs.slot, best)[pairs.slot] > 0, best, pairs.live)
    np.divide(best, np.bincount(pairs.slot, best)[pairs.slot], out=best, where=pairs.live)
    write_posterior(
        database, run_id, pairs, np.flatnonzero(which), {**pairs.columns, "prob_best": best}
    )
    return name_conflicts(pairs, allocation)


def _draw_unserved(job: Job, target: Run, run_id: int, unserved: pa.Table) -> Drawn:
    """From the earlier run's evidence alone, since what came after it is in doubt."""
    pairs = published_pairs(job, target, unserved)
    wanted = np.isin(pairs.slot, pairs.slot[pairs.live])
    return draw(job, run_id, pairs, target.parameters, target.as_of, wanted)
