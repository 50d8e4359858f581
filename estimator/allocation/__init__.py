"""From posteriors to shares of traffic.

Every function takes one entry per live pair, with `slot` as ascending codes. A slot's result
depends on that slot's entries alone.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from estimator.allocation.blocks import blocks_of, in_threads
from estimator.allocation.drafts import Draft, settle
from estimator.allocation.limits import BOUNDS, SLACK, Limit, total
from estimator.allocation.result import Allocation
from estimator.allocation.slates import Slates
from estimator.allocation.thompson import rank_shares
from estimator.arrays import Floats, Ints
from estimator.model.distributions import Distribution

__all__ = [
    "BOUNDS",
    "Allocation",
    "Slates",
    "Trial",
    "allocate",
    "even_split",
    "prob_best",
    "reallocate",
]


class Trial(NamedTuple):
    """An arm gets no more than `share`, or than plain draws from `posterior` would give it."""

    share: Floats
    posterior: Distribution
    best: Floats | None = None  # its `prob_best`, where that is known already; elsewhere NaN


def prob_best(distribution: Distribution, slot: Ints, bid: Floats | None = None) -> Floats:
    """The probability that each arm has its slot's highest bid × expected reward."""
    result = np.empty(len(slot))

    def work(pairs: Ints) -> None:
        result[pairs] = rank_shares(distribution, bid, pairs, 1)[:, 0]

    in_threads(work, blocks_of(slot))
    return result


def allocate(
    distribution: Distribution,
    slot: Ints,
    *,
    explore: Floats,
    positions: int = 1,
    bid: Floats | None = None,
    min_share: Floats | None = None,
    max_share: Floats | None = None,
    previous: Floats | None = None,
    max_step: float | None = None,
    ceiling: Floats | None = None,
    trial: Trial | None = None,
    kept: Floats | None = None,
    pace: Callable[[list[Draft]], list[Draft]] | None = None,
) -> Allocation:
    """Thompson shares, mixed with an even split and then moved into their limits.

    `explore` is indexed by slot code. `min_share` and `max_share` are NaN where unset. `previous`
    is [pairs, positions]: NaN where a slot's position was not published, and 0 for a new arm.
    `kept` is like it, and takes the place of the Thompson shares where it is not NaN. A `ceiling`
    or a `trial` gives way to the other limits with no conflict. `pace` may add limits, having seen
    every slot's shares.
    """
    result = Allocation(slot, positions)

    def draft(pairs: Ints) -> Draft:
        codes, arms = slot[pairs[:, 0]], pairs.shape[1]
        thompson = rank_shares(distribution, bid, pairs, min(positions, arms))
        spread = explore[codes][:, None, None]
        target = (1 - spread) * thompson + spread / arms
        held = np.zeros(len(pairs), dtype=bool)
        if kept is not None:
            earlier = kept[pairs, :arms].transpose(0, 2, 1)
            # A slot that has lost most of its traffic's arms has little left to keep.
            held = np.asarray((total(earlier) > 0.5).all(axis=(1, 2)))
            target[held], spread[held] = earlier[held] / total(earlier[held]), 0
        limits = _share_limits(pairs, min_share, max_share)
        if previous is not None and max_step is not None:
            limits.append(_step_limit(previous[pairs, :arms].transpose(0, 2, 1), max_step))
        if ceiling is not None and (ceiling[pairs] < 1).any():
            high = np.where(held[:, None], 1, ceiling[pairs])[:, None]
            limits.append(Limit(0 * high, high, "probe", "probe", np.ones(len(pairs), dtype=bool)))
        if trial:
            limits += _trial_limits(trial, bid, pairs, target * ~held[:, None, None], spread)
        reason = (BOUNDS.index("tracking") * held[:, None, None]).astype(np.int8)
        if not limits and not pace:
            return Draft(pairs, thompson, target, thompson, [], reason)
        floor = spread / arms
        limits.append(Limit(floor, np.ones_like(floor), "explore", "explore"))
        worth = distribution.take(pairs).mean() * (1 if bid is None else bid[pairs])
        return Draft(pairs, thompson, target, thompson + _by_merit(worth), limits, reason)

    blocks = blocks_of(slot, scale=1 / positions)
    if pace:
        found = in_threads(lambda paced: settle(paced, result), pace(in_threads(draft, blocks)))
    else:
        found = in_threads(lambda pairs: settle(draft(pairs), result), blocks)
    result.conflicts = sorted((int(slot[pair]), text) for block in found for pair, text in block)
    return result


def reallocate(
    shares: Floats, slot: Ints, *, min_share: Floats | None = None, max_share: Floats | None = None
) -> Allocation:
    """An earlier allocation, as [pairs, positions] less some arms' rows, scaled back up.

    The limits have an entry for each pair, or for each pair and position.
    """
    result = Allocation(slot, shares.shape[1])

    def work(pairs: Ints) -> list[tuple[int, str]]:
        earlier = np.nan_to_num(shares[pairs, : pairs.shape[1]].transpose(0, 2, 1))
        kept = np.where(total(earlier) > 0, earlier, 1)
        target = np.where(np.abs(total(kept) - 1) < 1e-12, kept, kept / total(kept))
        limits, reason = _share_limits(pairs, min_share, max_share), np.zeros(kept.shape, np.int8)
        limits = limits or [Limit(0 * kept, 0 * kept + 1, "", "")]  # pages may need mending still
        return settle(Draft(pairs, earlier, target, target, limits, reason), result)

    found = in_threads(work, blocks_of(slot))
    result.conflicts = sorted((int(slot[pair]), text) for block in found for pair, text in block)
    return result


def even_split(allocation: Allocation, slot: Ints, least: Floats | None) -> Floats:
    """For each of its rows, the nearest to an even share between `least` and the row's `most`."""
    if least is None and (allocation.most == 1).all():
        return np.asarray(1 / np.bincount(slot)[slot[allocation.pair]])
    even, low, high = np.ones((3, len(slot), allocation.position.max()))
    rows = allocation.pair, allocation.position - 1
    low[rows], high[rows] = 0 if least is None else least, allocation.most
    return reallocate(even, slot, min_share=low, max_share=high).share


def _share_limits(pairs: Ints, min_share: Floats | None, max_share: Floats | None) -> list[Limit]:
    def block(limit: Floats | None, unset: float) -> Floats:
        if limit is None:
            return np.full((len(pairs), 1, pairs.shape[1]), unset)
        by_position = limit.reshape(len(limit), -1)[pairs, : pairs.shape[1]].transpose(0, 2, 1)
        return np.nan_to_num(by_position, nan=unset)

    low, high = block(min_share, 0.0), block(max_share, 1.0)
    if not low.any() and (high == 1).all():
        return []
    return [Limit(low, high, "min_share", "max_share", hard=True)]


def _step_limit(previous: Floats, max_step: float) -> Limit:
    # The share of an arm that has left must go somewhere, however small the step.
    retired = np.asarray((total(previous) < 1 - SLACK).any(axis=(1, 2)))
    low, high = np.fmax(previous - max_step, 0), np.fmin(previous + max_step, 1)
    return Limit(low, high, "max_step", "max_step", waived=retired)


def _trial_limits(
    trial: Trial, bid: Floats | None, pairs: Ints, target: Floats, spread: Floats
) -> list[Limit]:
    cap, (slots, positions, arms) = trial.share[pairs][:, None], target.shape
    if not (over := (target > cap).any(axis=(1, 2))).any():
        return []
    plain, high = np.full(target[over].shape, np.nan), np.ones(target.shape)
    if trial.best is not None and positions == 1:
        plain[:, 0] = trial.best[pairs[over]]
    if (unknown := np.isnan(plain[:, 0, 0])).any():
        plain[unknown] = rank_shares(trial.posterior, bid, pairs[over][unknown], positions)
    high[over] = np.clip(cap[over], (1 - spread[over]) * plain + spread[over] / arms, 1)
    return [Limit(0 * high, high, "trial", "trial", np.ones(slots, dtype=bool))]


def _by_merit(worth: Floats) -> Floats:
    """Tiny weights, so that traffic which no draw claims goes to the best of the rest."""
    behind = worth.max(axis=1, keepdims=True) - worth
    closest = np.where(behind > 0, behind, np.inf).min(axis=1, keepdims=True)
    return np.asarray(1e-7 / np.maximum(behind / closest, 1) ** 8)[:, None]
