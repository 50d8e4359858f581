"""From discounted sums to beliefs about each arm's reward per view."""

import numpy as np
from msgspec import Struct

from estimator.model.beliefs import Beliefs, Evidence
from estimator.model.families import FAMILIES
from estimator.settings.model import ModelSettings

MOST_EXPLORE = 0.02


class Parameters(Struct, frozen=True, kw_only=True):
    """What was learned from the counts, or set by the user."""

    discount: float = 0.99


def believe(evidence: Evidence, settings: ModelSettings, parameters: Parameters) -> Beliefs:
    posterior, columns = FAMILIES[settings.family].beliefs(evidence, settings.prior)
    low, high = posterior.interval()
    return Beliefs(
        posterior=posterior,
        sampled=posterior,
        explore=np.full(evidence.slot.max(initial=-1) + 1, MOST_EXPLORE),
        columns={"mean": posterior.mean(), "mean_low": low, "mean_high": high, **columns},
    )
