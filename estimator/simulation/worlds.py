"""Worlds: the true click rates and traffic that a policy has to find out."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import timedelta

import numpy as np
from numpy.random import Generator

from estimator.arrays import Bools, Floats, Ints
from estimator.model.traits import NO_TRAITS, Traits

_TYPICAL_CTR = 0.01
# Standard deviations of log CTR. The best of 20 arms has about 1.8 times the average CTR.
_SLOT_SD = 0.3
ARM_SD = 0.3  # an arm's quality, the same in every slot
FIT_SD = 0.15  # how well an arm suits one slot
_DAY = 24
_WEEK = 7 * _DAY


@dataclass(frozen=True)
class World:
    """A campaign's truth. A pair is a slot and an arm; pairs are ordered by slot and then arm."""

    slot: Ints  # per pair
    arm: Ints  # per pair; an arm has the same code in every slot
    ctr: Floats  # [periods, pairs], at the top position and on a user's first view
    live: Bools  # [periods, pairs]
    traffic: Floats  # [periods, slots]: expected requests
    period: timedelta = timedelta(hours=1)
    position_factors: Floats = field(default_factory=lambda: np.ones(1))
    click_value: Floats | None = None  # per pair: a click's mean revenue, where revenue is the aim
    # The part of a period's clicks that is logged 0, 1, 2, ... periods after it has ended.
    delays: Floats = field(default_factory=lambda: np.ones(1))
    bots: Floats | None = None  # [periods, views and clicks, pairs]: logged, and worth nothing
    traits: Traits = NO_TRAITS


@dataclass(frozen=True)
class Size:
    slots: int = 30
    arms: int = 20
    periods: int = 2 * _WEEK
    traffic: float = 1.0  # a multiple of 100 to 10,000 requests an hour; one slot alone gets 1,000


def stationary(rng: Generator, size: Size) -> World:
    """Nothing changes."""
    return slots_of(rng, size, _qualities(rng, size.slots, size.arms))


def drift(rng: Generator, size: Size) -> World:
    """Half of the variance in quality wanders, and loses 1/e of its memory in a week."""
    qualities = wandering(lambda: _qualities(rng, size.slots, size.arms), size.periods)
    return slots_of(rng, size, qualities)


def wandering(qualities: Callable[[], Floats], periods: int) -> Floats:
    memory, steps = np.exp(-1 / _WEEK), [qualities()]
    for _ in range(periods - 1):
        steps.append(memory * steps[-1] + np.sqrt(1 - memory**2) * qualities())
    return np.asarray((qualities() + np.array(steps)) / np.sqrt(2))


def abrupt(rng: Generator, size: Size) -> World:
    """Each arm's quality is drawn afresh, in every slot at once, once a week on average."""
    qualities = [_qualities(rng, size.slots, size.arms)]
    for _ in range(size.periods - 1):
        changes = rng.random(size.arms) < 1 / _WEEK
        qualities.append(np.where(changes, _qualities(rng, size.slots, size.arms), qualities[-1]))
    return slots_of(rng, size, np.array(qualities))


def churn(rng: Generator, size: Size) -> World:
    """Each arm runs for 3 to 11 days, and a new one then takes its place."""
    live = flights(rng, size, 3 * _DAY, 11 * _DAY)[0]
    world = slots_of(rng, size, _qualities(rng, size.slots, live.shape[1]))
    return replace(world, live=live[:, world.arm])


def articles(rng: Generator, size: Size) -> World:
    """A front page. Each article runs for 12 to 36 hours, and its CTR halves in about 12."""
    live, age = flights(rng, size, 12, 36)
    half_life = 12 * rng.lognormal(0, 0.25, live.shape[1])
    freshness = np.log(4) - np.log(2) * np.clip(age, 0, 36) / half_life
    qualities = _qualities(rng, 1, live.shape[1]) + freshness[:, None]
    world = slots_of(rng, replace(size, slots=1, traffic=20 * size.traffic), qualities)
    return replace(world, live=live)


def daily_cycle(rng: Generator, size: Size) -> World:
    """Every arm's CTR swings by 40% through the day, and traffic by 50%, three hours behind."""
    world = stationary(rng, size)
    angle = 2 * np.pi * (np.arange(size.periods)[:, None] / _DAY + rng.random())
    return replace(
        world,
        ctr=world.ctr * (1 + 0.4 * np.sin(angle)),
        traffic=world.traffic * (1 + 0.5 * np.sin(angle - 2 * np.pi * 3 / _DAY)),
    )


def unrelated(rng: Generator, size: Size) -> World:
    """An arm's record in one slot says nothing of it in another."""
    return slots_of(rng, size, rng.normal(0, np.hypot(ARM_SD, FIT_SD), (size.slots, size.arms)))


def late_clicks(rng: Generator, size: Size) -> World:
    """Half of the clicks are logged one to three hours late."""
    return replace(stationary(rng, size), delays=np.array([3, 1, 1, 1]) / 6)


def all_clicks_late(rng: Generator, size: Size) -> World:
    """Every click is logged one to three hours after its view."""
    return replace(stationary(rng, size), delays=np.array([0, 1, 2, 1]) / 4)


def bots(rng: Generator, size: Size) -> World:
    """Twice a day each, a bot clicks some arm in one slot, and a crawler views a slot's best."""
    world = stationary(rng, size)
    fake = np.zeros((size.periods, 2, len(world.slot)))
    for period in np.flatnonzero(rng.random(size.periods) < 2 / _DAY):
        fake[period, :, rng.integers(len(world.slot))] += rng.integers(30, 500)
    for period in np.flatnonzero(rng.random(size.periods) < 2 / _DAY):
        slot = rng.integers(size.slots)
        best = (world.ctr[period] * (world.slot == slot)).argmax()
        fake[period, 0, best] += round(world.traffic[period, slot] * rng.uniform(1, 5))
    return replace(world, bots=fake)


def positions(rng: Generator, size: Size) -> World:
    """Each request shows three arms, and the lower ones are clicked less."""
    return replace(stationary(rng, size), position_factors=np.array([1.0, 0.6, 0.35]))


def revenue(rng: Generator, size: Size) -> World:
    """A click's worth differs between arms, whatever their CTR."""
    world = stationary(rng, size)
    return replace(world, click_value=rng.lognormal(0, 0.5, size.arms)[world.arm])


WORLDS: dict[str, Callable[[Generator, Size], World]] = {
    build.__name__: build
    for build in (
        *(stationary, drift, abrupt, churn, daily_cycle, unrelated, articles),
        *(late_clicks, all_clicks_late, bots, positions, revenue),
    )
}


def flights(rng: Generator, size: Size, shortest: int, longest: int) -> tuple[Bools, Ints]:
    """Arms that follow each other in a fixed number of seats: [periods, arms] of live, and age."""
    spans = []
    for _ in range(size.arms):
        start = -int(rng.integers(_WEEK))
        while start < size.periods:
            end = start + int(rng.integers(shortest, longest))
            if end > 0:
                spans.append((start, end))
            start = end
    starts, ends = np.array(sorted(spans)).T
    clock = np.arange(size.periods)[:, None]
    return (starts <= clock) & (clock < ends), clock - starts


def _qualities(rng: Generator, slots: int, arms: int) -> Floats:
    """Log CTR relative to the slot's level, [slots, arms]."""
    return rng.normal(0, ARM_SD, arms) + rng.normal(0, FIT_SD, (slots, arms))


def slots_of(rng: Generator, size: Size, qualities: Floats) -> World:
    """With a level and a traffic for each slot."""
    level = np.log(rng.lognormal(0, _SLOT_SD, (size.slots, 1)))
    hourly = np.geomspace(100, 10_000, size.slots) if size.slots > 1 else np.array([1_000.0])
    return world_of(level + qualities, size.periods, size.traffic * hourly)


def world_of(qualities: Floats, periods: int, hourly: Floats) -> World:
    """Qualities are [slots, arms], or [periods, slots, arms] where they change."""
    slots, arms = qualities.shape[-2:]
    ctr = np.broadcast_to(_TYPICAL_CTR * np.exp(qualities), (periods, slots, arms))
    return World(
        slot=np.repeat(np.arange(slots), arms),
        arm=np.tile(np.arange(arms), slots),
        ctr=ctr.reshape(periods, -1),
        live=np.ones((periods, slots * arms), dtype=bool),
        traffic=np.tile(hourly, (periods, 1)),
    )
