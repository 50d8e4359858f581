"""Publishing an earlier run again, less the arms that have since retired."""

import numpy as np
import pyarrow as pa
from msgspec import structs

from estimator.allocation import reallocate
from estimator.errors import EstimatorError
from estimator.pipeline.arms import LIMIT_COLUMNS
from estimator.pipeline.commit import Basis, go_live, note_moves, summarise
from estimator.pipeline.digests import digest
from estimator.pipeline.draw import current_pairs, name_conflicts
from estimator.pipeline.export import export_parquet
from estimator.pipeline.history import read_run, read_shares, write_allocation, write_posterior
from estimator.pipeline.job import Job
from estimator.pipeline.pairs import Pairs, gather_pairs
from estimator.pipeline.publish import current_basis
from estimator.pipeline.runs import end_unpublished, ensure_run, find_run, open_run
from estimator.storage import Database
from estimator.storage.state import State, change_state, read_state


def roll_back(job: Job, run_id: int | None) -> None:
    """With no `run_id`, go to the publication before the one being served."""
    database = job.database
    with database.transaction():
        state = read_state(database)
        served = state.pinned_run or state.live_run
        run_id = run_id or database.row("publish/previous_publication", run_id=served).run_id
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
    """Does nothing if the run is held already and no more of its arms have retired."""
    database = job.database
    target, live = find_run(database, run_id), find_run(database, state.live_run)
    assert target
    assert live
    before = _run_pairs(database, run_id)
    current = current_pairs(job, listed)
    pairs = before.with_live(
        before.live & before.holds(pa.table(current.names(np.flatnonzero(current.live))))
    )
    arms_digest = digest(run_id, pairs.live.tobytes())
    if state.pinned_run == run_id and live.arms_digest == arms_digest:
        return
    with database.transaction():
        run = ensure_run(job)
        rows = np.flatnonzero(pairs.live)
        shares = read_shares(database, run_id, pairs, None)[rows]
        limits = {name: pairs.limits[name][rows] for name in ("min_share", "max_share")}
        allocation = reallocate(shares, pairs.slot[rows], **limits)
        write_allocation(database, run.run_id, pairs, rows, allocation)
        best = pairs.sums["prob_best"] * pairs.live
        total = np.bincount(pairs.slot, best)[pairs.slot]
        lost_an_arm = np.isin(pairs.slot, pairs.slot[before.live & ~pairs.live])
        np.divide(best, total, out=best, where=lost_an_arm & (total > 0))
        write_posterior(database, run.run_id, pairs, np.arange(len(best)), {"prob_best": best})
        basis = structs.replace(Basis.of(target), revision=None, arms_digest=arms_digest)
        go_live(job, state, run, basis, len(best), f"Rolled back to run {run_id}.")
    if job.summary.status != "held":
        summarise(job, run, "published", target.as_of)
    job.summary.notes += name_conflicts(pairs, allocation)
    note_moves(job, live.run_id, run.run_id)


def _run_pairs(database: Database, run_id: int) -> Pairs:
    """A run's whole posterior, with every number carried as a sum."""
    columns = database.columns("posterior_rows")
    columns.remove("run_id")
    pairs = gather_pairs(read_run(database, "posterior_rows", run_id, columns))
    pairs.limits.update({name: pairs.sums.pop(name) for name in LIMIT_COLUMNS})
    return pairs.with_live(pairs.sums.pop("live") > 0)
