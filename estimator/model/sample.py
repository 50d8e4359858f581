"""Rows of `counts`: cutting them into periods, and the bounded part that the model learns from."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from estimator.arrays import Bools, Floats, Ints
from estimator.model.delays import curves_of, immature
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
    more: Mapping[str, Floats] = {}  # as in `Counts`; and `age`, which is -1 but for late outcomes

    def take(self, rows: Ints | Bools | slice) -> "Cells":
        more = {name: column[rows] for name, column in self.more.items()}
        return Cells._make([*(column[rows] for column in self[:-1]), more])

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
    rows = ((counts.period, counts.effective_views, counts.clicks) for counts in sample.periods)
    return Grid(*map(np.array, zip(*rows, strict=True)))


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


def joined(parts: Sequence[Cells]) -> Cells:
    *columns, more = zip(*parts, strict=True)
    measures = {name: np.concatenate([each[name] for each in more]) for name in more[0]}
    return Cells._make([*map(np.concatenate, columns), measures])


def effective_views(cells: Cells, parameters: Parameters) -> Floats:
    if parameters.fatigue_rate or set(parameters.position_factors) != {1}:
        return cells.views * weights_of(parameters, cells.position, cells.repeat)
    return cells.views


def counts_by_period(
    cells: Cells,
    pair: Ints,
    pairs: int,
    parameters: Parameters,
    arms: Sequence[object],
    heard_before: int | None,
) -> Iterator[Counts]:
    """For each period that has cells, in order. `pair` is each cell's, and `arms` their names.

    With `heard_before`, views count for the share of their outcomes that was in by then.
    """
    order = np.argsort(cells.period, kind="stable")
    starts = np.flatnonzero(np.diff(cells.period[order])) + 1
    (curves, curve), weighed = (
        curves_of(parameters.delays, arms),
        effective_views(cells, parameters),
    )
    short = immature(parameters.delays)
    for rows in np.split(order, starts) if len(order) else ():
        period, of_pair = int(cells.period[rows[0]]), pair[rows]
        views, clicks, spread = cells.views[rows], cells.clicks[rows], cells.spread[rows]
        seen, clicked = sums(of_pair, views, pairs), sums(of_pair, clicks, pairs)
        effective = seen if weighed is cells.views else sums(of_pair, weighed[rows], pairs)
        more = {name: sums(of_pair, column[rows], pairs) for name, column in cells.more.items()}
        if "early_clicks" in more:
            more["early_views"] = effective
        if heard_before is not None and (age := heard_before - 1 - period) < short:
            share = curves[curve[cells.arm[rows]], age] if age >= 0 else 0.0
            effective = sums(of_pair, weighed[rows] * share, pairs)
        if len(rows) > np.count_nonzero(seen):  # some pair has several cells
            spread = spread + squares(clicks, views, (clicked / np.maximum(seen, 1))[of_pair])
        yield Counts(period, seen, effective, clicked, sums(of_pair, spread, pairs), more)


def no_counts(period: int, pairs: int) -> Counts:
    return Counts(period, *np.zeros((4, pairs)))


def squares(rewards: Floats, views: Floats, centre: Floats) -> Floats:
    """What the distance of a group's mean from `centre` adds to the squares about it."""
    return views * (rewards / np.where(views > 0, views, 1) - centre) ** 2


def sums(pair: Ints, values: Floats, pairs: int) -> Floats:
    return np.asarray(np.bincount(pair, values, pairs), dtype=np.float64)
