"""A fixed set of Thompson draws for one slot, each of which ranks all of its arms.

A request takes one draw and serves its best eligible arms. The probability of that is a count of
draws, so it is exact. A set of draws is the bits of one integer, which makes counting quick.
"""

from collections.abc import Collection, Sequence
from functools import cache
from statistics import NormalDist

import numpy as np
from xxhash import xxh64_intdigest

from estimator.arrays import Floats, Ints

DRAWS = 2048
EVERY_DRAW = (1 << DRAWS) - 1
_BLOCK = 256  # arms or draws at a time, which bounds the work arrays
_MOST_COMPARISONS = 250_000  # pairs of arms that one slot remembers
_COMPARISON_BYTES = 330


class Draws:
    def __init__(self, arms: Sequence[str], mean: Floats, sd: Floats, skew: Floats) -> None:
        self.arms = arms
        self.index = {arm: number for number, arm in enumerate(arms)}
        values = np.empty((DRAWS, len(arms)))
        for start in range(0, len(arms), _BLOCK):
            block = slice(start, start + _BLOCK)
            values[:, block] = -_values(arms[block], mean[block], sd[block], skew[block]).T
        order = np.empty(values.shape, np.min_scalar_type(len(arms)))
        for start in range(0, DRAWS, _BLOCK):
            order[start : start + _BLOCK] = np.argsort(values[start : start + _BLOCK])
        self._order = order.ravel().data
        self._ranks: Ints = np.empty_like(order.T, order="C")
        self._ranks[order, np.arange(DRAWS)[:, None]] = np.arange(len(arms))
        self.beats = _Comparisons(arms, self._ranks)
        self.bytes = 2 * order.nbytes + min(len(arms) ** 2, _MOST_COMPARISONS) * _COMPARISON_BYTES

    def best(self, draw: int, among: Collection[str], count: int) -> list[str]:
        arms, found = self.arms, []
        start = draw * len(arms)
        for number in self._order[start : start + len(arms)]:
            if (arm := arms[number]) in among:
                found.append(arm)
                if not (count := count - 1):
                    break
        return found

    def winners(self, among: Sequence[int]) -> Ints:
        """For each draw, the number of its best arm `among` those so numbered."""
        best = self._ranks[among].min(axis=0)
        return np.asarray(np.take(self._order, np.arange(DRAWS) * len(self.arms) + best))

    def shares(self, among: Sequence[int] | Ints, positions: int) -> Floats:
        """[positions, among]: how often each of those arms stands at each place among them."""
        ranks, counts = self._ranks[among], []
        for _ in range(positions):
            best = ranks == ranks.min(axis=0)
            counts.append(np.bitwise_count(np.packbits(best, axis=1).view(np.uint64)).sum(axis=1))
            ranks = np.maximum(ranks, best * ranks.dtype.type(len(self.arms)))
        return np.asarray(np.array(counts) / DRAWS)


class _Comparisons(dict[str, dict[str, int]]):
    """[a][b] is the draws in which b is not above a. An arm's row is made when first needed."""

    def __init__(self, arms: Sequence[str], ranks: Ints) -> None:
        self._arms, self._ranks = arms, ranks

    def __missing__(self, arm: str) -> dict[str, int]:
        if len(self) * len(self._arms) > _MOST_COMPARISONS:
            self.clear()
        bits = np.packbits(self._ranks[self._arms.index(arm)] <= self._ranks, axis=1)
        self[arm] = row = dict(zip(self._arms, map(int.from_bytes, bits), strict=True))
        return row


def _values(arms: Sequence[str], mean: Floats, sd: Floats, skew: Floats) -> Floats:
    """[arms, draws], from shifted Gammas with these moments: exact for a Gamma or a Normal."""
    hashes = np.array([xxh64_intdigest(arm.encode()) >> 1 for arm in arms], np.int64)
    normal = _quantiles().take(_shuffled(hashes))
    shape = 4 / np.maximum(skew**2, 4e-8)
    step = np.copysign(np.maximum(sd, 1e-12 * np.abs(mean)), skew) / np.sqrt(shape)
    origin = mean - step * shape
    # A small shape's draws lie so near 0 that the moments' rounding would decide their order.
    origin[(shape < 100) & (np.abs(origin) < 1e-5 * np.abs(mean))] = 0
    # A cubed Normal is poor for a small shape k, but Gamma(k) is Gamma(k + 1) × U^(1/k).
    small = shape < 2
    raised = (shape + small)[:, None]
    root = np.maximum(1 - 1 / (9 * raised) + normal / np.sqrt(9 * raised), 0.01)
    gamma = raised * root * root * root
    uniform = (_shuffled(hashes[small] >> 30) + 0.5) / DRAWS
    gamma[small] *= uniform ** (1 / shape[small, None])
    return np.asarray(
        origin[:, None] + step[:, None] * gamma + 1e-290 * normal
    )  # which breaks ties


def _shuffled(hashes: Ints) -> Ints:
    """For each arm, every level once. Its name fixes the order, so few keys move between runs."""
    levels = np.arange(DRAWS)
    for shift in 0, 11, 22:
        levels = _mixing().take(levels ^ ((hashes >> shift) % DRAWS)[:, None])
    return levels


@cache
def _mixing() -> Ints:
    return np.argsort([xxh64_intdigest(b"", level) for level in range(DRAWS)])


@cache
def _quantiles() -> Floats:
    return np.array([NormalDist().inv_cdf((level + 0.5) / DRAWS) for level in range(DRAWS)])
