"""From posteriors to shares of traffic."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from estimator.arrays import Floats, Ints
from estimator.model.distributions import Beta, Distribution, Gamma, Normal, StudentT

BOUNDS = ("", "min_share", "max_share", "max_step")
DRAWS = 1000


@dataclass(frozen=True)
class Slates:
    pair: Ints
    slate: Ints
    position: Ints
    share_from: Floats
    share_to: Floats


@dataclass(frozen=True)
class Allocation:
    pair: Ints
    position: Ints
    share: Floats
    share_from: Floats
    share_to: Floats
    thompson: Floats
    bound: NDArray[np.int8]
    slates: Slates | None
    conflicts: list[tuple[int, str]]


def _slots(slot: Ints) -> list[slice]:
    starts = [*np.flatnonzero(np.diff(slot, prepend=-1)), len(slot)]
    return [slice(a, b) for a, b in zip(starts[:-1], starts[1:], strict=True)]


def _ranks(distribution: Distribution, rows: slice, bid: Floats | None, positions: int) -> Floats:
    rng, arms = np.random.default_rng(0), rows.stop - rows.start
    size = (DRAWS, arms)
    match distribution.take(rows):
        case Gamma(shape, rate):
            draws = rng.gamma(shape, 1 / rate, size)
        case Beta(a, b):
            draws = rng.beta(a, b, size)
        case Normal(centre, scale):
            draws = rng.normal(centre, scale, size)
        case StudentT(dof, centre, scale):
            draws = centre + scale * rng.standard_t(dof, size)
    draws *= 1 if bid is None else bid[rows]
    order = draws.argmax(axis=1)[:, None] if positions == 1 else np.argsort(-draws)[:, :positions]
    return np.array([np.bincount(top, minlength=arms) for top in order.T]) / DRAWS


def prob_best(distribution: Distribution, slot: Ints, bid: Floats | None = None) -> Floats:
    return np.concatenate([[], *(_ranks(distribution, rows, bid, 1)[0] for rows in _slots(slot))])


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
) -> Allocation:
    parts = [np.empty((6, 0))]
    for rows in _slots(slot):
        even = explore[slot[rows.start]]
        for position, thompson in enumerate(_ranks(distribution, rows, bid, positions), 1):
            share = (1 - even) * thompson + even / len(thompson)
            edges = np.append(0, np.cumsum(share))
            edges /= edges[-1]
            pair = np.arange(rows.start, rows.stop)
            parts.append(np.array([pair, 0 * pair + position, share, edges[:-1], edges[1:], thompson]))
    table = np.hstack(parts)
    bound = np.zeros(table.shape[1], np.int8)
    return Allocation(*table[:2].astype(np.int64), *table[2:], bound, None, [])
