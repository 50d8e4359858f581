"""From discounted sums to beliefs about each arm's reward per view."""

from dataclasses import replace

import numpy as np

from estimator.arrays import Floats
from estimator.model import exploring
from estimator.model.beliefs import Beliefs, Evidence
from estimator.model.clicks import believe_clicks
from estimator.model.families import FAMILIES
from estimator.model.parameters import Parameters
from estimator.settings.model import ModelSettings

__all__ = ["Parameters", "believe"]

_TYPICAL_CTR = 0.01  # a view's reward is taken to teach as much as a view at this CTR


def believe(evidence: Evidence, settings: ModelSettings, parameters: Parameters) -> Beliefs:
    if settings.method == "textbook" or not len(evidence.slot):
        return _conjugate(evidence, settings)
    if settings.takes_rewards or settings.prior is not None:
        return _adjusted_conjugate(evidence, settings, parameters)
    return believe_clicks(evidence, parameters, bounded=settings.family == "beta_binomial")


def _conjugate(evidence: Evidence, settings: ModelSettings) -> Beliefs:
    posterior, columns = FAMILIES[settings.family].beliefs(evidence, settings.prior)
    low, high = posterior.interval()
    return Beliefs(
        posterior=posterior,
        coming=posterior,
        sampled=posterior,
        explore=np.full(evidence.slot.max(initial=-1) + 1, exploring.MOST_EXPLORE),
        columns={"mean": posterior.mean(), "mean_low": low, "mean_high": high, **columns},
    )


def _adjusted_conjugate(
    evidence: Evidence, settings: ModelSettings, parameters: Parameters
) -> Beliefs:
    """The conjugate posterior of effective views, with sharpened draws."""
    slot, views = evidence.slot, evidence.sums["effective_gamma"]
    beliefs = _conjugate(replace(evidence, sums={**evidence.sums, "gamma": views}), settings)

    def per_period(values: Floats) -> Floats:
        return np.maximum(np.bincount(slot, values), 0) / parameters.span(parameters.discount)

    traffic = per_period(views)
    clicks = (
        traffic * _TYPICAL_CTR if settings.takes_rewards else per_period(evidence.sums["alpha"])
    )
    sharpening = exploring.sharpening(traffic[slot] / (views + 1), 1 - parameters.discount)
    return replace(
        beliefs,
        sampled=beliefs.posterior.sharpened(sharpening),
        explore=exploring.even_spread(clicks),
        columns={**beliefs.columns, "sharpening": sharpening},
    )
