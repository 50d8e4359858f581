"""Worlds whose slots and arms have traits: audiences, attributes and a multivariate test."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from estimator.arrays import Floats, Ints
from estimator.model.traits import Traits
from estimator.simulation import worlds
from estimator.simulation.worlds import ARM_SD, FIT_SD, Size, World

# Each part's values, and the deviation of log CTR in how arms suit them.
_PARTS = {"page": (3, 0.15), "device": (3, 0.25), "country": (10, 0.15)}
_ODD_SD = 0.05  # of what no trait explains
_LEVEL_SD = 0.2  # between the values of a part, for all arms alike
_REQUESTS = 5_000  # an hour, in all slots
_FEATURES = {"advertiser": 8, "category": 5}
_ELEMENTS = {"headline": 5, "image": 5, "button": 4}


def audiences(rng: Generator, size: Size, *, suiting: float = 1, drifting: bool = False) -> World:
    """Pages × devices × countries. A part's nth value has 1/n of the traffic of its first."""
    parts = _crossed({name: values for name, (values, _) in _PARTS.items()})
    slots = len(parts["page"])

    def qualities() -> Floats:
        found = rng.normal(0, _ODD_SD, (slots, size.arms))
        for name, (values, sd) in _PARTS.items():
            found += rng.normal(0, sd, (values, size.arms))[parts[name]]
        return rng.normal(0, ARM_SD, size.arms) + suiting * found

    level = sum(rng.normal(0, _LEVEL_SD, codes.max() + 1)[codes] for codes in parts.values())
    logs = worlds.wandering(qualities, size.periods) if drifting else qualities()
    weight = 1 / np.prod([codes + 1.0 for codes in parts.values()], axis=0)
    world = worlds.world_of(logs + suiting * np.c_[level], size.periods, weight / weight.sum())
    traffic = world.traffic * _REQUESTS * size.traffic
    return replace(world, traffic=traffic, traits=Traits(slot=parts))


def attributes(rng: Generator, size: Size, hours: tuple[int, int] = (72, 264)) -> World:
    """As `churn`, where advertiser and category explain half of the variance in quality."""
    live = worlds.flights(rng, size, *hours)[0]
    arms, variance = live.shape[1], ARM_SD**2 + FIT_SD**2
    features = {name: rng.integers(0, values, (arms,)) for name, values in _FEATURES.items()}
    quality = (variance / 2 - FIT_SD**2) ** 0.5 * rng.standard_normal(arms)
    for name, values in _FEATURES.items():
        quality += rng.normal(0, np.sqrt(variance / 4), values)[features[name]]
    world = worlds.slots_of(rng, size, quality + rng.normal(0, FIT_SD, (size.slots, arms)))
    return replace(world, live=live[:, world.arm], traits=Traits(arm=features))


def multivariate(rng: Generator, size: Size) -> World:
    """Every combination of a page's elements is an arm, in one slot."""
    parts = _crossed(_ELEMENTS)
    sd = ARM_SD / np.sqrt(len(parts))
    quality = sum(rng.normal(0, sd, codes.max() + 1)[codes] for codes in parts.values())
    quality = quality + rng.normal(0, _ODD_SD, (1, len(parts["image"])))
    world = worlds.slots_of(rng, replace(size, slots=1), quality)
    return replace(world, traits=Traits(arm=parts))


CONTEXTS: dict[str, Callable[[Generator, Size], World]] = {
    "audiences": audiences,
    "drifting_audiences": lambda rng, size: audiences(rng, size, drifting=True),
    "alike_audiences": lambda rng, size: audiences(rng, size, suiting=0),
    "attributes": attributes,
    "brief_attributes": lambda rng, size: attributes(rng, size, (12, 36)),
    "multivariate": multivariate,
}


def _crossed(values: dict[str, int]) -> dict[str, Ints]:
    return dict(
        zip(values, np.indices(list(values.values())).reshape(len(values), -1), strict=True)
    )
