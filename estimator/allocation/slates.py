"""Splits shares by position into weighted whole slates, none of which repeats an arm.

This is Birkhoff's decomposition, run on many slots in step: show one slate until some arm has used
up its share of the place that it is in, move that arm, and go on. A *place* is a position, or the
bench, which holds the arms that are not shown. Each slate uses up a share, so a slot has at most
about positions × arms of them.
"""

from dataclasses import dataclass

import numpy as np

from estimator.arrays import Bools, Floats, Ints

SPENT = 1e-13  # a remainder this small is rounding


@dataclass(frozen=True)
class Slates:
    """One row per slot, slate and position, in that order."""

    pair: Ints  # for an empty position, ~ the first pair of its slot
    slate: Ints  # from 1
    position: Ints
    share_from: Floats
    share_to: Floats


def slates_of(pairs: Ints, share: Floats) -> Slates:
    """For `pairs` as [slots, arms] and `share` as [slots, positions, arms]."""
    slots, positions, arms = share.shape
    left = np.concatenate([share, 1 - share.sum(axis=1, keepdims=True)], axis=1)
    left[left < SPENT] = 0
    place = np.tile(np.minimum(np.arange(arms), positions), (slots, 1))
    shown = np.tile(np.arange(positions + 1), (slots, 1))  # its last column stands for the bench
    cell = np.arange(slots)[:, None] * (positions + 1) * arms + np.arange(arms)
    lineups = []
    weights: list[Floats] = []
    going = np.ones(slots, bool)
    while going.any() or not weights:
        cells = cell + place * arms
        remaining = left.take(cells)
        weight = remaining.min(axis=1) * going
        lineups.append(shown[:, :positions].astype(np.int32))
        weights.append(weight)
        remaining -= weight[:, None]
        remaining[remaining < SPENT] = 0
        left.put(cells, remaining)
        going &= _move(left, place, shown, remaining.argmin(axis=1))
    return _rows(pairs, np.stack(lineups, axis=1), np.stack(weights, axis=1))


def _move(left: Floats, place: Ints, shown: Ints, arm: Ints) -> Bools:
    """Moves each slot's `arm` to a place where it has share left; says where that was possible.

    The arm that it displaces moves on in turn, until one fills the place that `arm` left. The
    search runs backwards from that place.
    """
    slots, places, _ = left.shape
    every, bench = np.arange(slots), places - 1
    hole = place[every, arm]
    wanted = left[every, :, arm] > 0
    reached = np.arange(places) == hole[:, None]
    leaver, goes_to = shown.copy(), np.zeros_like(shown)
    unexplored, explored = reached.copy(), np.zeros_like(reached)
    while len(rows := np.flatnonzero(unexplored.any(axis=1) & ~(reached & wanted).any(axis=1))):
        to = unexplored[rows].argmax(axis=1)
        there = left[rows, to]
        benched = (there * (place[rows] == bench)).argmax(axis=1)
        movers = np.column_stack([shown[rows, :bench], benched])
        new = (np.take_along_axis(there, movers, axis=1) > 0) & ~reached[rows]
        new[:, bench] &= place[rows, benched] == bench
        row, origin = np.nonzero(new)
        leaver[rows[row], origin], goes_to[rows[row], origin] = movers[new], to[row]
        reached[rows] |= new
        explored[rows, to] = True
        unexplored = reached & ~explored
    possible: Bools = (reached & wanted).any(axis=1)
    rows = np.flatnonzero(possible)
    arm, to = arm[rows], (reached & wanted)[rows].argmax(axis=1)
    while len(rows):
        place[rows, arm], shown[rows, to] = to, arm
        rows, to = rows[to != hole[rows]], to[to != hole[rows]]
        arm, to = leaver[rows, to], goes_to[rows, to]
    return possible


def _rows(pairs: Ints, lineups: Ints, weights: Floats) -> Slates:
    positions = lineups.shape[2]
    edges = np.cumsum(np.column_stack([np.zeros(len(weights)), weights]), axis=1)
    edges /= edges[:, -1:]
    kept = edges[:, 1:] > edges[:, :-1]
    return Slates(
        pair=pairs[np.nonzero(kept)[0][:, None], lineups[kept]].ravel(),
        slate=kept.cumsum(axis=1)[kept].repeat(positions),
        position=np.tile(np.arange(1, positions + 1), kept.sum()),
        share_from=edges[:, :-1][kept].repeat(positions),
        share_to=edges[:, 1:][kept].repeat(positions),
    )
