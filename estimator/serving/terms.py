"""What a slot's published rows say of how to share its traffic among only some of its arms."""

from collections.abc import Callable, Collection, Hashable, Sequence
from inspect import ismethod
from math import fsum, log
from typing import Any, NamedTuple, TypeVar
from weakref import WeakMethod

import numpy as np

from estimator.serving.draws import Draws
from estimator.serving.picking import SLACK

Names = frozenset[str]
Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")

_REMEMBERED_ARMS = 2_000  # in all the entries of one memo
_MEMO_BYTES = 500_000  # roughly, when a slot's memos are full
_GUMBEL = 1.28, 1.14  # its deviation and skewness


class Row(NamedTuple):
    """Of `allocation`. In a publication by an older version, the last columns are None."""

    position: int
    arm: str
    share: float
    thompson_share: float
    bound_by: str | None
    min_share: float | None
    max_share: float | None
    explore: float | None
    draw_mean: float | None
    draw_sd: float | None
    draw_skew: float | None


class Limit(NamedTuple):
    low: float
    high: float
    restrained: bool  # by `max_step` or the model, so that its share may grow only in proportion

    @property
    def is_pin(self) -> bool:
        return self.high - self.low < SLACK


class Terms:
    """Lists have an entry for each position."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.top = top = [row for row in rows if row.position == 1]
        self.explore = top[0].explore or 0.0
        self.shares: list[dict[str, float]] = [{} for _ in range(rows[-1].position)]
        self.limits: list[dict[str, Limit]] = [{} for _ in self.shares]
        for row in rows:
            self.shares[row.position - 1][row.arm] = row.share
        full = [fsum(shares.values()) > 1 - SLACK for shares in self.shares]
        for row in rows:
            if (limit := _limit(row, full[row.position - 1])) != (0, 1, False):
                self.limits[row.position - 1][row.arm] = limit
        self.draws = Draws([row.arm for row in top], *np.array(_moments(rows)).T)
        self.bytes = self.draws.bytes + any(self.limits) * _MEMO_BYTES

    def ranges(
        self, position: int, arms: Collection[str], *, restrain: bool = True
    ) -> dict[str, tuple[float, float]]:
        """The least and the most for each of `arms` that has a limit, when only they may serve."""
        shares, found, total = self.shares[position], {}, None
        for arm, (low, high, restrained) in self.limits[position].items():
            if arm in arms:
                if restrained and restrain:
                    total = total or fsum([shares.get(other, 0) for other in arms])
                    high = max(min(high, shares[arm] / total), low) if total else high
                found[arm] = low, high
        return found

    def memo(self, make: Callable[[Key], Value]) -> "Memo[Key, Value]":
        return Memo(make, max(_REMEMBERED_ARMS // len(self.top), 8))


class Memo(dict[Key, Value]):
    """Unlike `lru_cache`, it is cheap to make, and a slot has several."""

    def __init__(self, make: Callable[[Key], Value], size: int) -> None:
        # A cycle through its owner would keep a replaced publication's draws in memory.
        self._make: Callable[[], Any] = WeakMethod(make) if ismethod(make) else lambda: make
        self._size = size

    def __missing__(self, key: Key) -> Value:
        if len(self) >= self._size:
            self.clear()
        value: Value = self._make()(key)
        self[key] = value
        return value


def _limit(row: Row, full: bool) -> Limit:
    """It always admits the published share, so the limits of any of the arms can hold together."""
    low, high = min(row.min_share or 0, row.share), 1 if row.max_share is None else row.max_share
    if not full:  # any arm that could have taken more would have
        return Limit(row.share if row.position == 1 else low, row.share, False)
    high = row.share if row.bound_by == "max_share" and row.draw_mean is None else high
    yielding = row.bound_by not in (None, "min_share", "max_share", "explore")
    if yielding and row.share >= row.thompson_share:
        low = row.share
    return Limit(low, max(high, row.share), yielding and row.share < row.thompson_share)


def _moments(rows: Sequence[Row]) -> list[tuple[float | None, ...]]:
    top = [row for row in rows if row.position == 1]
    if all(row.draw_mean is not None for row in top):
        return [(row.draw_mean, row.draw_sd or 0.0, row.draw_skew or 0.0) for row in top]
    # Only the shares are known. Gumbel noise on their logarithms wins in proportion to them.
    weights = dict.fromkeys((row.arm for row in top), 1e-300)
    for row in rows:
        weights[row.arm] += row.share * 0.01 ** (row.position - 1)
    return [(log(weight), *_GUMBEL) for weight in weights.values()]
