"""Rows of `counts`: cutting them into periods, and the bounded part that the model learns from."""

from collections.abc import Iterator
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from estimator.arrays import Bools, Floats, Ints
from estimator.model.exposure import weights_of
from estimator.model.factors import Layout
from estimator.model.interface import Counts, Sample
from estimator.model.parameters import Parameters
from estimator.model.traits import NO_TRAITS, Traits, dense

SAMPLED_SLOTS = 32
_FEWEST_PERIODS, _USUAL_PERIODS, MOST_PERIODS = 24, 336, 672
_MOST_CELLS = 20_000_000  # of all slots, to be scanned for the sample


class Cells(NamedTuple):
    """Codes of slots and arms follow the order of their names."""

    period: Ints
    slot: Ints
    arm: Ints
    position: Ints
    repeat: Ints
    views: Floats
    clicks: Floats
    spread: Floats

    def take(self, rows: Ints | Bools | slice) -> "Cells":
        return Cells._make(column[rows] for column in self)

    def pairs(self, traits: Traits = NO_TRAITS) -> tuple[Ints, Layout]:
        """Each cell's pair, and those pairs, in codes with no gaps."""
        width = self.arm.max() + 1
        keys, pair = np.unique(self.slot * width + self.arm, return_inverse=True)
        slot, arm = divmod(keys, width)
        traits = traits.take(np.unique(slot), np.unique(arm))
        return pair, Layout(dense(slot), dense(arm), traits=traits)


class Grid(NamedTuple):
    """A sample's effective views and clicks, as [periods, pairs]."""

    period: Ints
    views: Floats
    clicks: Floats


def grid_of(sample: Sample) -> Grid:
    period, _, views, clicks, _ = map(np.array, zip(*sample.periods, strict=True))
    return Grid(period, views, clicks)


def window_length(period: timedelta, cells_per_period: int) -> int:
    """How many periods with data to learn from: a week or more, unless they are huge."""
    wanted = min(max(timedelta(days=7) // period, _USUAL_PERIODS), MOST_PERIODS)
    return max(min(wanted, _MOST_CELLS // max(cells_per_period, 1)), _FEWEST_PERIODS)


def thinned(cells: Cells, most_pairs: int) -> Cells:
    """The busiest slots. Of crowded ones, every nth arm: the most shown would flatter them."""
    pair, layout = cells.pairs()
    slot, sizes = layout.slot.key[pair], layout.slot.members
    busiest = np.argsort(-np.bincount(slot, cells.views), kind="stable")
    # Four slots are enough to show how far slots agree.
    kept = busiest[: max(np.searchsorted(np.cumsum(sizes[busiest]), most_pairs, "right"), 4)]
    stride = -(-sizes[kept].sum() // most_pairs)
    arm = np.unique(cells.arm[rows := np.isin(slot, kept)], return_inverse=True)[1]
    return cells.take(np.flatnonzero(rows)[arm % stride == 0])


def counts_by_period(
    cells: Cells, pair: Ints, pairs: int, parameters: Parameters, closed_before: int
) -> Iterator[Counts]:
    """For each period that has cells, in order. `pair` is each cell's."""
    order = np.argsort(cells.period, kind="stable")
    starts = np.flatnonzero(np.diff(cells.period[order])) + 1
    for rows in np.split(order, starts) if len(order) else ():
        period, of_pair = int(cells.period[rows[0]]), pair[rows]
        views, clicks, spread = cells.views[rows], cells.clicks[rows], cells.spread[rows]
        seen, clicked = _sums(of_pair, views, pairs), _sums(of_pair, clicks, pairs)
        effective = seen
        if parameters.fatigue_rate or set(parameters.position_factors) != {1}:
            weights = weights_of(parameters, cells.position[rows], cells.repeat[rows])
            effective = _sums(of_pair, views * weights, pairs)
        if (age := closed_before - 1 - period) < len(parameters.maturity):
            effective = effective * parameters.maturity[age]
        if len(rows) > np.count_nonzero(seen):  # some pair has several cells
            spread = spread + squares(clicks, views, (clicked / np.maximum(seen, 1))[of_pair])
        yield Counts(period, seen, effective, clicked, _sums(of_pair, spread, pairs))


def no_counts(period: int, pairs: int) -> Counts:
    return Counts(period, *np.zeros((4, pairs)))


def squares(rewards: Floats, views: Floats, centre: Floats) -> Floats:
    """What the distance of a group's mean from `centre` adds to the squares about it."""
    return views * (rewards / np.where(views > 0, views, 1) - centre) ** 2


def _sums(pair: Ints, values: Floats, pairs: int) -> Floats:
    return np.asarray(np.bincount(pair, values, pairs), dtype=np.float64)
