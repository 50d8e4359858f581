"""Finds the prices at which campaigns that compete for the same traffic each use their target.

An entry's share of its group goes as exp((value − price × cost) / temperature), within its limits.
That is a linear programme with entropy added, so the prices minimise a smooth convex function, and
Newton's method finds them.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from estimator.allocation.blocks import slot_bounds
from estimator.arrays import Bools, Floats, Ints

_MOST_STEPS = 60
_FIRST_REACH = 3.0  # how far a step may go where no share responds, in temperatures
_IDLE = 1e-5  # a share below this responds too little to count in the slope


@dataclass(frozen=True)
class Market:
    """One entry per group and arm, in order of group."""

    group: Ints
    campaign: Ints  # the number of campaigns stands for none
    value: Floats
    cost: Floats
    low: Floats
    high: Floats
    reserve: Floats  # per group: the value of leaving it unfilled
    temperature: Floats  # per group
    traffic: Floats  # per group

    @cached_property
    def _starts(self) -> Ints:
        return slot_bounds(self.group)[0]

    @cached_property
    def _limited(self) -> bool:
        return bool(self.low.any() or (self.high < 1).any())

    @cached_property
    def _scaled(self) -> tuple[Floats, Floats, Floats]:
        heat = self.temperature[self.group]
        return self.value / heat, self.cost / heat, self.cost * self.traffic[self.group]

    def _sum(self, values: Floats) -> Floats:
        return np.asarray(np.add.reduceat(values, self._starts))

    def shares(self, price: Floats) -> tuple[Floats, Floats, Floats]:
        """Each entry's share, the same but 0 where it rests on a limit, and what is unfilled."""
        value, slope, _ = self._scaled
        score = value - np.append(price, 0)[self.campaign] * slope
        held, free = np.zeros(len(score)), np.ones(len(score), dtype=bool)
        while True:
            top = np.maximum(np.maximum.reduceat(score, self._starts), self._floor)
            share = np.exp(np.maximum(score - top[self.group], -200))
            blank, left = np.exp(np.maximum(self._floor - top, -200)), np.ones(1)
            if self._limited:
                share, left = share * free, np.maximum(1 - self._sum(held), 0)
            scale = left / (self._sum(share) + blank)
            share *= scale[self.group]
            if not self._limited:
                return share, share, blank * scale
            if not (stuck := self._stuck(share, free)).any():
                return share + held, share, blank * scale
            held[stuck] = np.clip(share[stuck], self.low[stuck], self.high[stuck])
            free[stuck], score[stuck] = False, -np.inf

    @cached_property
    def _floor(self) -> Floats:
        return self.reserve / self.temperature

    def _stuck(self, share: Floats, free: Bools) -> Bools:
        """The side on which a group breaks its limits more will still break them once mended."""
        excess = (share - np.clip(share, self.low, self.high)) * free
        side = self._sum(excess)[self.group]
        return np.asarray((excess != 0) & (excess * side >= 0))

    def used(self, share: Floats, campaigns: int) -> Floats:
        return np.bincount(self.campaign, share * self._scaled[2], campaigns + 1)[:-1].astype(float)

    def sample(self, groups: int) -> tuple["Market", Ints]:
        """About so many groups for each campaign, standing for the rest; and their entries."""
        traffic = self.traffic[self.group]
        part = traffic / np.maximum(np.bincount(self.campaign, traffic), 1e-300)[self.campaign]
        chance = np.minimum(groups * np.maximum.reduceat(part, self._starts), 1)
        # Steps of the golden ratio spread the choice evenly, whatever the order of the groups.
        chosen = np.arange(len(chance)) * 0.6180339887 % 1 < chance
        chosen[0], chance[0] = True, 1
        at = np.flatnonzero(chosen[self.group])
        value, cost, low, high = (x[at] for x in (self.value, self.cost, self.low, self.high))
        reserve, heat = self.reserve[chosen], self.temperature[chosen]
        group, weight = chosen.cumsum()[self.group[at]] - 1, self.traffic[chosen] / chance[chosen]
        return Market(group, self.campaign[at], value, cost, low, high, reserve, heat, weight), at

    def unit(self, campaigns: int) -> Floats:
        """The price that costs each campaign's typical entry one temperature."""
        every = np.ones(len(self.group))
        slopes = self.used(self._scaled[1], campaigns)
        return np.divide(self.used(every, campaigns), slopes, where=slopes > 0, out=0 * slopes + 1)

    def solve(
        self, target: Floats, price: Floats, least: Floats, most: Floats, tolerance: float
    ) -> Floats:
        """Starts from `price`. A campaign whose price ends at a bound misses its target."""
        count, unit, reach = len(target), self.unit(len(target)), _FIRST_REACH
        price = np.clip(price, least, most)
        state = self.shares(price)
        excess = self.used(state[0], count) - target
        for _ in range(_MOST_STEPS):
            moving = np.where(excess > 0, price < most, price > least)
            if not (moving & (np.abs(excess) > tolerance * target)).any():
                break
            damping = (np.abs(excess) + 1e-6 * target + 1e-300) / (reach * unit)
            step = self._newton(state, excess, damping, moving | (least < price) & (price < most))
            trial = np.clip(price + step, least, most)
            after = self.shares(trial)
            then = self.used(after[0], count) - target
            # The slopes before and after tell whether the step went far past the lowest point.
            gain, change = excess @ (trial - price), then @ (trial - price)
            if change < -0.8 * gain:
                reach = min(reach, np.abs((trial - price) / unit).max()) / 3
                continue
            price, state, excess, reach = trial, after, then, reach * (3 if change > 0 else 1)
        return price

    def _newton(
        self, state: tuple[Floats, Floats, Floats], excess: Floats, damping: Floats, moving: Bools
    ) -> Floats:
        """By conjugate gradients, over the few entries whose shares respond."""
        _, free, blank = state
        count, whole = len(excess), self._sum(free) + blank
        at = np.flatnonzero((free > _IDLE * 1e-3) & np.append(moving, False)[self.campaign])
        campaign, slope, weight = self.campaign[at], self._scaled[1][at], self._scaled[2][at]
        part, weight = free[at] / whole[self.group[at]], weight * free[at]
        own = np.bincount(campaign, weight * slope * (1 - part), count) + damping
        keep = weight * slope > _IDLE * own[campaign] / np.bincount(campaign)[campaign]
        slope, weight, part = slope[keep], weight[keep], part[keep]
        campaign, group = campaign[keep], self.group[at[keep]]

        def times(direction: Floats) -> Floats:
            fall = slope * direction[campaign]
            mean = np.bincount(group, part * fall, len(whole))[group]
            return np.bincount(campaign, weight * (fall - mean), count) + damping * direction

        step, residual = np.zeros(count), excess * moving
        direction = residual / own
        size = first = residual @ direction
        for _ in range(min(count + 2, 30)):
            image = times(direction)
            length = size / max(float(direction @ image), 1e-300)
            step, residual = step + length * direction, residual - length * image
            size, before = residual @ (residual / own), size
            if size <= 1e-4 * first:
                break
            direction = residual / own + size / before * direction
        return step
