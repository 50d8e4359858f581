"""`python -m benchmarks.arena.context`: what the parts of keys, and arms' features, earn."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product

import click
import numpy as np
from joblib import Memory, Parallel, delayed

from benchmarks.arena.context_peers import GLMTuning, WabbitTuning
from benchmarks.arena.hindsight import CACHE
from benchmarks.arena.scenarios import SIZES, Result
from benchmarks.arena.standings import Results, mean, print_table, ratio
from estimator.arrays import Bools, Floats
from estimator.model.traits import NO_TRAITS
from estimator.settings.model import ModelSettings
from estimator.simulation.bandit import Bandit
from estimator.simulation.contexts import CONTEXTS
from estimator.simulation.loop import Batch, Policy, play
from estimator.simulation.worlds import World

SEEDS = range(300, 320)  # for reporting; the model is tuned on those below 100
WABBIT_SEEDS = SEEDS[:6]  # it learns from each view, which is slow
GLMS = [GLMTuning(*each) for each in product((0, 15, 40, 100, 250), (1.0, 0.995, 0.98))]
# On tuning seeds, rates of 0.0007 and 0.006, and one that never falls, lost far more.
WABBITS = [WabbitTuning(*each) for each in product((0.002, 0.0035), (100, 500))]

Maker = Callable[[World], Policy]


def with_traits(world: World) -> Bandit:
    return Bandit(world, ModelSettings())


def without_traits(world: World) -> Bandit:
    return with_traits(replace(world, traits=NO_TRAITS))


class OneSlot:
    """The product, with the parts left out of the key, so that all traffic is one slot's."""

    def __init__(self, world: World) -> None:
        self._arm, arms = world.arm, np.unique(world.arm)
        self._bandit = without_traits(replace(world, slot=0 * arms, arm=arms))

    def shares(self, live: Bools) -> Floats:
        return self._bandit.shares(np.bincount(self._arm, live) > 0)[self._arm]

    def observe(self, batch: Batch) -> None:
        views, clicks = (np.bincount(self._arm[batch.pair], x) for x in (batch.views, batch.clicks))
        shown = np.flatnonzero(views)
        self._bandit.observe(Batch(shown, views[shown], clicks[shown]))


def result(name: str, size: str, policy: Maker, seed: int) -> Result:
    arms = 10 if "audiences" in name else SIZES[size].arms
    world = CONTEXTS[name](np.random.default_rng([seed, 0]), replace(SIZES[size], arms=arms))
    outcome = play(world, policy(world), np.random.default_rng([seed, 1]))
    return Result((outcome.best - outcome.earned).sum(axis=1), outcome.flips)


_kept = Memory(CACHE / "context", verbose=0).cache(result)  # peers do not depend on the product


def played(name: str, policy: Maker, seeds: Sequence[int] = SEEDS, size: str = "usual") -> Results:
    run = _kept if isinstance(policy, GLMTuning | WabbitTuning) else result
    return Parallel(n_jobs=-1)(delayed(run)(name, size, policy, seed) for seed in seeds)


def best_of(name: str, tunings: Sequence[Maker], stages: Sequence[tuple[range, int]]) -> Maker:
    """At each stage, the tunings left play its seeds, and so many of the best go on."""
    for seeds, kept in stages:
        tunings = sorted(tunings, key=lambda tuning: mean(played(name, tuning, seeds)))[:kept]
    return tunings[0]


def tuned_peers(name: str) -> tuple[Maker, Maker]:
    glm = best_of(name, GLMS, [(SEEDS[:2], 4), (SEEDS[:6], 1)])
    return glm, best_of(name, WABBITS, [(SEEDS[:1], 2), (SEEDS[:2], 1)])


def _beside(ours: Results, theirs: Results) -> str:
    return f"{mean(theirs):,.0f}: {ratio(ours[: len(theirs)], theirs)}"


def _own(ours: Results) -> list[str]:
    return [f"{mean(ours):,.0f}", f"{np.mean([each.flips for each in ours]):.1%}"]


def _audiences(name: str) -> list[str]:
    ours, (glm, wabbit) = played(name, with_traits), tuned_peers(name)
    others = played(name, glm), played(name, wabbit, WABBIT_SEEDS), played(name, without_traits)
    return [name, *_own(ours), *(_beside(ours, each) for each in others), f"{glm}, {wabbit}"]


def _traits(name: str, size: str, without: Maker) -> list[str]:
    ours, theirs = (played(name, policy, size=size) for policy in (with_traits, without))
    return [f"{name}, {size}", *_own(ours), _beside(ours, theirs)]


def print_audiences() -> None:
    header = ["World", "Regret", "Flips", "GLM", "Vowpal Wabbit", "Parts ignored", "Tunings"]
    print_table("context", header, map(_audiences, ("audiences", "drifting_audiences")))


def print_traits() -> None:
    cases = [
        ("alike_audiences", "usual", OneSlot),
        ("multivariate", "usual", without_traits),
        ("attributes", "one_slot", without_traits),
        ("brief_attributes", "one_slot", without_traits),
    ]
    print_table("traits", ["World", "Regret", "Flips", "Without"], (_traits(*x) for x in cases))


SECTIONS = {"audiences": print_audiences, "traits": print_traits}


@click.command()
@click.argument("sections", nargs=-1, type=click.Choice(list(SECTIONS)))
def main(sections: tuple[str, ...]) -> None:
    for section in sections or SECTIONS:
        SECTIONS[section]()


if __name__ == "__main__":
    main()
