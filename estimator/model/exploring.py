"""How much to explore: how draws differ from the posterior, and what traffic is spread evenly.

Thompson sampling explores as if every lesson paid for ever, and spends much on long shots. The
best policy for a finite future is nearer to a Gittins index, which adds a bonus for doubt and then
takes the highest. So a draw is the mean, plus a bonus, plus less noise than the posterior has.

Each form has its reason below. The values were tuned on the arena's tuning seeds.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from estimator.arrays import Bools, Floats
from estimator.model.distributions import Distribution
from estimator.model.factors import Layout
from estimator.model.interface import State

# The bonus and the noise, in deviations of the doubt that is worth exploring. Where clicks are
# scarce, a contender needs much of the traffic: a large bonus gives it that. Where they flood in,
# a sliver settles its doubt: wide noise gives slivers to many.
SCARCE_BONUS, SCARCE_NOISE = 1.15, 0.45
FLOODED_BONUS, FLOODED_NOISE = 0.38, 0.72
FLOOD = 10.0  # how many times over one period's clicks settle a doubt, halfway between the two
# A doubt is half worth exploring if it could be settled this many times before it goes stale.
PAYBACK = 6.0
HORIZON = 300.0  # the periods after which it goes stale even where nothing is seen to change

WATCH = 45.0  # the worth of noticing that a losing arm has changed, over the cost of looking
THIN = 200.0  # with fewer clicks a period, a watch would see too little, and the draws do the work
STREAM = 20.0  # the clicks in which a change shows at once, so that no watch needs more
LEAST_EXPLORE, MOST_EXPLORE = 0.0001, 0.02  # no arm starves, and none costs more than the textbook

TRIAL = 4.0  # the even shares that an arm may get on no evidence
PROVEN = 0.7  # the part of the doubt about an arm that must be settled before it may take a slot

_PACE = 1 / 12  # the weight of the newest period in a slot's clicks


class Doubt(NamedTuple):
    variance: Floats  # of log CTR
    clicks: Floats  # that could be spent on it in a period
    drift: float | Floats  # what a period adds to it


def slot_clicks(state: State, clicks: Floats) -> Floats:
    """For each pair, its slot's clicks in a period, lately."""
    slot = state.layout.slot
    before, now = slot.highest(state["slot_clicks"]), np.maximum(slot.sum(clicks), 0)
    return slot.spread(np.where(before > 0, before + _PACE * (now - before), now))


def draws(
    posterior: Distribution, doubts: Sequence[Doubt], turnover: float = 0.0
) -> tuple[Distribution, dict[str, Floats]]:
    """What shares are drawn from, and its columns. `turnover` is the rate at which arms end."""
    total, worthwhile, gains = np.zeros((3, len(doubts[0].variance)))
    for variance, clicks, drift in doubts:
        gain = variance * (clicks + 0.01)
        settled = gain / (1 + gain)  # in one period
        stale = 1 / HORIZON + turnover + drift / (variance + 1e-9)
        worthwhile += variance * settled / (settled + PAYBACK * stale)
        total += variance
        gains += gain
    reach, flooded = np.sqrt(np.maximum(worthwhile / total, 1e-4)), gains / (gains + FLOOD)
    optimism = reach * (SCARCE_BONUS + flooded * (FLOODED_BONUS - SCARCE_BONUS))
    sharpening = (reach * (SCARCE_NOISE + flooded * (FLOODED_NOISE - SCARCE_NOISE))) ** -2
    sampled = posterior.raised(optimism).sharpened(sharpening)
    return sampled, {"optimism": optimism, "sharpening": sharpening}


def trial(layout: Layout, live: Bools, settled: Floats) -> Floats:
    """Without such a cap, narrow draws let a handful of clicks single one arm out of a crowd."""
    arms = np.maximum(layout.slot.total(live.astype(float)), 1)
    return TRIAL / arms + np.maximum(settled, 0) / PROVEN


def even_spread(
    layout: Layout, live: Bools, here: Floats, everywhere: Floats, drift: float
) -> Floats:
    """Each slot's `explore`: a watch on its arms, given its clicks and those of all their slots.

    A watch costs in proportion to its share, and the delay in noticing a change in inverse
    proportion: hence the root.
    """
    watch = np.sqrt(WATCH * drift * everywhere) / (everywhere + THIN)
    watch = np.minimum(watch, STREAM / (here + 0.01))
    return np.minimum(LEAST_EXPLORE + layout.slot.sum(watch * live), MOST_EXPLORE)
