"""Worlds whose reward is a purchase, which comes late and may have a value and a click."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.random import Generator

from estimator.arrays import Bools, Floats, Ints
from estimator.model.learning import Goal
from estimator.settings.model import ModelSettings
from estimator.simulation.bandit import Bandit
from estimator.simulation.loop import Batch
from estimator.simulation.worlds import World

WINDOW = 168  # periods


@dataclass(frozen=True)
class Shop:
    world: World  # its `ctr` is the rate of purchases within the window
    delays: Floats  # [arms, ages]: the share of those that is in by each age
    clicks: Floats | None = None  # [periods, pairs]: the CTR, where clicks are logged
    values: Callable[[Generator, int], Floats] | None = None  # multiples of `click_value`


class Orders(NamedTuple):
    """Those that came in one period."""

    age: Ints
    pair: Ints
    value: Floats


class Seller(Protocol):
    def shares(self, live: Bools) -> Floats: ...

    def observe(self, pair: Ints, views: Floats, clicks: Floats, orders: Orders) -> None: ...


class Till:
    """A policy for `play`, which tells a seller of each purchase only when it comes."""

    def __init__(self, shop: Shop, seller: Seller, rng: Generator) -> None:
        self._shop, self._seller, self._rng, self._now = shop, seller, rng, 0
        self._coming: dict[int, list[tuple[int, int]]] = defaultdict(list)

    def shares(self, live: Bools) -> Floats:
        return self._seller.shares(live)

    def observe(self, batch: Batch) -> None:
        shop, world, rng, now = self._shop, self._shop.world, self._rng, self._now
        bought = batch.pair.repeat(batch.clicks.astype(int))
        ages = (shop.delays[world.arm[bought]] < rng.random((len(bought), 1))).sum(axis=1)
        for order in zip(ages.tolist(), bought.tolist(), strict=True):
            self._coming[now + order[0]].append(order)
        age, pair = np.array(self._coming.pop(now, []), dtype=np.int64).reshape(-1, 2).T
        value, clicks = np.ones(len(pair)), batch.clicks * (shop.clicks is not None)
        if shop.values and world.click_value is not None:
            value = world.click_value[pair] * shop.values(rng, len(pair))
        if shop.clicks is not None:
            rate, ctr = world.ctr[now, batch.pair], shop.clicks[now, batch.pair]
            idle = np.maximum(ctr - rate, 0) / (1 - rate)
            clicks = clicks + rng.binomial((batch.views - batch.clicks).astype(int), idle)
        self._seller.observe(batch.pair, batch.views, clicks, Orders(age, pair, value))
        self._now += 1


class Shopkeeper:
    """This product as a seller. With `report`, it sees only totals that grow."""

    def __init__(
        self, shop: Shop, settings: ModelSettings | None = None, *, report: bool = False
    ) -> None:
        goal = Goal(None if report else WINDOW, shop.values is not None, shop.clicks is not None)
        self.bandit = Bandit(shop.world, settings or ModelSettings(), goal=goal)

    def shares(self, live: Bools) -> Floats:
        return self.bandit.shares(live)

    def observe(self, pair: Ints, views: Floats, clicks: Floats, orders: Orders) -> None:
        model, logs = self.bandit.model, np.log(orders.value)
        if len(logs):
            more = {"outcomes": np.ones(len(logs)), "log_values": logs, "log_squares": logs**2}
            model.amend(model.now - orders.age, orders.pair, orders.value, more)
        model.observe(pair, views, 0 * views, more={"early_clicks": clicks})


def like_criteo() -> Floats:
    """39% of conversions come within an hour and 74% within a week; between, by the log of age."""
    return np.asarray(
        np.interp(np.log1p(np.arange(WINDOW)), [0, np.log(WINDOW)], [0.39, 0.74]) / 0.74
    )
