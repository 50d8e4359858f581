"""Shares that use each budget and goal at its pace, where it earns most.

Each campaign has a price, which is taken off its arms' draws inside the Thompson integral. Prices
are found on a smooth stand-in for that integral, so a second number, the trim, scales the shares
that it really gives onto the pace. Given both, every slot can be drawn on its own.
"""

from dataclasses import replace

import numpy as np

from estimator.allocation.accounts import Plan
from estimator.allocation.blocks import slot_bounds
from estimator.allocation.drafts import Draft
from estimator.allocation.draws import Draws
from estimator.allocation.flights import GOAL, Flights
from estimator.allocation.market import Market
from estimator.allocation.prices import Offers, Prices
from estimator.allocation.trimming import Trimmer, trimmed
from estimator.arrays import Bools, Floats, Ints

# Of a slot's highest value. Arms closer than this share the slot, so shares move smoothly.
_TEMPERATURE = 0.01
_COOLING = (30, 6, 1)
_SAMPLED_SLOTS = 3000  # of each campaign, to find prices on; the trim sees every slot
_MOST_SUBSIDY = 10.0  # for a goal's view, over the highest value in its slots
_MOST_BOOST, _MOST_CUT = 8.0, 1e5  # of a share by the trim, as logarithms
_UNTRIED = 0.1  # the most that a campaign gets until there is traffic to forecast from


class Pacer:
    """Call `net`, and then let `allocate` call it. Given flights, it finds prices on the way."""

    def __init__(self, offers: Offers, terms: Flights | Prices) -> None:
        self._offers = offers
        self._flights = terms if isinstance(terms, Flights) else None
        if isinstance(terms, Prices):
            self.prices = terms
        else:
            count = len(terms.spent)
            self._supply = self._use(offers.slot, offers.campaign, offers.spend, offers.high)
            self.use = self._most_use = 0 * self._supply
            ceiling = np.where(self._supply[1].any(axis=1), 1, _UNTRIED) * ~terms.spent
            binding = terms.room(self._supply).argmin(axis=0)
            binding = np.where(ceiling < 1, terms.left.argmin(axis=0), binding)
            price, trim, slack, scale = np.array([[0.0], [0], [1], [1]]).repeat(count, axis=1)
            self.prices = Prices(binding, price, trim, slack, ceiling, scale)
        self._ceiling = np.append(self.prices.ceiling, 1)[offers.campaign]

    def net(self, draws: Draws) -> Draws:
        """The draws less their prices. A slot in which nothing has a price keeps its own."""
        offers, prices = self._offers, self.prices
        if not len(offers.slot):
            self.priced = np.zeros(0, dtype=bool)
            return draws
        mean, deviation, _ = draws.moments()
        starts, sizes = slot_bounds(offers.slot)
        group, out = np.arange(len(starts)).repeat(sizes), self._ceiling == 0
        top = np.maximum.reduceat(np.abs(mean) * ~out, starts)
        heat = _TEMPERATURE * np.where(top > 0, top, np.abs(mean).max() or 1)
        stand_in = self._stand_in(mean, group, heat)
        if self._flights:
            self._find_prices(stand_in)
        spend = offers.spend * offers.position_factors.mean()
        stand_in = replace(stand_in, cost=self._cost(offers.campaign, spend))
        guide, _, unfilled = stand_in.shares(prices.price)
        price = np.append(prices.price, 0)[offers.campaign]
        room = np.add.reduceat(stand_in.high * (price == 0), starts)
        unfilled = (unfilled * (room < 1))[group]
        self._trimmer = Trimmer(offers, prices, self._ceiling, guide, unfilled)
        for_views = np.append(prices.binding == GOAL, False)[offers.campaign]
        net, heat = mean - price * stand_in.cost / offers.position_factors.mean(), heat[group]
        deviation = np.where(for_views, deviation, deviation * np.abs(1 - price))
        deviation = np.where(price != 0, np.maximum(deviation, 1.5 * heat), deviation)
        self.priced = np.logical_or.reduceat((price != 0) | out, starts)[group]
        # Ranks do not change if a whole slot is lifted, and most families cannot go below 0.
        lowest = np.minimum(np.minimum.reduceat(mean, starts), 0)[group]
        best = np.maximum.reduceat(np.where(out, -np.inf, net), starts)[group]
        lift = np.where(np.isfinite(best), np.maximum(lowest + 10 * heat - best, 0), 0)
        net = np.where(out, lowest + 1e-6 * heat, np.maximum(net + lift, lowest + 1e-3 * heat))
        deviation = np.where((price != 0) | out, np.fmin(deviation, net - lowest), deviation)
        changed = self.priced & (net != mean)
        return draws.replaced(changed, net[changed], deviation[changed])

    def __call__(self, drafts: list[Draft]) -> list[Draft]:
        """Pins each priced arm to its share, and caps those that have room to spare."""
        if not drafts:
            return drafts
        market, pair, high = self._trimmer.market(drafts)
        slot, spend = self._offers.slot[pair], self._offers.spend[pair] * market.cost
        market = replace(market, cost=self._cost(market.campaign, spend))
        if self._flights:
            share = self._find_trims(self._flights, market, slot, spend, high)
        else:
            share = trimmed(market, self.prices)
        ends = np.cumsum([draft.target.size for draft in drafts])[:-1]
        return list(map(self._trimmer.limited, drafts, np.split(share, ends), np.split(high, ends)))

    def plan(self) -> Plan:
        """Once it has found the prices."""
        assert self._flights
        clock, forecast = self._flights.clock, self._flights.forecast
        coming = forecast.exposure(clock.now, clock.now + clock.step)
        requests = forecast.rate.sum(axis=0) @ coming
        per_request = self.use @ coming / max(requests, 1e-300)
        known = np.asarray(self._supply[1].any(axis=1))
        per_request[:, ~known] = np.nan
        until = self._flights.lease(self._most_use, known)
        return Plan(clock.now, np.where(self._flights.spent, clock.now, until), per_request)

    def _stand_in(self, value: Floats, group: Ints, heat: Floats) -> Market:
        """A page counts as one position of average worth, of which an arm may take its part."""
        offers, starts = self._offers, slot_bounds(group)[0]
        places, factor = len(offers.position_factors), offers.position_factors.mean()
        high = np.minimum(np.minimum(offers.high, self._ceiling), 1 / places)
        low = np.minimum(offers.low, high)
        low /= np.maximum(np.add.reduceat(low, starts), 1)[group]
        value, spend, heat = value * factor, offers.spend * factor, heat * factor
        reserve = np.minimum(np.minimum.reduceat(value, starts), 0)
        traffic = places * self._traffic(offers.slot[starts]) if self._flights else 0 * heat
        return Market(group, offers.campaign, value, spend, low, high, reserve, heat, traffic)

    def _find_prices(self, stand_in: Market) -> None:
        """From a warm market, whose prices are easy to find, to the cool one."""
        offers, prices, flights, use = self._offers, self.prices, self._flights, self._supply
        assert flights
        stand_in, at = stand_in.sample(_SAMPLED_SLOTS)
        slot, campaign, highest = (
            offers.slot[at],
            stand_in.campaign,
            np.zeros(len(prices.price) + 1),
        )
        np.maximum.at(highest, campaign, stand_in.temperature[stand_in.group] / _TEMPERATURE)
        for cooling in _COOLING:
            binding = flights.room(use + 1e-9 * self._supply).argmin(axis=0)
            binding = np.where(prices.ceiling < 1, prices.binding, binding)
            prices.price[(binding == GOAL) != (prices.binding == GOAL)] = 0
            prices.binding = binding
            cost, heat = self._cost(campaign, stand_in.cost), cooling * stand_in.temperature
            market, target = replace(stand_in, cost=cost, temperature=heat), self._target(use)
            least = -_MOST_SUBSIDY * np.where(binding == GOAL, highest[:-1], 1) * self._helped
            most = np.where(target > 0, 3 * _MOST_SUBSIDY / _TEMPERATURE / cooling, 0)
            most *= market.unit(len(target))
            tolerance = 0.01 if cooling == 1 else 0.05
            prices.price = market.solve(target, prices.price, least, most, tolerance)
            share = market.shares(prices.price)[0]
            use = self._use(slot, campaign, stand_in.cost, share)

    def _find_trims(
        self, flights: Flights, market: Market, slot: Ints, spend: Floats, high: Floats
    ) -> Floats:
        """Gives the trimmed shares, and sets each campaign's use and slack."""
        prices, campaign = self.prices, market.campaign
        market = replace(market, traffic=self._traffic(slot[slot_bounds(market.group)[0]]))
        unit, share = market.unit(len(prices.trim)), trimmed(market, prices)
        least = np.where((prices.price != 0) | self._helped, -_MOST_BOOST * unit, 0)
        self.use, aimed = self._use(slot, campaign, spend, share), 0 * unit
        for _ in range(3):  # the pace depends a little on which slots a campaign gets
            if np.allclose(target := self._target(self.use), aimed, rtol=1e-3, atol=0):
                break
            aimed, most = target, _MOST_CUT * unit * (target > 0)
            prices.trim = market.solve(target, prices.trim, least, most, 1e-3)
            share = trimmed(market, prices)
            self.use = self._use(slot, campaign, spend, share)
        if (over := (room := flights.room(self.use).min(axis=0)) < 0.997).any():
            prices.scale = np.where(over, room, 1)
            share = trimmed(market, prices)
            self.use = self._use(slot, campaign, spend, share)
        free = ~prices.pinned
        spare = self._use(slot, campaign, spend, (high - share) * np.append(free, False)[campaign])
        with np.errstate(invalid="ignore", divide="ignore"):
            slack = (1 - 1 / flights.room(self.use)) * flights.room(spare)
        prices.slack = np.clip(np.nan_to_num(slack, nan=1).min(axis=0), 0, 1) * free
        self._most_use = self.use + prices.slack[:, None] * spare
        return share

    @property
    def _helped(self) -> Bools:
        """Whether each campaign has a goal to reach by a certain time."""
        assert self._flights
        goal, end = self._flights.terms.amount[GOAL], self._flights.terms.end
        return np.asarray(~np.isnan(goal) & np.isfinite(end) & (self.prices.ceiling == 1))

    def _cost(self, campaign: Ints, spend: Floats) -> Floats:
        return np.where(np.append(self.prices.binding == GOAL, False)[campaign], 1, spend)

    def _traffic(self, slot: Ints) -> Floats:
        assert self._flights
        return np.asarray(self._flights.forecast.rate.mean(axis=1)[slot])

    def _use(self, slot: Ints, campaign: Ints, spend: Floats, share: Floats) -> Floats:
        assert self._flights
        return use_of(self._flights, slot, campaign, spend, share)

    def _target(self, use: Floats) -> Floats:
        """The pace in the market's terms, for campaigns that get this mix of slots; 0 for none."""
        assert self._flights
        use = use + 1e-9 * self._supply
        mean = np.where(self.prices.binding == GOAL, *use.mean(axis=2)[::-1])
        room = self._flights.room(use).min(axis=0)
        return np.asarray(np.where((self.prices.ceiling == 1) & np.isfinite(room), room, 0) * mean)


def use_of(flights: Flights, slot: Ints, campaign: Ints, spend: Floats, share: Floats) -> Floats:
    """Each campaign's use, were it to get these shares."""
    from scipy.sparse import coo_array

    rate, count = flights.forecast.rate, len(flights.spent)
    at = np.flatnonzero((share > 1e-12) & (campaign < count))
    where, shape = (campaign[at], slot[at]), (count, len(rate))
    return np.array(
        [coo_array((x, where), shape) @ rate for x in (share[at] * spend[at], share[at])]
    )
