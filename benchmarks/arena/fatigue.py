"""A world of users who tire of what they have seen.

What a request earns depends on who makes it, so this world is played request by request.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from estimator.arrays import Floats, Ints
from estimator.limits import MAX_REPEAT
from estimator.settings.model import ModelSettings
from estimator.simulation.bandit import Bandit
from estimator.simulation.loop import Batch
from estimator.simulation.worlds import Size, World, stationary

SIZE = Size(slots=5)
RATE = 0.15  # each earlier view takes 14% off an arm's CTR
VISITS = 8  # a user's mean number of requests
AUDIENCE = 4  # a slot's users, in hours of its traffic

# Given the slot's pairs and the requesting users' repeats, [requests, arms]: an arm for each.
Chooser = Callable[[slice, Ints], Ints]


def client_choice(drawn: Ints, repeats: Ints, worth: Floats, rate: float) -> Ints:
    """The client's rule, for many requests at once: a tired arm makes way for a better one."""
    left = np.exp(-rate * np.arange(MAX_REPEAT + 1))[repeats]
    offers = worth * left
    request, rival = np.arange(len(drawn)), offers.argmax(axis=1)
    return np.where(offers[request, rival] > worth.max() * left[request, drawn], rival, drawn)


class Audience:
    """Each slot's users, with how often each has seen each arm."""

    def __init__(self, world: World, rng: Generator) -> None:
        self._world, self._rng = world, rng
        sizes = (AUDIENCE * world.traffic[0]).astype(int)
        self._seen = [np.zeros((users, SIZE.arms), dtype=np.int8) for users in sizes]

    def serve(self, period: int, choose: Chooser) -> tuple[Batch, float]:
        """One period's counts by repeat, and its expected clicks."""
        rng, cells = self._rng, []
        for slot, seen in enumerate(self._seen):
            users = np.flatnonzero(rng.random(len(seen)) < 1 / AUDIENCE)
            first = slot * SIZE.arms
            arm = choose(slice(first, first + SIZE.arms), seen[users])
            repeat = seen[users, arm]
            cells.append((first + arm) * (MAX_REPEAT + 1) + repeat)
            seen[users, arm] = np.minimum(repeat + 1, MAX_REPEAT)
            seen[users[rng.random(len(users)) < 1 / VISITS]] = 0  # a newcomer takes their place
        cell, views = np.unique(np.concatenate(cells), return_counts=True)
        pair, repeat = np.divmod(cell, MAX_REPEAT + 1)
        ctr = self._world.ctr[period, pair] * np.exp(-RATE * repeat)
        clicks = rng.binomial(views, ctr).astype(float)
        return Batch(pair, views.astype(float), clicks, repeat=repeat), float(views @ ctr)


def fatigue_regrets(seed: int) -> list[float]:
    """Clicks lost to a server that knows every CTR and the rate, with `repeat` mapped and not."""
    world = stationary(np.random.default_rng([seed, 0]), SIZE)
    best = _best_clicks(world, seed)
    return [best - _bandit_clicks(world, seed, mapped) for mapped in (True, False)]


def _best_clicks(world: World, seed: int) -> float:
    def choose(pairs: slice, repeats: Ints) -> Ints:
        return (np.log(world.ctr[0, pairs]) - RATE * repeats).argmax(axis=1)

    audience = Audience(world, np.random.default_rng([seed, 1]))
    return sum(audience.serve(period, choose)[1] for period in range(SIZE.periods))


def _bandit_clicks(world: World, seed: int, mapped: bool) -> float:
    def choose(pairs: slice, repeats: Ints) -> Ints:
        drawn = rng.choice(SIZE.arms, len(repeats), p=shares[pairs])
        return client_choice(drawn, repeats, worth[pairs], rate) if rate else drawn

    audience = Audience(world, np.random.default_rng([seed, 1]))
    bandit = Bandit(world, ModelSettings(), repeats=mapped)
    rng, earned = np.random.default_rng([seed, 2]), 0.0
    for period, live in enumerate(world.live):
        shares = bandit.shares(live)[:, 0]
        worth, rate = bandit.beliefs.posterior.mean(), bandit.model.parameters.fatigue_rate
        batch, clicks = audience.serve(period, choose)
        bandit.observe(batch if mapped else Batch(batch.pair, batch.views, batch.clicks))
        earned += clicks
    return earned
