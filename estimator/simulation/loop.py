"""The closed loop: a policy sets shares, the world answers with clicks, the policy learns."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numpy.random import Generator

from estimator.arrays import Bools, Floats, Ints
from estimator.simulation.worlds import World

_REVENUE_SD = 0.8  # of the log of one click's revenue


@dataclass(frozen=True)
class Batch:
    """One period's counts: a row for each pair, position and repeat that had a view."""

    pair: Ints
    views: Floats
    clicks: Floats
    position: Ints | None = None
    repeat: Ints | None = None
    revenue: Floats | None = None
    spread: Floats | None = None  # the centred sum of squares of revenue per view
    late: Floats | None = None  # [ages, pairs]: clicks now logged for 1, 2, ... periods before


class Policy(Protocol):
    def shares(self, live: Bools) -> Floats:
        """The coming period's shares, [pairs, positions], with 0 for a pair that is not live."""

    def observe(self, batch: Batch) -> None:
        """Learn from the period just served."""


@dataclass(frozen=True)
class Outcome:
    """Expected reward, [periods, slots]: of the shares served, and of the best that could be."""

    earned: Floats
    best: Floats
    flips: float  # the part of slot-periods in which over half the traffic moved, and moved back

    @property
    def regret(self) -> float:
        return float((self.best - self.earned).sum())


class EvenSplit:
    """The same share for each of a slot's live arms."""

    def __init__(self, world: World) -> None:
        self._slot = world.slot
        self._positions = len(world.position_factors)

    def shares(self, live: Bools) -> Floats:
        arms = np.maximum(np.bincount(self._slot, live), 1)[self._slot]
        return np.repeat((live / arms)[:, None], self._positions, axis=1)

    def observe(self, batch: Batch) -> None:
        """There is nothing to learn."""


def play(world: World, policy: Policy, rng: Generator) -> Outcome:
    """Run a policy through every period of a world."""
    worth = world.ctr * world.live * (1.0 if world.click_value is None else world.click_value)
    earned = np.zeros_like(world.traffic)
    served, log = np.zeros_like(world.ctr), _Log(world, rng)
    for period, live in enumerate(world.live):
        shares = policy.shares(live)
        served[period] = shares[:, 0]
        earned[period] = np.bincount(world.slot, worth[period] * (shares @ world.position_factors))
        policy.observe(log.of(period, _serve(world, period, shares, rng)))
    best = _best_per_request(world, worth)
    return Outcome(earned * world.traffic, best * world.traffic, flips(world.slot, served))


def flips(slot: Ints, shares: Floats) -> float:
    """Given shares as [periods, pairs]."""
    starts = np.flatnonzero(np.diff(slot, prepend=-1))

    def moved(lag: int) -> Bools:
        return np.add.reduceat(np.abs(shares[lag:] - shares[:-lag]), starts, axis=1) > 1

    there_and_back = moved(1)[:-1] & moved(1)[1:] & ~moved(2)
    return float(there_and_back.sum() / (len(shares) * len(starts)))


class _Log:
    """What the logs make of the truth: some clicks come late, and bots join in."""

    def __init__(self, world: World, rng: Generator) -> None:
        self._world, self._rng = world, rng
        self._due = np.zeros(
            (len(world.ctr) + len(world.delays), len(world.delays), len(world.slot))
        )

    def of(self, period: int, batch: Batch) -> Batch:
        world = self._world
        if (ages := len(world.delays)) > 1:
            parts = self._rng.multinomial(batch.clicks.astype(int), world.delays)
            self._due[period + np.arange(ages), np.arange(ages), batch.pair[:, None]] = parts
            batch = replace(batch, clicks=parts[:, 0].astype(float), late=self._due[period, 1:])
        if world.bots is not None:
            views, clicks = logged = world.bots[period].copy()
            logged[:, batch.pair] += batch.views, batch.clicks
            pair = np.flatnonzero(views)
            batch = replace(batch, pair=pair, views=views[pair], clicks=clicks[pair])
        return batch


def _best_per_request(world: World, worth: Floats) -> Floats:
    """The reward of showing each slot's best arms in order, [periods, slots]."""
    best = np.zeros_like(world.traffic)
    factors = world.position_factors
    for slot in range(best.shape[1]):
        top = np.sort(worth[:, world.slot == slot])[:, ::-1][:, : len(factors)]
        best[:, slot] = top @ factors[: top.shape[1]]
    return best


def _serve(world: World, period: int, shares: Floats, rng: Generator) -> Batch:
    shown = rng.poisson(world.traffic[period, world.slot, None] * shares)
    pair, column = np.nonzero(shown)
    views = shown[pair, column]
    clicks = rng.binomial(views, world.ctr[period, pair] * world.position_factors[column])
    revenue = spread = None
    if world.click_value is not None:
        row = np.repeat(np.arange(len(pair)), clicks)
        luck = rng.lognormal(-(_REVENUE_SD**2) / 2, _REVENUE_SD, len(row))
        amounts = world.click_value[pair[row]] * luck
        revenue = np.bincount(row, amounts, len(pair)).astype(float)
        spread = np.bincount(row, amounts**2, len(pair)) - revenue**2 / views
    return Batch(
        pair=pair,
        views=views.astype(float),
        clicks=clicks.astype(float),
        position=column + 1 if len(world.position_factors) > 1 else None,
        revenue=revenue,
        spread=spread,
    )
