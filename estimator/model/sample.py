"""The bounded part of the counts that the model learns from: the busiest slots, lately."""

from datetime import timedelta
from typing import NamedTuple

import numpy as np

from estimator.arrays import Bools, Floats, Ints

SAMPLED_SLOTS = 32
_MOST_PAIRS = 1000
_FEWEST_PERIODS, _USUAL_PERIODS, MOST_PERIODS = 24, 336, 1344
_MOST_CELLS = 20_000_000  # of all slots, to be scanned for the sample


class Cells(NamedTuple):
    """Rows of `counts`. Codes of slots and arms follow the order of their names."""

    period: Ints
    slot: Ints
    arm: Ints
    position: Ints
    repeat: Ints
    views: Floats
    clicks: Floats
    spread: Floats

    def take(self, rows: Ints | Bools) -> "Cells":
        return Cells._make(column[rows] for column in self)

    def pairs(self) -> tuple[Ints, Ints, Ints]:
        """Each cell's pair; and each pair's slot and arm, in codes with no gaps."""
        width = self.arm.max() + 1
        keys, pair = np.unique(self.slot * width + self.arm, return_inverse=True)
        slot, arm = (np.unique(codes, return_inverse=True)[1] for codes in divmod(keys, width))
        return pair, slot, arm


class Grid(NamedTuple):
    """Counts as [periods, pairs], over the periods that have any."""

    period: Ints
    slot: Ints
    arm: Ints
    views: Floats
    clicks: Floats


def window_length(period: timedelta, cells_per_period: int) -> int:
    """How many periods with data to learn from: two weeks or more, unless they are huge."""
    wanted = min(max(timedelta(days=14) // period, _USUAL_PERIODS), MOST_PERIODS)
    return max(min(wanted, _MOST_CELLS // max(cells_per_period, 1)), _FEWEST_PERIODS)


def thinned(cells: Cells) -> Cells:
    """Where slots are crowded, keeps every nth arm. Keeping the most shown would flatter them."""
    pair, slot, arm = cells.pairs()
    return cells.take((arm % -(-len(slot) // _MOST_PAIRS) == 0)[pair])


def grid_of(cells: Cells, views: Floats, clicks: Floats) -> Grid:
    pair, slot, arm = cells.pairs()
    period, row = np.unique(cells.period, return_inverse=True)
    place, shape = row * len(slot) + pair, (len(period), len(slot))
    totals = (np.bincount(place, values, shape[0] * shape[1]) for values in (views, clicks))
    return Grid(period, slot, arm, *(np.asarray(total, float).reshape(shape) for total in totals))
