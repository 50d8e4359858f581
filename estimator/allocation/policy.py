"""From a model's beliefs to the shares that are published. Every loop goes through here."""

from collections.abc import Mapping

import numpy as np

from estimator.allocation import Allocation, Trial, allocate
from estimator.allocation.draws import Draws
from estimator.allocation.pacing import Pacer
from estimator.allocation.prices import Offers
from estimator.arrays import Floats, Ints
from estimator.model.interface import Beliefs
from estimator.settings.sections import AllocationSettings

# What a doubted arm leaves to the others, to see whether they have moved too. If its next period
# is no clearer, it leaves twice that.
PROBE = 0.15


def allocate_live(
    settings: AllocationSettings,
    beliefs: Beliefs,
    slot: Ints,
    live: Ints,
    limits: Mapping[str, Floats],
    *,
    served: Floats | None = None,
    step_base: Floats | None = None,
    best: Floats | None = None,
    pacer: Pacer | None = None,
) -> Allocation:
    """Shares for the pairs numbered in `live`.

    `limits` holds any of bid, min_share and max_share. `served` is the last publication's shares,
    and `step_base` those from which `max_step` is measured, each as [pairs, positions]. `best` is
    each pair's `prob_best`, if that is at hand.
    """
    explore = beliefs.explore
    if settings.explore is not None:
        explore = np.full_like(explore, settings.explore)
    draws = Draws(beliefs.sampled.take(live), bids(limits, live))
    ceiling = trial = kept = None
    if beliefs.trial is not None:
        known = None if best is None else best[live]
        trial = Trial(beliefs.trial[live], beliefs.posterior.take(live), known)
    if pacer:
        draws = pacer.net(draws)
        # Chances that ignore prices would cap the very arms that take over from a paced one.
        trial = trial and trial._replace(share=np.where(pacer.priced, 1, trial.share))
    if beliefs.doubted is not None and beliefs.doubted[live].any():
        ceiling = 1 - PROBE * np.minimum(beliefs.doubted[live], 2)
    if served is not None and beliefs.untracked is not None:
        held = np.isin(slot[live], slot[live][beliefs.untracked[live]])
        kept = np.where(held[:, None], served[live], np.nan) if held.any() else None
    allocation = allocate(
        draws.distribution,
        slot[live],
        explore=explore,
        positions=settings.positions,
        bid=draws.bid,
        min_share=limits["min_share"][live] if "min_share" in limits else None,
        max_share=limits["max_share"][live] if "max_share" in limits else None,
        previous=None if step_base is None else step_base[live],
        max_step=settings.max_step,
        ceiling=ceiling,
        trial=trial,
        kept=kept,
        pace=pacer,
    )
    allocation.draws = draws
    return allocation


def offers(
    beliefs: Beliefs,
    slot: Ints,
    live: Ints,
    limits: Mapping[str, Floats],
    campaign: Ints,
    position_factors: Floats,
) -> Offers:
    """What pacing needs of the pairs numbered in `live`."""
    bid, unset = bids(limits, live), np.full(len(slot), np.nan)
    spend = np.maximum(beliefs.coming.take(live).mean(), 0) * (1 if bid is None else bid)
    low = np.nan_to_num(limits.get("min_share", unset)[live], nan=0)
    high = np.nan_to_num(limits.get("max_share", unset)[live], nan=1)
    return Offers(slot[live], campaign[live], spend, low, high, position_factors)


def bids(limits: Mapping[str, Floats], live: Ints) -> Floats | None:
    return np.nan_to_num(limits["bid"][live], nan=1) if "bid" in limits else None


def shares_by_pair(allocation: Allocation, slot: Ints, live: Ints, positions: int) -> Floats:
    """[pairs, positions]: 0 for an arm that is not live, and NaN for an unfilled position."""
    filled = np.bincount(slot[live], minlength=slot.max() + 1)[slot, None] > np.arange(positions)
    shares = np.where(filled, 0.0, np.nan)
    shares[live[allocation.pair], allocation.position - 1] = allocation.share
    return shares
