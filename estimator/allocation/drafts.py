"""A block of slots between its Thompson shares and those that are published.

Arrays are [slots, positions, arms].
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from estimator.allocation.limits import (
    BOUNDS,
    SLACK,
    Limit,
    bounds_met,
    conflicts,
    fill,
    ranges,
    total,
)
from estimator.allocation.pages import without_repeats
from estimator.allocation.result import Allocation
from estimator.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Draft:
    pairs: Ints  # [slots, arms]
    thompson: Floats
    target: Floats  # the shares if no limit held
    weight: Floats  # traffic that must move is shared in proportion to this
    limits: Sequence[Limit]  # strongest first
    reason: NDArray[np.int8]  # in BOUNDS, for shares that are not Thompson's whatever the limits

    def take(self, slots: Bools) -> "Draft":
        thompson, target, weight = (x[slots] for x in (self.thompson, self.target, self.weight))
        limits = [limit.take(slots) for limit in self.limits]
        return Draft(self.pairs[slots], thompson, target, weight, limits, self.reason[slots])


def settle(draft: Draft, result: Allocation) -> list[tuple[int, str]]:
    """Writes the shares. Gives each conflict, with the first pair of its slot."""
    if not draft.limits:
        result.write(draft.pairs, draft.thompson, draft.target, draft.reason)
        return []
    unfilled = _unfilled(draft.limits, draft.target.shape)
    short = np.asarray(unfilled.any(axis=1))
    if short.any() and not short.all():
        return settle(draft.take(short), result) + settle(draft.take(~short), result)
    arms = draft.pairs.shape[1]
    share = _limited(_with_blanks(draft, unfilled) if short.any() else draft)[..., :arms]
    bound = bounds_met(share, draft.target, draft.limits)
    paced = draft.reason > BOUNDS.index("tracking")
    bound = np.where((bound == 0) | paced, draft.reason, bound)
    result.write(draft.pairs, draft.thompson, share, bound, _most(draft.limits))
    return [(int(draft.pairs[i, 0]), sentence) for i, sentence in conflicts(share, draft.limits)]


def _most(limits: Sequence[Limit]) -> Floats | float:
    most: Floats | float = 1.0
    for limit in limits:
        most = np.minimum(most, limit.high) if limit.hard else most
    return most


def _unfilled(limits: Sequence[Limit], shape: tuple[int, ...]) -> Floats:
    """[slots, positions]: what the hard limits let no arm take. The first positions fill first."""
    unfilled, positions = np.zeros(shape[:2]), shape[1]
    if not (hard := [limit for limit in limits if limit.hard]):
        return unfilled
    high, low = np.broadcast_to(_most(hard), shape), np.zeros(shape)
    for limit in hard:
        low = np.maximum(low, np.minimum(limit.low, high))
    low /= np.maximum(low.sum(axis=1, keepdims=True), 1)
    # An arm has one place on a page, and its floors at other positions have a claim on it.
    spare = 1 - low.sum(axis=1, keepdims=True)
    high, free = np.minimum(high, spare + low), spare + low.cumsum(axis=1)
    reach, filled = total(np.minimum(high.cumsum(axis=1), free))[..., 0], np.zeros(shape[0])
    for at in range(positions):
        here = np.clip(np.minimum(reach[:, at] - filled, total(high[:, at])[:, 0]), 0, 1)
        unfilled[:, at], filled = 1 - here, filled + here
    return unfilled * (unfilled > SLACK)


def _with_blanks(draft: Draft, unfilled: Floats) -> Draft:
    """Adds a blank arm for each position, pinned to what is unfilled there."""
    shape = draft.target.shape
    blanks = unfilled[..., None] * np.eye(shape[1])

    def wider(shares: Floats | float, added: Floats | float) -> Floats:
        both = np.broadcast_to(shares, shape), np.broadcast_to(added, blanks.shape)
        return np.concatenate(both, axis=2)

    limits = [Limit(wider(0, blanks), wider(1, blanks), "", "")]
    limits += [replace(x, low=wider(x.low, 0), high=wider(x.high, 1)) for x in draft.limits]
    return replace(
        draft, target=wider(draft.target, 0), weight=wider(draft.weight, 0), limits=limits
    )


def _limited(draft: Draft) -> Floats:
    """The shares nearest to the target."""
    target, weight = draft.target, draft.weight
    low, high = ranges(draft.limits, target.shape)
    share = target.copy()
    outside = ((target < low) | (target > high)).any(axis=2)
    if outside.any():
        share[outside] = fill(target[outside], weight[outside], low[outside], high[outside])
    return share if share.shape[1] == 1 else without_repeats(share, target, low, high, draft.limits)
