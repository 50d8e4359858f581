"""How much to explore: how far draws are sharpened, and how much traffic is spread evenly.

The constants were tuned on the arena's tuning seeds.
"""

from typing import TypeVar

import numpy as np

from estimator.arrays import Floats
from estimator.model.parameters import Dynamics
from estimator.model.tracking import Singles

Array = TypeVar("Array", Floats, Singles)

MOST_EXPLORE = 0.02
OPTIMISM = 0.2  # standard deviations that a sharpened draw's centre lies above the mean
ARM_SHARPENING = 1.6  # further, for the doubt that every slot helps to settle

_LEAST_SHARPENING, _MOST_SHARPENING = 1.2, 20.0
_HORIZON = 300.0  # the most periods over which a lesson is expected to pay
_PAYBACK = 160.0
_CHANGE = 0.5
_FLOOD, _FLOOD_SHARPENING = 6.0, 0.75
_BASE_EXPLORE = 0.0017
_WATCH, _PAIR_WATCH = 0.65, 0.13
_RARE_JUMPS = 1.5e-3


def sharpening(gain: Array, change: float) -> Array:
    """The factor that divides a draw's variance.

    `gain` is what one period's whole traffic would teach about an arm, over what is known of it,
    and `change` is the rate at which lessons go stale. Where a lesson would take longer to learn
    than it lasts, draws are nearly greedy. Where a sliver of a period teaches it, a sliver will do.
    """
    too_slow = np.sqrt(_PAYBACK * (_CHANGE * change + 1 / _HORIZON) / (gain + 1e-9))
    factor = _LEAST_SHARPENING + too_slow + _FLOOD_SHARPENING * np.log1p(gain / _FLOOD)
    return np.minimum(factor, _MOST_SHARPENING)


def even_spread(clicks: Floats, watch: float | Floats = 0.0) -> Floats:
    """Each slot's `explore`, given its clicks in a period."""
    return np.asarray(np.minimum(_BASE_EXPLORE / np.sqrt(1 + clicks) + watch, MOST_EXPLORE))


def watch_for_jumps(
    dynamics: Dynamics, arms: Floats, clicks: Floats, pooled_clicks: Floats
) -> Floats:
    """The part of a slot's traffic that it pays to spend on noticing that a loser has improved.

    Watching costs in proportion to its share, and the delay in inverse proportion: hence the root.
    """

    def hazard(jumps: float) -> float:
        return jumps**2 / (jumps + _RARE_JUMPS)  # a low rate is mostly the first guess

    shared = dynamics.arm_variance * hazard(dynamics.arm_jumps) / pooled_clicks
    own = _PAIR_WATCH * dynamics.pair_variance * hazard(dynamics.pair_jumps) / clicks
    return np.asarray(_WATCH * arms * np.sqrt(shared + own))
