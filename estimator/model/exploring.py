"""How much to explore: how draws differ from the posterior, and what traffic is spread evenly.

Thompson sampling explores as if every lesson paid for ever, and spends much on long shots. The
best policy for a finite future is nearer to a Gittins index: it adds a bonus for doubt, and then
takes the highest. So a draw is the mean, plus a bonus, plus less noise than the posterior has.

The values were tuned on the arena's tuning seeds, and regret is flat around each of them.
"""

from collections.abc import Sequence

import numpy as np

from estimator.arrays import Bools, Floats
from estimator.model.distributions import Distribution
from estimator.model.factors import Layout
from estimator.model.interface import State

OPT2, NOISE2, TURN, THIN, OWN = 0.3, 0.68, 1.0, 200, 1.0
OPTIMISM = 1.05  # the bonus, in deviations of the doubt that is worth exploring
NOISE = 0.41  # the draws' deviation, in the same units: it keeps shares steady, and splits ties
HORIZON = 300  # the periods for which a lesson is taken to pay, where nothing changes
PAYBACK = 6.0  # how many times over its life's traffic must settle a doubt, for half of it to count
FLOOD = 10.0  # the same for one period's, past which a smaller share teaches as much
WATCH = 0.2  # the worth of noticing that a losing arm has changed, over the cost of looking
STREAM = 10.0  # the clicks in which a change shows at once, so that no watch needs more
LEAST_EXPLORE, MOST_EXPLORE = 0.0001, 0.02

_PACE = 1 / 12  # the weight of the newest period in a slot's clicks


def slot_clicks(state: State, clicks: Floats) -> Floats:
    """For each pair, its slot's clicks in a period, lately."""
    slot = state.layout.slot
    before, now = slot.highest(state["slot_clicks"]), np.maximum(slot.sum(clicks), 0)
    return slot.spread(np.where(before > 0, before + _PACE * (now - before), now)) + 0 * clicks


def draws(
    posterior: Distribution, doubts: Sequence[tuple[Floats, Floats]], change: float
) -> tuple[Distribution, dict[str, Floats]]:
    """`doubts` are the parts of a variance of log CTR, each with the clicks that could be spent on
    it in a period. `change` is the rate at which lessons go stale."""
    gains = [doubt * (clicks + 0.01) for doubt, clicks in doubts]
    slow = PAYBACK * (1 / HORIZON + change)
    worth = sum(
        w * doubt * gain / (gain + slow) for (doubt, _), gain, w in zip(doubts, gains, (OWN, 1))
    )
    reach = np.sqrt(np.maximum(worth / sum(doubt for doubt, _ in doubts), 1e-4))
    flooded = sum(gains) / (sum(gains) + FLOOD)
    optimism = reach * (OPTIMISM + flooded * (OPT2 - OPTIMISM))
    sharpening = (reach * (NOISE + flooded * (NOISE2 - NOISE))) ** -2
    sampled = posterior.raised(optimism).sharpened(sharpening)
    return sampled, {"optimism": optimism, "sharpening": sharpening}


def even_spread(
    layout: Layout, live: Bools, clicks: Floats, pooled_clicks: Floats, change: float
) -> Floats:
    """Each slot's `explore`: a watch on its losing arms, given the clicks of its slot and of all
    slots that show them. Watching costs in proportion to its share, and the delay in noticing a
    change in inverse proportion: hence the root."""
    watch = np.minimum(np.sqrt(WATCH * change * pooled_clicks) / (pooled_clicks + THIN), STREAM / (clicks + 0.01))
    return np.minimum(LEAST_EXPLORE + layout.slot.sum(watch * live), MOST_EXPLORE)
