"""Picking from one slot's arms, or from its pages."""

from bisect import bisect
from collections.abc import Container, Mapping
from functools import cached_property
from itertools import accumulate, islice
from math import inf, log2
from random import random

from xxhash import xxh64_intdigest

from estimator.serving.fatigue import Lineup

_UNIT = 2.0**-64


def visitor(slot: str, key: object) -> int:
    """A seed that is the same in every process, and unrelated between slots."""
    text = key if isinstance(key, bytes) else str(key).encode(errors="surrogatepass")
    return xxh64_intdigest(text, xxh64_intdigest(slot.encode()))


class Arms:
    """Arms with positive shares, which need not sum to 1."""

    def __init__(self, shares: Mapping[str, float]) -> None:
        self.shares = shares
        self._arms = list(shares)
        self._edges = list(accumulate(shares.values()))

    def __bool__(self) -> bool:
        return bool(self._arms)

    def pick(self, seed: int | None) -> tuple[str, float]:
        """An arm and its probability."""
        total = self._edges[-1]
        if seed is None:
            arm = self._arms[bisect(self._edges, random() * total, 0, len(self._arms) - 1)]
        else:
            arm = self._rendezvous(seed)
        return arm, self.shares[arm] / total

    def among(self, eligible: Container[str]) -> "Arms":
        return Arms({arm: share for arm, share in self.shares.items() if arm in eligible})

    @cached_property
    def _clocks(self) -> list[tuple[str, bytes, float]]:
        return [(arm, arm.encode(), share) for arm, share in self.shares.items()]

    def _rendezvous(self, seed: int) -> str:
        """Each arm runs an exponential clock at the rate of its share, and the first to ring wins.

        A clock depends only on the visitor and its own arm, so other arms' changes leave it alone.
        """
        winner, best = self._arms[0], -inf
        for arm, name, share in self._clocks:
            score = (log2(xxh64_intdigest(name, seed) + 0.5) - 64.0) / share
            if score > best:
                winner, best = arm, score
        return winner


class Pages:
    """Whole slates, with weights that sum to 1."""

    def __init__(self, weights: Mapping[Lineup, float]) -> None:
        self.weights = weights
        self._lineups = list(weights)
        self._edges = list(accumulate(weights.values()))
        self._marginals: list[dict[str, float]] = [{} for _ in self._lineups[0]]
        for lineup, weight in weights.items():
            for marginal, arm in zip(self._marginals, lineup, strict=True):
                marginal[arm] = marginal.get(arm, 0) + weight

    @cached_property
    def arms(self) -> list[str]:
        """Those that are ever shown, the most shown first."""
        shown = {arm for marginal in self._marginals for arm in marginal}
        return sorted(shown, key=lambda arm: (-sum(m.get(arm, 0) for m in self._marginals), arm))

    def pick(self, seed: int | None) -> tuple[Lineup, tuple[float, ...], float]:
        """A slate, each arm's probability at its position, and the whole slate's probability."""
        total = self._edges[-1]
        point = random() if seed is None else seed * _UNIT
        lineup = self._lineups[bisect(self._edges, point * total, 0, len(self._edges) - 1)]
        chances = tuple([m[arm] / total for m, arm in zip(self._marginals, lineup, strict=True)])
        return lineup, chances, self.weights[lineup] / total

    def among(self, eligible: Container[str]) -> "Pages | None":
        """Each slate loses its other arms, closes up, and is refilled with the most shown."""
        spare = [arm for arm in self.arms if arm in eligible]
        if not spare:
            return None
        if len(spare) == len(self.arms):
            return self
        weights: dict[Lineup, float] = {}
        for lineup, weight in self.weights.items():
            kept = [arm for arm in lineup if arm in eligible]
            page = (*kept, *islice((a for a in spare if a not in kept), len(lineup) - len(kept)))
            weights[page] = weights.get(page, 0) + weight
        return Pages(weights)
