"""Publishing an earlier run again, less the arms that have since retired."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import structs
from sqlalchemy import func, select

from estimator.arrays import Bools, Ints
from estimator.errors import EstimatorError
from estimator.pipeline.advance import advance
from estimator.pipeline.arms import LIMIT_COLUMNS
from estimator.pipeline.commit import Basis, go_live, note_moves, summarise
from estimator.pipeline.digests import digest
from estimator.pipeline.draw import current_pairs, draw, published_pairs
from estimator.pipeline.export import export_parquet
from estimator.pipeline.job import Job
from estimator.pipeline.pacing import Campaigns
from estimator.pipeline.pairs import Pairs
from estimator.pipeline.publish import current_basis
from estimator.pipeline.reissue import Reissue
from estimator.pipeline.runs import (
    ROLLED_BACK,
    end_unpublished,
    ensure_run,
    find_run,
    open_run,
    previous_publication,
)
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


def republish(
    job: Job, state: State, run_id: int, listed: pa.Table | None, *, doubted: bool = False
) -> None:
    """Does nothing if the run is held already and its live arms are as they were.

    Budgets and goals are paced as they stand now, on counts that may be `doubted`.
    """
    database = job.database
    target, live = find_run(database, run_id), find_run(database, state.live_run)
    assert target
    assert live
    again, current = Reissue(database, run_id), current_pairs(job, listed)
    place = current.locate(again.rows)
    again.stays = np.append(current.live, False)[place]
    again.ends_at = np.append(current.listed_numbers("ends_at"), np.nan)[place]
    unserved = _unserved(current, current.slot[place[again.stays]], again.slots)
    pace = None
    if campaigns := Campaigns.of(current):
        paced = current.live & (campaigns.of_pair < len(campaigns.names))
        unserved |= np.isin(current.slot, current.slot[paced])
        pace = current_basis(job, state)[0]
    slots = current.slot_names.take(np.unique(current.slot[unserved]))
    now_listed = _as_list(current, unserved & current.live)
    arms_digest = digest(
        run_id, *(x.tobytes() for x in (again.stays, again.ends_at)), pace or now_listed.to_pydict()
    )
    if state.pinned_run == run_id and live.arms_digest == arms_digest:
        return
    with database.transaction():
        run = ensure_run(job)
        conflicts = again.write(run.run_id, without=slots)
        if len(slots) or campaigns:  # from the earlier evidence alone: the later is in doubt
            real = current.slot_names.take(np.unique(current.slot[unserved & ~current.fallback]))
            pairs = published_pairs(job, target, listed or now_listed, pa.chunked_array([real]))
            wanted = np.asarray(pc.is_in(pairs.slot_names, slots))[pairs.slot]
            held = target.as_of if doubted else None
            drawn = draw(
                job, run.run_id, pairs, target.parameters, target.as_of, wanted, held_since=held
            )
            conflicts += drawn.conflicts
        rows = database.core("posterior_rows", "run_id")
        (written,) = database.row(select(func.count()).where(rows.c.run_id == run.run_id))
        basis = structs.replace(Basis.of(target), revision=None, arms_digest=arms_digest)
        go_live(job, state, run, basis, written, f"{ROLLED_BACK}{run_id}.", listed=listed)
    if job.summary.status != "held":
        summarise(job, run, "published", target.as_of)
    job.summary.notes += conflicts
    note_moves(job, live.run_id, run.run_id)


def _unserved(current: Pairs, filled: Ints, known: pa.Array) -> Bools:
    """The pairs of the slots that the earlier run did not know, or can no longer fill."""
    slots = np.asarray(pc.invert(pc.is_in(current.slot_names, known)))
    slots = slots | (np.bincount(current.slot, current.live, len(slots)) > 0)
    slots[filled] = False
    return np.asarray(slots[current.slot])


def _as_list(current: Pairs, which: Bools) -> pa.Table:
    columns = {key: names.cast(pa.string()) for key, names in current.names(which).items()}
    columns |= {"live": current.live[which], "start": pa.nulls(which.sum(), pa.string())}
    for name in (*LIMIT_COLUMNS, "ends_at"):
        columns[name] = pa.array(current.listed_numbers(name)[which], from_pandas=True)
    return pa.table(columns)
