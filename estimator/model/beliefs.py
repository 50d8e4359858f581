"""What goes into the model and what comes out: one array entry per slot and arm."""

from collections.abc import Mapping
from dataclasses import dataclass

from estimator.arrays import Bools, Floats, Ints
from estimator.model.distributions import Distribution


@dataclass(frozen=True)
class Evidence:
    """The `evidence` table, ordered by slot and then arm."""

    slot: Ints  # 0, 1, 2, ... with no gaps
    arm: Ints  # an arm has the same code in every slot
    live: Bools
    sums: Mapping[str, Floats]  # by column name; all 0 for a listed arm with no data yet


@dataclass(frozen=True)
class Beliefs:
    """What the model makes of the evidence."""

    posterior: Distribution  # gives `prob_best`
    coming: Distribution  # gives `mean` and its interval: it adds the doubt that all arms share
    sampled: Distribution  # gives `share`; the same object unless draws are sharpened
    explore: Floats  # per slot; used where the settings leave `explore` out
    columns: Mapping[str, Floats]  # for `posterior`: mean, mean_low, mean_high and adjustments
