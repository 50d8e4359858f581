"""How much to explore: how far draws are sharpened, and how much traffic is spread evenly.

The constants were tuned on the arena's tuning seeds. Regret is flat around each of them.
"""

from typing import TypeVar

import numpy as np

from estimator.arrays import Floats
from estimator.model.beliefs import Evidence
from estimator.model.parameters import Dynamics
from estimator.model.tracking import Singles

Array = TypeVar("Array", Floats, Singles)

MOST_EXPLORE = 0.02
_BASE_EXPLORE = 0.0016

_LEAST_SHARPENING, _MOST_SHARPENING = 1.0, 20.0
_POOLED_SHARPENING = 3.0
_HORIZON = 300.0  # the most periods over which a lesson is expected to pay
_PAYBACK, _STALENESS = 250.0, 0.5
_FLOOD, _FLOOD_SHARPENING = 6.0, 0.75

_WATCH, _PAIR_WATCH = 0.65, 0.135
_RARE_JUMPS = 1.2e-3  # a lower rate than this is mostly the first guess
_RESTLESS, _RESTLESS_SHARPENING = 8.0, 15.0
_STREAM = 3.0  # clicks in a period, for each arm of a restless slot


def sharpening(gain: Array, change: float) -> Array:
    """The factor that divides a draw's variance.

    `gain` is what one period's whole traffic would teach about an arm, over what is known of it,
    and `change` is the rate at which lessons go stale. Where a lesson would take longer to learn
    than it lasts, draws are nearly greedy; where it soon pays, they are nearly Thompson's.
    """
    too_slow = np.sqrt(_PAYBACK * (_STALENESS * change + 1 / _HORIZON) / (gain + 1e-9))
    return np.minimum(_LEAST_SHARPENING + too_slow, _MOST_SHARPENING)


def even_spread(clicks: Floats, watch: float | Floats = 0.0) -> Floats:
    """Each slot's `explore`, given its clicks in a period."""
    return np.asarray(np.minimum(_BASE_EXPLORE / np.sqrt(1 + clicks) + watch, MOST_EXPLORE))


def exploration(
    evidence: Evidence, dynamics: Dynamics, clicks: Floats, own: Singles, shared: Singles
) -> tuple[Singles, Floats]:
    """The variance of each pair's draws, and each slot's `explore`.

    `clicks` are each slot's in a period. A pair's doubt is its `own`, and that `shared` with its
    arm in other slots. Luck is left out: it cannot be learned, so it is no reason to explore.
    """
    slot, arm, live = evidence.slot, evidence.arm, evidence.live
    own_change = dynamics.pair_drift + dynamics.pair_jumps
    arm_change = dynamics.arm_drift + dynamics.arm_jumps
    here = clicks.astype(np.float32)[slot]
    everywhere = np.bincount(arm, here * live).astype(np.float32)[arm]
    variance = own / sharpening(own * here, own_change)
    # As far as other slots help to settle the shared doubt, this one need explore less for it.
    gain = shared * everywhere
    alone = sharpening(gain, arm_change)
    together = _POOLED_SHARPENING * (alone + _FLOOD_SHARPENING * np.log1p(gain / _FLOOD))
    helped = 1 - here / np.maximum(everywhere, here)
    variance += shared / (alone + helped * (together - alone))

    # Where CTRs move by more in a period than its clicks could measure, a thin and steady stream
    # of views for each arm teaches as much as a large share would.
    step = 2 * (dynamics.pair_variance * own_change + dynamics.arm_variance * arm_change)
    restless = 1 / (1 + (_RESTLESS / (clicks * (step + dynamics.overdispersion))) ** 2)
    variance /= (1 + _RESTLESS_SHARPENING * restless)[slot]

    arms = np.bincount(slot, live)
    pooled = np.maximum(np.bincount(slot, everywhere * live) / np.maximum(arms, 1), clicks)
    watch = _watch_for_jumps(dynamics, clicks, pooled) + _STREAM * restless / clicks
    return variance, even_spread(clicks, arms * watch)


def _watch_for_jumps(dynamics: Dynamics, clicks: Floats, pooled_clicks: Floats) -> Floats:
    """The share that it pays to give a losing arm, to notice if it has improved at a stroke.

    Watching costs in proportion to its share, and the delay in inverse proportion: hence the root.
    """

    def hazard(jumps: float) -> float:
        return jumps**2 / (jumps + _RARE_JUMPS)

    shared = dynamics.arm_variance * hazard(dynamics.arm_jumps) / pooled_clicks
    own = _PAIR_WATCH * dynamics.pair_variance * hazard(dynamics.pair_jumps) / clicks
    return np.asarray(_WATCH * np.sqrt(shared + own))
