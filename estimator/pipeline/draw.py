"""From evidence to a run's posterior and allocation rows."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import numpy as np
import pyarrow as pa

from estimator.allocation import Allocation, prob_best
from estimator.allocation.draws import ranks
from estimator.allocation.pacing import Pacer
from estimator.allocation.policy import allocate_live, bids, offers
from estimator.allocation.settling import expected_losses
from estimator.arrays import Bools
from estimator.model import retirement
from estimator.model.interface import Arms
from estimator.pipeline import checkpoints
from estimator.pipeline.allocations import instants, read_shares, write_allocation
from estimator.pipeline.delivery import write_delivery
from estimator.pipeline.fallbacks import in_context
from estimator.pipeline.history import read_posterior, write_posterior
from estimator.pipeline.job import Job
from estimator.pipeline.learn import learner_for
from estimator.pipeline.pacing import Campaigns, read_flights, store_plan, stored_plan
from estimator.pipeline.pairs import Pairs, gather_pairs
from estimator.pipeline.runs import Run, step_base
from estimator.pipeline.worths import write_worths
from estimator.storage.state import read_state


@dataclass(frozen=True)
class Drawn:
    pairs: int
    conflicts: list[str]


def current_pairs(job: Job, listed: pa.Table | None) -> Pairs:
    return in_context(job.settings, _known_pairs(job, listed), listed)


def _known_pairs(job: Job, listed: pa.Table | None) -> Pairs:
    database = job.database
    pairs = checkpoints.current(database, read_state(database).applied_before)
    if listed is None:
        day = job.settings.calendar.periods_in(retirement.DAY)
        return pairs.with_live(~retirement.retired(pairs.state, day))
    every = gather_pairs(pairs.table(), listed=listed)
    if (unknown := every.live & (every.state["views_seen"] == 0)).any():
        waiting = every.take(unknown)
        dormant = checkpoints.dormant_rows(database, pa.chunked_array([waiting.names()["arm"]]))
        if (dormant := dormant.filter(waiting.locate(dormant) >= 0)).num_rows:
            return gather_pairs(pairs.table(), dormant, listed=listed)
    return every


def published_pairs(
    job: Job, run: Run, listed: pa.Table | None, slots: pa.ChunkedArray | None = None
) -> Pairs:
    """The evidence behind an earlier publication, which stands as of the period that it served."""
    pairs = gather_pairs(read_posterior(job.database, run.run_id), listed=listed, slots=slots)
    columns = {name: np.nan_to_num(column) for name, column in pairs.columns.items()}
    columns["period"] = np.full(len(pairs.slot), _period(job, run.as_of))
    return in_context(job.settings, pairs.with_columns(columns), listed)


def _period(job: Job, as_of: datetime | None) -> float:
    return job.settings.calendar.period_at(as_of) if as_of else 0.0


def draw(
    job: Job,
    run_id: int,
    pairs: Pairs,
    parameters: str | None,
    as_of: datetime | None,
    wanted: Bools | None = None,
    *,
    prices: Literal["find", "find only", "stored"] = "find",
    held_since: datetime | None = None,
    first_part: bool = False,
) -> Drawn:
    """Write the rows of every slot, or of those whose pairs are `wanted`.

    Unless the run's prices are stored, those must include every slot with a budget or a goal.
    What belongs to no slot is written with all of them, or with the `first_part`.
    """
    settings, database = job.settings.allocation, job.database
    pairs.refuse_crowded_slots(settings.positions)
    learner = learner_for(job.settings)
    learned = learner.restored(parameters)
    beliefs = learner.model.predict(
        pairs.state, Arms(int(_period(job, as_of)), pairs.live), learned
    )

    mine = np.ones(len(pairs.slot), dtype=bool) if wanted is None else wanted
    live, served, before = np.flatnonzero(mine & pairs.live), None, None
    if settings.max_step and (base := step_base(database, as_of)):
        before = read_shares(database, base, pairs, settings.positions)
    untracked = beliefs.untracked is not None and beliefs.untracked.any()
    if untracked and (last := read_state(database).live_run):
        served = read_shares(database, last, pairs, settings.positions)
    best, slot, bid = np.zeros(len(pairs.slot)), pairs.slot[live], bids(pairs.limits, live)
    campaigns = Campaigns.of(pairs)
    apart = beliefs.sampled is not beliefs.posterior or campaigns is not None
    if apart:
        best[live] = prob_best(beliefs.posterior.take(live), slot, bid)
    pacer = flights = None
    if campaigns:
        factors = np.pad(learned.position_factors[1:], (0, settings.positions), "edge")
        offered = offers(
            beliefs,
            pairs.slot,
            live,
            pairs.limits,
            campaigns.of_pair,
            factors[: settings.positions],
        )
        if prices == "stored":
            stored, stops = stored_plan(job, run_id)
            pacer = Pacer(offered, stored)
        else:
            flights, began = read_flights(
                job, campaigns, pairs, offered, learned.maturity, held_since
            )
            pacer = Pacer(offered, flights)
    allocation = allocate_live(
        settings,
        beliefs,
        pairs.slot,
        live,
        pairs.limits,
        served=served,
        step_base=before,
        best=best if apart else None,
        pacer=pacer,
    )
    if campaigns and pacer and flights:
        stops = store_plan(job, run_id, campaigns, pacer, renew=not held_since)
        write_delivery(job, run_id, campaigns, pairs, flights, pacer, began, stops)
    if prices == "find only":
        return Drawn(0, [])
    if not apart:
        best[live] = allocation.thompson[allocation.position == 1]

    low, high = beliefs.coming.interval()
    explore = (
        beliefs.explore[pairs.slot] if settings.explore is None else 0 * best + settings.explore
    )
    columns = {"mean": beliefs.coming.mean(), "mean_low": low, "mean_high": high}
    columns |= {**beliefs.columns, "prob_best": best, "explore": explore}
    columns["expected_loss"] = np.full(len(best), np.nan)
    columns["expected_loss"][live] = expected_losses(
        beliefs.posterior.take(live), slot, bid, best[live], columns["mean"][live]
    )
    rows = np.flatnonzero(mine & ~pairs.fallback)
    mean, deviation, skew = allocation.draws.moments()
    per_arm = {
        "rank": ranks(columns["mean"][live] * (1 if bid is None else bid), slot).astype(np.int32),
        "draw_mean": mean,
        "draw_sd": deviation,
        "draw_skew": skew,
        "explore": explore[live],
    }
    if "min_share" in pairs.limits:
        per_arm["min_share"] = pairs.limits["min_share"][live]
    if settings.holdout:
        per_arm["holdout"] = np.full(len(live), settings.holdout)
    arrays = {name: pa.array(values) for name, values in per_arm.items()}
    if pairs.listed is not None:
        ends_at = pairs.listed_numbers("ends_at")
        if campaigns:
            ends_at = np.fmin(ends_at, np.append(stops, np.nan)[campaigns.of_pair])
        arrays["ends_at"] = instants(ends_at[live])
    write_allocation(database, run_id, pairs, mine, allocation, arrays)
    write_posterior(database, run_id, pairs, rows, columns)
    if wanted is None or first_part:
        write_worths(job, run_id, pairs, beliefs.worths())
    return Drawn(len(rows), name_conflicts(pairs, allocation))


def name_conflicts(pairs: Pairs, allocation: Allocation) -> list[str]:
    return [f"Slot {pairs.slot_names[slot]}: {conflict}" for slot, conflict in allocation.conflicts]
