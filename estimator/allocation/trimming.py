"""From the Thompson shares of priced draws to limits that hold each campaign to its pace."""

from dataclasses import dataclass, replace

import numpy as np

from estimator.allocation.drafts import Draft
from estimator.allocation.limits import BOUNDS, PACED, Limit, total
from estimator.allocation.market import Market
from estimator.allocation.prices import Offers, Prices
from estimator.arrays import Floats, Ints

_RESERVE = 1e-14  # the weight of leaving traffic unfilled: below that of any arm with no price


@dataclass(frozen=True)
class Trimmer:
    offers: Offers
    prices: Prices
    ceiling: Floats  # per pair, as are the next two
    guide: Floats  # its share of a page under the stand-in for the integral
    unfilled: Floats  # the part of its slot that the stand-in leaves so

    def market(self, drafts: list[Draft]) -> tuple[Market, Ints, Floats]:
        """A group for each slot and position, with position factors for costs.

        Also gives each entry's pair, and the most that its limits would let it have.
        """
        parts, reserves, groups = [], [], 0
        for draft in drafts:
            slots, positions, _ = draft.target.shape
            low, most = self._range(draft)
            start, unfilled = self._untrimmed(draft, low, most)
            # An arm's one place on a page is shared out among the positions beforehand.
            above, free = start - low, 1 - low.sum(axis=1, keepdims=True)
            above *= np.minimum(free / (above.sum(axis=1, keepdims=True) + 1e-300), 1)
            high = low + above + (free - above.sum(axis=1, keepdims=True)) / positions
            high = most if positions == 1 else np.clip(high, low, most)
            group = groups + np.arange(slots * positions).reshape(slots, positions, 1)
            factor = self.offers.position_factors[:positions, None]
            weight = np.log(start + 1e-11)
            columns = group, draft.pairs[:, None], factor, weight, low, high, most
            parts.append([column.ravel() for column in np.broadcast_arrays(*columns)])
            reserves.append(np.log(unfilled.ravel() + _RESERVE))
            groups += slots * positions
        group, pair, cost, weight, low, high, most = map(np.concatenate, zip(*parts, strict=True))
        campaign, reserve, one = self.offers.campaign[pair], np.hstack(reserves), np.ones(groups)
        return Market(group, campaign, weight, cost, low, high, reserve, one, one), pair, most

    def _range(self, draft: Draft) -> tuple[Floats, Floats]:
        """The limits that a pace must keep. The model's own caps give way to it."""
        low = np.zeros(draft.target.shape)
        high = low + self.ceiling[draft.pairs][:, None]
        paced = (self.offers.campaign[draft.pairs] < len(self.prices.price))[:, None]
        for limit in draft.limits:
            if limit.hard or limit.low_name == "max_step":
                high = np.where(paced | limit.hard, np.clip(limit.high, low, high), high)
                low = np.where(paced | limit.hard, np.clip(limit.low, low, high), low)
                low /= np.maximum(low.sum(axis=1, keepdims=True), 1)
                low /= np.maximum(low.sum(axis=2, keepdims=True), 1)
        return low, high

    def _untrimmed(self, draft: Draft, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """The integral knows neither limits nor unfilled traffic, so there the stand-in decides."""
        places, positions = len(self.offers.position_factors), draft.target.shape[1]
        empty = places * self.unfilled[draft.pairs[:, :1]]
        unfilled = np.clip(empty - (places - 1 - np.arange(positions)), 0, 1)[..., None]
        kept = np.clip(draft.target * (1 - unfilled), low, high)
        wanted = np.maximum(np.minimum(self.guide[draft.pairs][:, None], high) - kept, 0) + 1e-300
        spare = np.maximum(1 - unfilled - kept.sum(axis=2, keepdims=True), 0)
        return kept + wanted * np.minimum(spare / wanted.sum(axis=2, keepdims=True), 1), unfilled

    def limited(self, draft: Draft, share: Floats, high: Floats) -> Draft:
        prices, campaign = self.prices, self.offers.campaign[draft.pairs][:, None]
        share, high = share.reshape(draft.target.shape), high.reshape(draft.target.shape)
        pinned = np.append(prices.pinned, False)[campaign]
        slack = np.append(prices.slack, 1)[campaign]
        ceiling = self.ceiling[draft.pairs][:, None]
        most = np.where(slack == 1, ceiling, share + slack * (high - share))
        if (most == 1).all() and not pinned.any():
            return draft
        pace = Limit(share * pinned, most, PACED[0], PACED[0], hard=True)
        others = [_yielding(limit, pace) for limit in draft.limits]
        limits = [*(x for x in others if x.hard), pace, *(x for x in others if not x.hard)]
        name = BOUNDS.index(PACED[0]) + np.append(prices.binding, 0)[campaign]
        reason = np.where(pinned | (draft.target > most), name, draft.reason).astype(np.int8)
        return replace(draft, limits=limits, reason=reason)


def trimmed(market: Market, prices: Prices) -> Floats:
    share, _, unfilled = market.shares(prices.trim)
    share /= 1 - (unfilled * (unfilled < 1e-6))[market.group]
    share *= np.append(prices.scale, 1)[market.campaign]
    return share.clip(market.low, market.high)


def _yielding(limit: Limit, pace: Limit) -> Limit:
    """It is no conflict if a pace takes a share below its floor, or moves another far."""
    low = np.minimum(limit.low, pace.high)
    if limit.low_name == "explore":
        low = low * (pace.low == 0) * np.minimum((1 - total(pace.low)) / (total(low) + 1e-300), 1)
    if limit.hard:
        return replace(limit, low=low)
    return replace(limit, low=low, waived=np.ones(len(low), dtype=bool))
