"""Moves shares into their limits, shifting as little traffic as it can.

Arrays are [slots, positions, arms]. Every limit holds at each position on its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from estimator.arrays import Bools, Floats

PACED = ("budget", "daily_budget", "view_goal")
BOUNDS = (
    *("", "min_share", "max_share", "max_step", "explore", "probe", "trial", "tracking"),
    *PACED,
)
SLACK = 1e-9  # what rounding may put a share past a limit


@dataclass(frozen=True)
class Limit:
    """A range for every share, named by its ends' entries in BOUNDS."""

    low: Floats
    high: Floats
    low_name: str
    high_name: str
    waived: Bools | None = None  # [slots]: where passing `high` is no conflict
    hard: bool = False  # traffic goes unfilled before a share passes `high`

    def take(self, slots: Bools) -> "Limit":
        waived = None if self.waived is None else self.waived[slots]
        return replace(self, low=self.low[slots], high=self.high[slots], waived=waived)


def total(shares: Floats) -> Floats:
    """Sums over arms in order of size, so that the order of rows cannot change a digit."""
    return np.asarray(np.sort(np.ascontiguousarray(shares), axis=-1).sum(axis=-1, keepdims=True))


def fill(base: Floats | float, weight: Floats, low: Floats, high: Floats) -> Floats:
    """clip(base + λ × weight, low, high), with the λ for which the last axis sums to 1.

    All shares that are not at a bound move the same way, so no other answer moves less traffic.
    """
    weight = np.maximum(weight, 1e-100)
    corners = np.sort(np.concatenate([(low - base) / weight, (high - base) / weight], axis=-1))

    def at(corner: NDArray[np.int64]) -> Floats:
        return np.asarray(
            np.clip(base + np.take_along_axis(corners, corner, axis=-1) * weight, low, high)
        )

    under = np.zeros((*corners.shape[:-1], 1), np.int64)
    over = under + corners.shape[-1] - 1
    for _ in range(corners.shape[-1].bit_length()):
        middle = (under + over) // 2
        short = total(at(middle)) <= 1
        under, over = np.where(short, middle, under), np.where(short, over, middle)
    start, end = at(under), at(over)
    part = np.clip((1 - total(start)) / np.maximum(total(end - start), 1e-100), 0, 1)
    return np.asarray(start + part * (end - start))


def ranges(limits: Sequence[Limit], shape: tuple[int, ...]) -> tuple[Floats, Floats]:
    """Each share's range. A limit gives way, as little as it can, to those listed before it."""
    low, high = np.zeros(shape), np.ones(shape)
    for limit in limits:
        new_high = np.clip(limit.high, low, high)
        new_low = np.clip(limit.low, low, new_high)
        if (repeated := new_low.sum(axis=1) > 1).any():  # an arm has at most one place on a page
            least, wanted = (x.transpose(0, 2, 1)[repeated] for x in (low, new_low))
            new_low.transpose(0, 2, 1)[repeated] = fill(0, wanted, least, wanted)
        crowded, empty = total(new_low)[..., 0] > 1, total(new_high)[..., 0] < 1
        if crowded.any():
            wanted = new_low[crowded]
            new_low[crowded] = new_high[crowded] = fill(0, wanted, low[crowded], wanted)
        if empty.any():
            allowed = new_high[empty]
            new_low[empty] = new_high[empty] = fill(0, allowed, allowed, high[empty])
        low, high = new_low, new_high
    return low, high


def bounds_met(share: Floats, target: Floats, limits: Sequence[Limit]) -> NDArray[np.int8]:
    """Which limit each moved share rests on, as an index into BOUNDS."""
    bound = np.zeros(share.shape, np.int8)
    raised, lowered = share > target + SLACK, share < target - SLACK
    for limit in reversed(limits):
        at_low = (limit.low > 0) & (share < limit.low + SLACK) & (raised | lowered)
        at_high = (limit.high < 1) & (share > limit.high - SLACK) & (raised | lowered)
        bound[at_low & ~(at_high & lowered)] = BOUNDS.index(limit.low_name)
        bound[at_high & ~(at_low & raised)] = BOUNDS.index(limit.high_name)
    return bound


def conflicts(share: Floats, limits: Sequence[Limit]) -> list[tuple[int, str]]:
    """A sentence for each limit that a slot's shares break, with the slot's place in the block."""
    found = []
    for rank, limit in enumerate(limits):
        if limit.low_name in PACED:
            continue  # the next run makes up for what this one misses
        under, over = limit.low - share, share - limit.high
        if limit.waived is not None:
            over[limit.waived] = 0
        missed = np.maximum(under, over).max(axis=(1, 2))
        for slot in np.flatnonzero(missed > SLACK).tolist():
            name = limit.low_name if under[slot].max() >= over[slot].max() else limit.high_name
            cause = _cause(name, slot, limit, limits[:rank], share.shape)
            found.append((slot, f"{cause}, so {name} is missed by up to {missed[slot]:.3g}"))
    return found


def _cause(
    name: str, slot: int, limit: Limit, stronger: Sequence[Limit], shape: tuple[int, ...]
) -> str:
    if stronger:
        names = dict.fromkeys(
            other_name
            for other in stronger
            for other_name, is_set in (
                (other.low_name, (np.broadcast_to(other.low, shape)[slot] > 0).any()),
                (other.high_name, (np.broadcast_to(other.high, shape)[slot] < 1).any()),
            )
            if is_set
        )
        if names:
            return f"{name} cannot hold together with {' and '.join(names)}"
    low, high = (np.broadcast_to(end, shape)[slot] for end in (limit.low, limit.high))
    if (low > high).any():
        return f"an arm's {limit.low_name} is above its {limit.high_name}"
    if (asked := low.sum(axis=1).max()) > 1 + SLACK:
        return f"the live arms' {limit.low_name} values add up to {asked:.6g}, which is above 1"
    if (allowed := high.sum(axis=1).min()) < 1 - SLACK and not limit.hard:
        return f"the live arms' {limit.high_name} values add up to {allowed:.6g}, which is below 1"
    return f"{name} cannot hold at all {shape[1]} positions unless a page repeats an arm"
