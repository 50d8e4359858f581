"""From evidence to a run's posterior and allocation rows."""

from dataclasses import dataclass
from datetime import datetime

import msgspec
import numpy as np
import pyarrow as pa

from estimator.allocation import Allocation, allocate, prob_best
from estimator.arrays import Floats, Ints
from estimator.model import Parameters, believe
from estimator.model.beliefs import Beliefs, Evidence
from estimator.pipeline.history import read_run, read_shares, write_allocation, write_posterior
from estimator.pipeline.job import Job
from estimator.pipeline.pairs import Pairs, gather_pairs
from estimator.settings.sections import AllocationSettings
from estimator.storage import Database


@dataclass(frozen=True)
class Drawn:
    pairs: int
    conflicts: list[str]


def current_pairs(job: Job, listed: pa.Table | None) -> Pairs:
    evidence = job.database.arrow("publish/evidence").drop_columns("last_period")
    pairs = gather_pairs(evidence, listed)
    if listed is None:
        pairs = pairs.with_live(~pairs.holds(job.database.arrow("arms/retired")))
    return pairs


def published_pairs(database: Database, run_id: int, listed: pa.Table | None) -> Pairs:
    """The evidence behind an earlier publication."""
    columns = database.columns("evidence")
    columns.remove("last_period")
    return gather_pairs(read_run(database, "posterior_rows", run_id, columns), listed)


def draw(
    job: Job,
    run_id: int,
    pairs: Pairs,
    parameters: str | None,
    as_of: datetime | None,
    shard: tuple[int, int] = (0, 1),
) -> Drawn:
    """Write the rows of every slot, or with `shard = (i, n)` of every nth slot from the ith."""
    settings, database = job.settings.allocation, job.database
    pairs.refuse_crowded_slots(settings.positions)
    evidence = Evidence(pairs.slot, pairs.arm, pairs.live, pairs.sums)
    learned = msgspec.json.decode(parameters or "{}", type=Parameters)
    beliefs = believe(evidence, job.settings.model, learned)

    mine = pairs.slot % shard[1] == shard[0]
    live = np.flatnonzero(mine & pairs.live)
    previous = None
    if settings.max_step and (base := database.row("publish/step_base", as_of=as_of).run_id):
        previous = read_shares(database, base, pairs, settings.positions)[live]
    allocation = allocate_live(settings, pairs, beliefs, live, previous)
    best = np.zeros(len(pairs.slot))
    if beliefs.sampled is beliefs.posterior:
        best[live] = allocation.thompson[allocation.position == 1]
    else:
        best[live] = prob_best(beliefs.posterior.take(live), pairs.slot[live], _bids(pairs, live))

    rows: Ints = np.flatnonzero(mine)
    write_allocation(database, run_id, pairs, live, allocation)
    write_posterior(database, run_id, pairs, rows, {**beliefs.columns, "prob_best": best})
    return Drawn(len(rows), name_conflicts(pairs, allocation))


def allocate_live(
    settings: AllocationSettings,
    pairs: Pairs,
    beliefs: Beliefs,
    live: Ints,
    previous: Floats | None,
) -> Allocation:
    """Shares for the pairs numbered in `live`, whose last shares were `previous`."""
    limits = {name: column[live] for name, column in pairs.limits.items()}
    explore = beliefs.explore
    if settings.explore is not None:
        explore = np.full_like(explore, settings.explore)
    return allocate(
        beliefs.sampled.take(live),
        pairs.slot[live],
        explore=explore,
        positions=settings.positions,
        bid=_bids(pairs, live),
        min_share=limits.get("min_share"),
        max_share=limits.get("max_share"),
        previous=previous,
        max_step=settings.max_step,
    )


def _bids(pairs: Pairs, live: Ints) -> Floats | None:
    return np.nan_to_num(pairs.limits["bid"][live], nan=1) if "bid" in pairs.limits else None


def name_conflicts(pairs: Pairs, allocation: Allocation) -> list[str]:
    return [f"Slot {pairs.slot_names[slot]}: {conflict}" for slot, conflict in allocation.conflicts]
