"""The rows that a publication holds, gathered from blocks of slots."""

from dataclasses import fields
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from estimator.allocation.blocks import blocks_of, in_threads, slot_bounds
from estimator.allocation.draws import Draws
from estimator.allocation.limits import SLACK
from estimator.allocation.slates import Slates, slates_of
from estimator.arrays import Floats, Ints


class Allocation:
    """One row per slot, position and live arm, in that order.

    A slot with fewer arms than positions fills only its first positions. Where a position's last
    `share_to` is below 1, the rest is unfilled.
    """

    draws: Draws  # those behind `thompson`, as `allocate_live` leaves them

    def __init__(self, slot: Ints, positions: int) -> None:
        self._slot, self._positions = slot, positions
        starts, sizes = slot_bounds(slot)
        counts = sizes * np.minimum(sizes, positions)
        self._shift = (np.cumsum(counts) - counts - starts).repeat(sizes)
        rows = counts.sum()
        self.pair: Ints = np.empty(rows, np.int64)  # an index into the input
        self.position: Ints = np.empty(rows, np.int64)  # from 1
        self.share: Floats = np.empty(rows)
        self.share_from: Floats = np.empty(rows)
        self.share_to: Floats = np.empty(rows)
        self.thompson: Floats = np.empty(rows)  # the share before `explore` and limits
        self.bound: NDArray[np.int8] = np.zeros(rows, np.int8)  # an index into BOUNDS
        self.most: Floats = np.ones(rows)  # what the share may grow to when other arms are out
        self.conflicts: list[tuple[int, str]] = []  # slot code and sentence

    def write(
        self,
        pairs: Ints,
        thompson: Floats,
        share: Floats,
        bound: NDArray[np.int8],
        most: Floats | float | None = None,
    ) -> None:
        """Stores one block, whose arrays are [slots, positions, arms]."""
        rows = self._rows(pairs)
        edges = np.cumsum(share, axis=2)
        short = edges[..., -1:] < 1 - SLACK
        edges /= np.where(short, 1, edges[..., -1:])  # the last is then exactly 1, and none above
        if most is not None:
            self.most[rows] = np.where(short, share, most)
        self.pair[rows] = pairs[:, None]
        self.position[rows] = np.arange(1, share.shape[1] + 1)[:, None]
        self.share[rows], self.thompson[rows], self.bound[rows] = share, thompson, bound
        self.share_from[rows[..., 0]] = 0
        self.share_from[rows[..., 1:]] = edges[..., :-1]
        self.share_to[rows] = edges

    @cached_property
    def unfilled(self) -> Ints:
        """The last row of each slot and position whose shares stop short of 1."""
        last = np.diff(self._slot[self.pair], append=-1) | np.diff(self.position, append=0) != 0
        return np.flatnonzero(last & (self.share_to < 1))

    @cached_property
    def slates(self) -> Slates | None:
        """Whole pages with exactly these shares, worked out on first use."""
        if self._positions == 1:
            return None
        blocks = blocks_of(self._slot, scale=4) or [np.empty((0, 1), np.int64)]
        parts = [part for block in in_threads(self._slates_of, blocks) for part in block]
        pair = np.concatenate([part.pair for part in parts])
        order = np.argsort(self._slot[np.maximum(pair, ~pair)], kind="stable")
        names = (field.name for field in fields(Slates))
        return Slates(*(np.concatenate([getattr(p, name) for p in parts])[order] for name in names))

    def _slates_of(self, pairs: Ints) -> list[Slates]:
        rows = self._rows(pairs)
        share, unfilled = self.share[rows], 1 - self.share_to[rows[..., -1]]
        if not (short := unfilled.any(axis=1)).any():
            return [slates_of(pairs, share)]
        positions = share.shape[1]
        blanks = np.hstack([pairs, np.tile(~pairs[:, :1], positions)])
        wider = np.concatenate([share, unfilled[..., None] * np.eye(positions)], axis=2)
        return [slates_of(pairs[~short], share[~short]), slates_of(blanks[short], wider[short])]

    def _rows(self, pairs: Ints) -> Ints:
        arms = pairs.shape[1]
        offsets = arms * np.arange(min(arms, self._positions))
        return np.asarray((pairs + self._shift[pairs[:, :1]])[:, None] + offsets[:, None])
