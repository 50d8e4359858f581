"""Picking from one slot's arms, or from its pages. None stands for traffic left unfilled."""

from bisect import bisect
from collections.abc import Mapping
from functools import cached_property
from itertools import accumulate
from math import inf, log2
from random import random

from xxhash import xxh64_intdigest

Lineup = tuple[str | None, ...]
Page = tuple[Lineup, tuple[float, ...], float]  # with each arm's probability, and the whole's

UNIT = 2.0**-64  # turns a hash into a point in [0, 1]
SLACK = 1e-9  # what rounding may add to a share


def key_bytes(key: object) -> bytes:
    return key if isinstance(key, bytes) else str(key).encode("utf-8", "surrogatepass")


def visitor(slot: str, key: object) -> int:
    """A seed that is the same in every process, and unrelated between slots."""
    return xxh64_intdigest(key_bytes(key), xxh64_intdigest(slot.encode("utf-8", "surrogatepass")))


class Arms:
    """Shares that sum to 1."""

    def __init__(self, shares: Mapping[str | None, float]) -> None:
        self.shares = {arm: share for arm, share in shares.items() if share > 0} or {None: 1.0}
        self._arms = list(self.shares)
        self._edges = list(accumulate(self.shares.values()))[:-1]

    def pick(self, seed: int | None) -> str | None:
        """For a seed, each arm runs an exponential clock at the rate of its share; the first wins.

        A clock depends only on the visitor and its own arm, so other arms' changes leave it alone.
        """
        if seed is None:
            return self._arms[bisect(self._edges, random())]
        winner, best, bar = self._arms[0], -inf, -inf
        for arm, name, share in self._clocks:
            # As log u ≤ u − 1, most arms are out before their logarithm is taken.
            if (ticks := xxh64_intdigest(name, seed)) - 2.0**64 >= bar * share:
                score = (log2(ticks + 0.5) - 64.0) / share
                if score > best:
                    winner, best, bar = arm, score, score * (0.7 * 2.0**64)  # 0.7 is above ln 2
        return winner

    @cached_property
    def _clocks(self) -> list[tuple[str | None, bytes, float]]:
        clocks = ((arm, (arm or "").encode(), share) for arm, share in self.shares.items())
        return sorted(clocks, key=lambda clock: -clock[2])


class Pages:
    """Whole slates of one length, with weights that sum to 1."""

    def __init__(self, weights: Mapping[Lineup, float]) -> None:
        self.weights = weights
        self._edges = list(accumulate(weights.values()))[:-1]
        marginals: list[dict[str | None, float]] = [{} for _ in next(iter(weights))]
        for lineup, weight in weights.items():
            for marginal, arm in zip(marginals, lineup, strict=True):
                marginal[arm] = marginal.get(arm, 0) + weight
        self._pages = [
            (
                lineup,
                tuple([min(m[a], 1.0) for m, a in zip(marginals, lineup, strict=True)]),
                min(weight, 1.0),
            )
            for lineup, weight in weights.items()
        ]

    def pick(self, seed: int | None) -> Page:
        return self._pages[bisect(self._edges, random() if seed is None else seed * UNIT)]
