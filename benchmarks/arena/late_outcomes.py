"""`python -m benchmarks.arena.late_outcomes`: regret where purchases are late, or have values."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import click
import numpy as np
from joblib import Memory
from numpy.random import Generator

from benchmarks.arena.hindsight import CACHE
from benchmarks.arena.late_peers import FAMILIES, LateThompson, Tuning, tunings_of
from benchmarks.arena.scenarios import Result
from benchmarks.arena.standings import Results, mean, print_table, ratio, totals
from estimator.arrays import Floats
from estimator.simulation.loop import play
from estimator.simulation.shops import WINDOW, Seller, Shop, Shopkeeper, Till, like_criteo
from estimator.simulation.worlds import Size, World, churn, stationary

SEEDS = range(300, 320)
SIZE = Size(slots=10, arms=10)  # two weeks, at 100 to 10,000 requests an hour
_CONVERSION = 0.2  # so that about 0.2% of views lead to a purchase

Build = Callable[[Generator, Size], World]


def criteo(build: Build, rng: Generator) -> Shop:
    world = build(rng, SIZE)
    world = replace(world, ctr=world.ctr * _CONVERSION)
    return Shop(world, np.tile(like_criteo(), (world.arm.max() + 1, 1)))


def differing(build: Build, rng: Generator) -> Shop:
    """Each arm's delays are exponential. Their means lie between 3 hours and 4 days."""
    shop = criteo(build, rng)
    means = np.exp(rng.uniform(np.log(3), np.log(96), (len(shop.delays), 1)))
    delays = 1 - np.exp(-np.arange(1, WINDOW + 1) / means)
    return replace(shop, delays=delays / delays[:, -1:])


def heavy_tail(rng: Generator) -> Shop:
    """Arms' mean orders differ by 30%, and one order in 500 is 100 times the size."""
    shop = criteo(stationary, rng)
    value = 50 * rng.lognormal(0, 0.3, SIZE.arms)[shop.world.arm]
    return replace(shop, world=replace(shop.world, click_value=value), values=_order_sizes)


def _order_sizes(rng: Generator, count: int) -> Floats:
    whale = np.where(rng.random(count) < 1 / 500, 100, 1) / (1 + 99 / 500)
    return np.asarray(rng.lognormal(-0.32, 0.8, count) * whale)


def clickbait(rng: Generator) -> Shop:
    """Arms come and go, and 4% of clicks convert, give or take a tenth.

    One arm in seven has five times the clicks for the same purchases.
    """
    shop = criteo(churn, rng)
    arms = len(shop.delays)
    appeal = 25 * rng.lognormal(0, 0.1, arms) * np.where(rng.random(arms) < 1 / 7, 5, 1)
    return replace(shop, clicks=np.minimum(shop.world.ctr * appeal[shop.world.arm], 0.9))


SHOPS: dict[str, Callable[[Generator], Shop]] = {
    f"{delays.__name__}_{build.__name__}": partial(delays, build)
    for delays in (criteo, differing)
    for build in (stationary, churn)
} | {
    "heavy_tail": heavy_tail,
    "clickbait": clickbait,
}
_SLOW = ("heavy_tail", "clickbait")  # these play half of the seeds


def result(name: str, seller: Callable[[Shop], Seller], seed: int) -> Result:
    shop = SHOPS[name](np.random.default_rng([seed, 0]))
    till = Till(shop, seller(shop), np.random.default_rng([seed, 2]))
    outcome = play(shop.world, till, np.random.default_rng([seed, 1]))
    return Result((outcome.best - outcome.earned).sum(axis=1), outcome.flips)


def results(name: str, seller: Callable[[Shop], Seller], seeds: Sequence[int]) -> Results:
    return [result(name, seller, seed) for seed in seeds]


@Memory(CACHE / "late_outcomes", verbose=0).cache
def _peer_result(name: str, tuning: Tuning, seed: int) -> Result:
    return result(name, partial(LateThompson, tuning=tuning), seed)


def best_of(name: str, family: str, seeds: Sequence[int]) -> tuple[Tuning, Results]:
    """Tuned on these very seeds. Every tuning plays two, and the better ones go on."""

    def played(count: int, tuning: Tuning) -> Results:
        return [_peer_result(same, tuning, seed) for seed in seeds[:count]]

    same = "criteo_churn" if name == "clickbait" else name  # to a peer, which reads no clicks
    tunings = tunings_of(family, values=name == "heavy_tail")
    for count, kept in [(2, 5), (6, 2), (len(seeds), 1)]:
        scores = {tuning: mean(played(count, tuning)) for tuning in tunings}
        tunings = sorted(scores, key=scores.__getitem__)[:kept]
    return tunings[0], played(len(seeds), tunings[0])


def _row(name: str, seeds: Sequence[int]) -> list[str]:
    ours = results(name, Shopkeeper, seeds)
    peers = [best_of(name, family, seeds) for family in FAMILIES]
    tuning, best = min(peers, key=lambda peer: mean(peer[1]))
    return [
        name,
        *(f"{mean(each):,.0f}" for each in (ours, *(peer[1] for peer in peers))),
        str(tuning),
        ratio(ours, best),
        f"{totals(ours).max():,.0f} / {totals(best).max():,.0f}",
        " / ".join(f"{np.mean([each.flips for each in side]):.1%}" for side in (ours, best)),
    ]


@click.command()
@click.argument("shops", nargs=-1, type=click.Choice(list(SHOPS)))
def main(shops: tuple[str, ...]) -> None:
    """Play the named shops, or all of them."""
    header = ["Shop", "ctr-estimator", *map(str.capitalize, FAMILIES), "Best tuning", "Ratio"]
    rows = (_row(name, SEEDS[: 10 if name in _SLOW else None]) for name in shops or SHOPS)
    print_table("late outcomes", [*header, "Worst seed", "Flips"], rows)


if __name__ == "__main__":
    main()
