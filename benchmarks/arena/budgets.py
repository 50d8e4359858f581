"""`python -m benchmarks.arena.budgets`: pacing beside hindsight, and beside a throttle."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace

import click
import numpy as np
from numpy.random import Generator
from scipy.optimize import linprog
from scipy.sparse import coo_array, vstack

from benchmarks.arena.standings import print_table
from estimator.allocation.accounts import PLANS_KEPT, Accounts, Plan
from estimator.allocation.flights import BUDGET, DAILY, GOAL, MEASURE, Clock, Flights, Terms
from estimator.allocation.forecast import DAY, learn_traffic
from estimator.allocation.pacing import Pacer, use_of
from estimator.allocation.policy import allocate_live, offers, shares_by_pair
from estimator.arrays import Bools, Floats, Ints
from estimator.settings.model import ModelSettings
from estimator.settings.sections import AllocationSettings
from estimator.simulation import worlds
from estimator.simulation.bandit import Bandit
from estimator.simulation.loop import Batch, play

HOUR, LEAD_IN, DAYS = 3600.0, 2, 7
HOURS = 24 * (LEAD_IN + DAYS) + 4  # the last have no traffic, and let late clicks come in
SLOTS, HOUSE_ARMS, CAMPAIGNS = 20, 4, 9


@dataclass(frozen=True)
class Scenario:
    traffic: float = 10.0  # a multiple of 100 to 10,000 requests an hour
    delays: tuple[float, ...] = (1.0,)
    house: float = 1.0  # the part of the slots that have arms with no budget
    seeds: int = 5


SCENARIOS = {
    "campaigns": Scenario(seeds=20),
    "late clicks": Scenario(delays=(3 / 6, 1 / 6, 1 / 6, 1 / 6)),
    "few house ads": Scenario(house=0.5),
    "a tenth of the traffic": Scenario(traffic=1.0),
}


@dataclass(frozen=True)
class Sale:
    world: worlds.World
    campaign: Ints  # per pair; CAMPAIGNS for a house ad
    bid: Floats
    terms: Terms


def sale(rng: Generator, scenario: Scenario) -> Sale:
    """Three budgets, three daily budgets and three goals, each of two arms in most of the slots."""
    hours, arms = HOURS, 2 * CAMPAIGNS + HOUSE_ARMS
    world = worlds.stationary(rng, worlds.Size(SLOTS, arms, hours, scenario.traffic))
    hour = np.arange(hours)[:, None]
    angle = 2 * np.pi * (hour / 24 + rng.random())
    cycle = 1 + 0.5 * np.sin(angle + rng.normal(0, 0.5, SLOTS))  # slots peak hours apart
    weekend = np.where((hour // 24 + rng.integers(7)) % 7 < 2, 0.8, 1)
    noise = rng.normal(0, 0.1, (hours, 1))[hour[:, 0] // 24]
    noise = noise + rng.normal(0, 0.1, (hours, 1)) + rng.normal(0, 0.1, (hours, SLOTS))
    traffic = world.traffic * cycle * weekend * np.exp(noise) * (hour < 24 * (LEAD_IN + DAYS))
    ctr = world.ctr * (1 + 0.4 * np.sin(angle + np.pi / 4))

    campaign, kind = np.minimum(world.arm // 2, CAMPAIGNS), np.arange(CAMPAIGNS) % 3
    days = rng.integers(3, DAYS + 1, CAMPAIGNS)
    first = LEAD_IN + rng.integers(DAYS - days + 1)
    start, end = np.append(first, 0) * 24, np.append(24 * (first + days), hours)
    targeted = rng.random((SLOTS, CAMPAIGNS + 1)) < [*[0.7] * CAMPAIGNS, scenario.house]
    live = (start[campaign] <= hour) & (hour < end[campaign]) & targeted[world.slot, campaign]
    live[: 24 * LEAD_IN] = campaign == CAMPAIGNS  # so that every slot has a history
    bid = np.append(np.where(kind == GOAL, 1, rng.uniform(2, 4, CAMPAIGNS)), 1)

    # Each campaign has bought 4% to 10% of the traffic in its slots.
    views = np.bincount(campaign, (live * traffic[:, world.slot]).sum(axis=0))[:-1] / 2
    views *= rng.uniform(0.04, 0.1, CAMPAIGNS)
    spend = views * bid[:-1] * ctr.mean()
    amount = np.where(kind == np.arange(3)[:, None], [spend, spend / days, views], np.nan)
    world = replace(world, ctr=ctr, traffic=traffic, live=live, delays=np.array(scenario.delays))
    terms = Terms(amount, HOUR * start[:-1], HOUR * end[:-1], bid[:-1])
    return Sale(world, campaign, bid[campaign], terms)


class Paced(Bandit):
    """The product, with its accounts kept in memory."""

    def __init__(self, sale: Sale) -> None:
        super().__init__(sale.world, ModelSettings())
        self.sale, hours = sale, len(sale.world.ctr)
        self.counted, self.clicks = np.zeros((2, CAMPAIGNS + 1, hours)), 0.0
        self._views, self._filled = np.zeros((2, hours, SLOTS))
        self._plans: deque[Plan] = deque(maxlen=PLANS_KEPT)

    def shares(self, live: Bools) -> Floats:
        self.beliefs, now = self.model.beliefs(live), self.model.now
        shares = self._paced(np.flatnonzero(live), self._flights() if now else None)
        self._filled[now] = np.bincount(self._slot, shares, SLOTS)
        return shares[:, None]

    def _paced(self, live: Ints, flights: Flights | None) -> Floats:
        slot, limits, pacer = self._slot, {"bid": self.sale.bid}, None
        if flights:
            offered = offers(self.beliefs, slot, live, limits, self.sale.campaign, np.ones(1))
            pacer = Pacer(offered, flights)
        allocation = allocate_live(
            AllocationSettings(), self.beliefs, slot, live, limits, pacer=pacer
        )
        if pacer:
            self._plans.append(pacer.plan())
        return np.nan_to_num(shares_by_pair(allocation, slot, live, 1)[:, 0])

    def _flights(self) -> Flights:
        now, sale = self.model.now, self.sale
        edges, counted = HOUR * np.arange(now + 1), self.counted[:, :-1, :now]
        views, filled = self._views[:now], self._filled[:now]
        forecast = learn_traffic(edges, 0 * edges, views, filled)
        share_in = np.append(self.model.parameters.maturity, np.ones(now))[:now][::-1]
        accounts = Accounts(edges, counted, share_in, forecast.past, list(self._plans))
        clock = Clock(edges[-1], HOUR, DAY * (now // 24 + np.arange(9)))
        spend = np.bincount(sale.campaign, self.beliefs.coming.mean() * sale.bid)
        usual = (spend / np.bincount(sale.campaign))[:-1]
        return accounts.flights(clock, forecast, sale.terms, counted.sum(axis=2), usual)

    def observe(self, batch: Batch) -> None:
        now, campaign, bid = self.model.now, self.sale.campaign, self.sale.bid
        clicks, views = (np.bincount(batch.pair, x, len(bid)) for x in (batch.clicks, batch.views))
        for age, arrived in enumerate([clicks, *(() if batch.late is None else batch.late)]):
            self.counted[0, :, now - age] += np.bincount(campaign, arrived * bid)
            self.clicks += arrived.sum() * (now - age >= 24 * LEAD_IN)
        self.counted[1, :, now] = np.bincount(campaign, views)
        self._views[now] = np.bincount(self._slot, views)
        super().observe(batch)


class Throttled(Paced):
    """Each campaign enters a part of the requests, and a goal's arms go first where they do.

    It has the product's model, forecast and pace, and finds the very rates that keep to that pace.
    """

    def __init__(self, sale: Sale, rng: Generator) -> None:
        super().__init__(sale)
        self._rng, self._rate = rng, np.full(CAMPAIGNS, 0.05)

    def _paced(self, live: Ints, flights: Flights | None) -> Floats:
        sale, sampled = self.sale, self.beliefs.sampled
        if not flights:
            return super()._paced(live, flights)
        draws = self._rng.gamma(sampled.shape, sale.bid / sampled.rate, (64, len(sale.bid)))
        draws += np.append(~np.isnan(sale.terms.amount[GOAL]), False)[sale.campaign]
        order = np.argsort(-draws.reshape(64, SLOTS, -1), axis=2)
        order += order.shape[2] * np.arange(SLOTS)[:, None]
        spend, allowed = self.beliefs.coming.mean() * sale.bid, np.zeros(len(sale.bid))
        allowed[live] = 1
        for _ in range(12):
            enters = (np.append(self._rate * ~flights.spent, 1)[sale.campaign] * allowed)[order]
            wins = -np.diff(np.cumprod(1 - enters, axis=2), axis=2, prepend=1)
            shares = np.bincount(order.ravel(), wins.ravel()) / 64
            room = flights.room(use_of(flights, self._slot, sale.campaign, spend, shares)).min(0)
            self._rate = np.clip(self._rate * np.where(np.isfinite(room), room, 1), 1e-6, 1)
        return shares


def hindsight(sale: Sale) -> float:
    """The clicks of the plan that earns most, given the true rates and traffic of every hour."""
    world, amount = sale.world, sale.terms.amount
    hour, pair = np.nonzero(world.live & (np.arange(len(world.live)) >= 24 * LEAD_IN)[:, None])
    campaign, ctr, column = sale.campaign[pair], world.ctr[hour, pair], np.arange(len(pair))
    kind = np.append(np.nanargmax(amount, axis=0), -1)[campaign]

    def rows(row: Ints, values: Floats, which: Bools, count: int) -> coo_array:
        return coo_array((values[which], (row[which], column[which])), (count, len(pair)))

    ones, spend, days = np.ones(len(pair)), ctr * sale.bid[pair], LEAD_IN + DAYS
    limits = [
        rows(hour * SLOTS + world.slot[pair], ones, ones > 0, world.traffic.size),
        rows(campaign, spend, kind == BUDGET, CAMPAIGNS),
        rows(campaign * days + hour // 24, spend, kind == DAILY, CAMPAIGNS * days),
    ]
    amount = np.nan_to_num(amount)
    most = np.concatenate([world.traffic.ravel(), amount[BUDGET], amount[DAILY].repeat(days)])
    goals = rows(campaign, ones, kind == GOAL, CAMPAIGNS)
    return float(
        linprog(-spend, vstack(limits), most, goals, amount[GOAL], method="highs-ipm").x @ ctr
    )


def delivered(policy: Paced) -> list[Floats]:
    """What became of each budget, each day of a daily budget, and each goal, as parts of it."""
    terms, parts = policy.sale.terms, []
    by_day = (
        policy.counted[:, :-1, : 24 * (LEAD_IN + DAYS)].reshape(2, CAMPAIGNS, -1, 24).sum(axis=3)
    )
    for kind, measure in enumerate(MEASURE):
        used = by_day[measure] if kind == DAILY else by_day[measure].sum(axis=1, keepdims=True)
        midnight = DAY * np.arange(used.shape[1])
        running = (terms.start[:, None] <= midnight) & (midnight < terms.end[:, None])
        part = (used / terms.amount[kind][:, None])[running | (kind != DAILY)]
        parts.append(part[~np.isnan(part)])
    return parts


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(SCENARIOS)))
@click.option("--first-seed", default=300, help="Those below 100 are for tuning.")
def main(names: tuple[str, ...], first_seed: int) -> None:
    """Play the named worlds, or all of them."""
    header = ["World", "Policy", "Clicks", "Worst seed", "Budgets", "Daily budgets", "Goals"]
    print_table("Budgets and goals", header, _rows(names or tuple(SCENARIOS), first_seed))


def _rows(names: tuple[str, ...], first_seed: int) -> Iterator[list[str]]:
    for name in names:
        results: dict[str, list[tuple[float, list[Floats]]]] = {"Prices": [], "Throttle": []}
        for seed in range(first_seed, first_seed + SCENARIOS[name].seeds):
            rng = np.random.default_rng(seed)
            sold = sale(rng, SCENARIOS[name])
            best = hindsight(sold)
            for kept, policy in zip(
                results.values(), (Paced(sold), Throttled(sold, rng)), strict=True
            ):
                play(sold.world, policy, np.random.default_rng([seed, 1]))
                kept.append((policy.clicks / best, delivered(policy)))
        for policy_name, kept in results.items():
            clicks = np.array([ratio for ratio, _ in kept])
            row = [name, policy_name, f"{clicks.mean():.1%}", f"{clicks.min():.1%}"]
            for kind, least in enumerate((0.98, 0.98, 0.99)):
                parts = np.concatenate([each[kind] for _, each in kept])
                within = np.count_nonzero((parts >= least) & (parts <= 1.01))
                row.append(f"{parts.min():.1%} to {parts.max():.1%} ({within} of {len(parts)})")
            yield row


if __name__ == "__main__":
    main()
