"""The holdout: which keys are in it, and the even split that they get."""

from collections.abc import Collection
from hashlib import md5
from math import fsum, perm
from random import getrandbits, random

from xxhash import xxh64_intdigest

from estimator.serving.drawing import Drawing, KeptDraws
from estimator.serving.picking import SLACK, Arms, Page, key_bytes
from estimator.serving.rows import Rows
from estimator.serving.terms import Names, Row


def is_held_out(key: object, share: float) -> bool:
    """By MD5, which every database has. A larger share keeps all the keys of a smaller one."""
    if key is None:
        return random() < share
    digest = md5(b"holdout:" + key_bytes(key), usedforsecurity=False).digest()
    return int.from_bytes(digest[:4]) < int(share * 2**32)


class EvenSplit(Drawing):
    """What a slot gives to the holdout. Only limits call for draws."""

    def __init__(self, slot: str, published: Rows, kept: KeptDraws) -> None:
        columns = ("position", "arm", "holdout_share", "min_share", "max_share")
        rows = [_even_row(*row) for row in published.of(slot, *columns) if row[1]]
        self._rows, self._kept, self._positions = rows, kept, rows[-1].position
        top: dict[str | None, float] = {row.arm: row.share for row in rows if row.position == 1}
        self._names = frozenset(row.arm for row in rows)
        self._limited = {row.arm for row in rows if row.min_share or row.max_share is not None}
        unfilled = 1 - fsum(top.values())
        self._arms = Arms({None: unfilled if unfilled > SLACK else 0, **top})

    def pick(self, allowed: Names | None, seed: int | None) -> tuple[str | None, float]:
        if allowed is None:
            return (arm := self._arms.pick(seed)), self._arms.shares[arm]
        if self._limited.isdisjoint(allowed):
            (arm,), _, probability = _even_page(allowed, 1, seed)
            return arm, probability
        return self.top_choices.pick(allowed, seed)

    def page(self, allowed: Names | None, seed: int | None) -> Page:
        if self._limited.isdisjoint(arms := allowed or self._names):
            return _even_page(arms, self._positions, seed)
        return self.slate_choices.pick(arms, seed)

    def _published(self) -> list[Row]:
        return self._rows


def _even_page(arms: Collection[str], positions: int, seed: int | None) -> Page:
    """Where no arm has a limit. The top arm is the one that `Arms` picks from equal shares."""
    visitor = getrandbits(64) if seed is None else seed
    order = sorted(arms, key=lambda arm: xxh64_intdigest(arm.encode(), visitor), reverse=True)
    page = tuple(order[:positions])
    return page, (1 / len(arms),) * len(page), 1 / perm(len(arms), len(page))


def _even_row(position: int, arm: str, share: float, low: float | None, high: float | None) -> Row:
    """As a run would have published it had all arms been alike, and all traffic spread evenly."""
    bound_by = "min_share" if low and share < low + SLACK else None
    if high is not None and share > high - SLACK:
        bound_by = "max_share"
    return Row(position, arm, share, share, bound_by, low, high, 1.0, 0.0, 1.0, 0.0)
