"""Thompson sampling among some of a slot's arms, for a whole page.

The arms that their limits hold are placed first, in a frame. One draw's best free arms then fill
the frame's gaps, from the top.
"""

from collections.abc import Sequence
from functools import reduce
from math import perm
from operator import and_, itemgetter
from random import Random, getrandbits

import numpy as np
from xxhash import xxh64_intdigest

from estimator.arrays import Floats
from estimator.serving.draws import DRAWS, EVERY_DRAW
from estimator.serving.frames import Frames, Held
from estimator.serving.picking import SLACK, UNIT, Page, Pages
from estimator.serving.terms import Names, Terms


class SlateChoices:
    def __init__(self, terms: Terms) -> None:
        self._terms, self._draws, self._positions = terms, terms.draws, len(terms.shares)
        self._limited = frozenset(arm for limits in terms.limits for arm in limits)
        self._pinned = frozenset(
            arm for arm in self._limited if all(arm in at and at[arm].is_pin for at in terms.limits)
        )
        self._frames = terms.memo(Frames)
        self._framed = terms.memo(self._within_limits)
        self._listed = terms.memo(self._list)
        self._pinnings = terms.memo(self._pinning)
        self._enough = max(self._positions, 2)  # free arms, to fill any frame

    def pick(self, arms: Names, seed: int | None) -> Page:
        seed = getrandbits(64) if seed is None else seed
        if (count := len(arms)) > 1 and self._limited.isdisjoint(arms):
            return self._ranked(arms, count if count < self._positions else self._positions, seed)
        limited = arms & self._limited
        if limited <= self._pinned and len(arms) - len(limited) >= self._enough:
            free, frames = arms - limited, self._pinnings[limited]
        else:
            free, frames = self._framed[arms]
        frame, chances, weight = frames.pages.pick(seed)
        if not free or None not in frame:
            return frame, chances, weight
        gaps = [frames.gaps[at][: at + 1] for at, arm in enumerate(frame) if arm is None]
        page, theirs, chance = self._ranked(free, len(gaps), xxh64_intdigest(b"\0", seed), gaps)
        if len(page) < len(frame):
            fillers = zip(page, theirs, strict=True)
            places = zip(frame, chances, strict=True)
            page, theirs = zip(*(next(fillers) if p[0] is None else p for p in places), strict=True)
        return page, theirs, weight * chance

    def pages(self, arms: Names) -> Pages:
        """Few enough pages to list, with the shares at each position that `pick` aims at."""
        return self._listed[arms]

    def _list(self, arms: Names) -> Pages:
        return Frames(self._held(sorted(arms), self._solved(sorted(arms))[0], arms)).pages

    def _ranked(
        self, arms: Names, count: int, seed: int, gaps: Sequence[Sequence[float]] = ()
    ) -> Page:
        """One draw's best arms. `gaps` has, for each, how often its position takes each place."""
        explore, beats, of_arms = self._terms.explore, self._draws.beats, itemgetter(*arms)
        if seed * UNIT < explore:
            page = Random(seed).sample(sorted(arms), count)
        else:
            page = self._draws.best(seed % DRAWS, arms, count)
        even, each = explore / len(arms), (1 - explore) / DRAWS
        chances, whole = [], EVERY_DRAW
        for place, arm in enumerate(page):
            if gaps:
                levels, chance = _at_most(of_arms(beats[arm]), len(gaps[place]) - 1), 0.0
                for at, weight in enumerate(gaps[place]):
                    if weight:
                        there = levels[at] ^ levels[at - 1] if at else levels[0]
                        chance += weight * (even + each * there.bit_count())
                chances.append(chance if chance < 1 else 1.0)
                whole &= levels[place]
            elif place:
                levels = _at_most(of_arms(beats[arm]), place)
                chances.append(even + each * (levels[-1] ^ levels[-2]).bit_count())
                whole &= levels[-1]
            else:
                whole = reduce(and_, of_arms(beats[arm]))
                chances.append(even + each * whole.bit_count())
        chance = explore * (1 / perm(len(arms), count)) + each * whole.bit_count()
        return tuple(page), tuple(chances), chance

    def _pinning(self, pinned: Names) -> Frames:
        shares = self._terms.shares
        return Frames(tuple((arm, tuple([at[arm] for at in shares])) for arm in sorted(pinned)))

    def _within_limits(self, arms: Names) -> tuple[Names, Frames]:
        """The free arms, and frames for the fewest others that leave every limit met."""
        names = sorted(arms)
        share, low, high = self._solved(names)
        held = ((low > 0) & (share < low + SLACK) | (high < 1) & (share > high - SLACK)).any(axis=0)
        while True:
            held |= (~held).sum() < self._enough
            chosen = frozenset(np.array(names, object)[held])
            frames = self._frames[self._held(names, share, chosen)]
            if held.all():
                return frozenset(), frames
            free = np.flatnonzero(~held)
            got = np.array(frames.gaps) @ self._wanted([names[i] for i in free], len(share))
            passed = ((got < low[:, free] - SLACK) | (got > high[:, free] + SLACK)).any(axis=0)
            if not passed.any():
                return arms - chosen, frames
            held[free[passed]] = True

    @staticmethod
    def _held(names: Sequence[str], share: Floats, arms: Names) -> Held:
        rows = zip(names, map(tuple, share.T.tolist()), strict=True)
        # With no arm to place, a row of nothing still tells the frames their length.
        return tuple(row for row in rows if row[0] in arms) or (("", (0.0,) * len(share)),)

    def _wanted(self, names: Sequence[str], positions: int) -> Floats:
        drawn = self._draws.shares([self._draws.index[arm] for arm in names], positions)
        return (1 - self._terms.explore) * drawn + self._terms.explore / len(names)

    def _solved(self, names: Sequence[str]) -> tuple[Floats, Floats, Floats]:
        """Shares, floors and caps as [positions, names], each position filled before the next."""
        share = self._wanted(names, min(self._positions, len(names)))
        numbers = np.array([self._draws.index[arm] for arm in names])
        (low, restrained), (_, high) = (self._ranges(names, len(share), x) for x in (True, False))
        room = 1 - low.sum(axis=0)  # an arm has one place on a page, and its floors come first
        for at, row in enumerate(share):
            room = np.maximum(room, 0) + low[at]
            if np.minimum(restrained[at], room).sum() > 1 - SLACK:
                high[at] = restrained[at]
            most = np.minimum(high[at], room)
            row[:] = np.clip(row, low[at], most)
            if (excess := row.sum() - 1) > SLACK:
                row -= (row - low[at]) * excess / (row - low[at]).sum()
            # What an arm may not take goes to the best of those that have room, draw by draw.
            while (missing := 1 - row.sum()) > 1e-12 and (takers := row < most).any():
                row[takers] += missing * self._draws.shares(numbers[takers], 1)[0]
                np.minimum(row, most, out=row)
            room -= row
        return share, low, high

    def _ranges(self, names: Sequence[str], positions: int, restrain: bool) -> Floats:
        ranges = (self._terms.ranges(at, set(names), restrain=restrain) for at in range(positions))
        ends = [[at.get(arm, (0, 1)) for arm in names] for at in ranges]
        return np.array(ends, float).transpose(2, 0, 1)


def _at_most(rivals: Sequence[int], last: int) -> Sequence[int]:
    """The draws in which at most 0, 1, ... `last` rivals are above an arm.

    The top three places are written out, which halves their time.
    """
    if last == 0:
        return (reduce(and_, rivals),)
    none, one, two = rivals[0] & rivals[1], rivals[0] | rivals[1], EVERY_DRAW
    if last == 1:
        for below in rivals[2:]:
            one, none = one & below | none, none & below
        return none, one
    if last == 2:
        for below in rivals[2:]:
            two, one, none = two & below | one, one & below | none, none & below
        return none, one, two
    levels = [none, one] + [EVERY_DRAW] * (last - 1)
    for below in rivals[2:]:
        for level in range(last, 0, -1):
            levels[level] = levels[level] & below | levels[level - 1]
        levels[0] &= below
    return levels
