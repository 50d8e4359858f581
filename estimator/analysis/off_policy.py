"""What one policy would have earned, estimated from the logs of another."""

from dataclasses import dataclass

import numpy as np

from estimator.analysis.interval import score_interval
from estimator.arrays import Floats


@dataclass(frozen=True)
class Decisions:
    """One entry per group of logged views that share an arm and a probability."""

    views: Floats
    rewards: Floats  # their sum
    spread: Floats  # the squared distances of their rewards from their mean
    propensity: Floats  # the probability with which the logging policy showed the arm
    share: Floats  # the probability with which the replayed policy would have
    predicted: Floats  # the model's expected reward for the arm
    predicted_policy: Floats  # and for the replayed policy, over all arms

    @property
    def weights(self) -> Floats:
        return self.share / self.propensity

    @property
    def effective_views(self) -> float:
        """The number of unweighted views that would be as informative (Kish)."""
        squares = self.views @ self.weights**2
        return float((self.views @ self.weights) ** 2 / squares) if squares else 0.0


@dataclass(frozen=True)
class Estimate:
    """A reward per view, with its 95% interval."""

    estimator: str
    value: float
    low: float
    high: float


def estimates(logged: Decisions) -> list[Estimate]:
    """The logs' own mean, then the IPS, self-normalised and doubly robust estimates."""
    weights, views = logged.weights, logged.views
    mean_weight = float(views @ weights / views.sum())
    normalised = weights / mean_weight if mean_weight else weights
    self_normalised = normalised @ logged.rewards / views.sum()
    return [
        _mean("logged", logged, np.ones_like(weights), 0.0),
        _mean("ips", logged, weights, 0.0),
        _mean("snips", logged, normalised, (1 - normalised) * self_normalised),
        _mean("dr", logged, weights, logged.predicted_policy - weights * logged.predicted),
    ]


def reward_variance(logged: Decisions) -> float:
    """Of one logged view's reward."""
    return _squares(logged, np.ones_like(logged.views), -_rate(logged)) / float(logged.views.sum())


def _rate(logged: Decisions) -> float:
    return float(logged.rewards.sum() / logged.views.sum())


def _squares(logged: Decisions, weights: Floats, offset: Floats | float) -> float:
    """The sum over views of (weight × reward + offset)²."""
    means = weights * logged.rewards / logged.views + offset
    return float(logged.views @ means**2 + logged.spread @ weights**2)


def _mean(name: str, logged: Decisions, weights: Floats, offset: Floats | float) -> Estimate:
    """Each estimator is a mean over views of weight × reward + offset."""
    views = float(logged.views.sum())
    value = float((weights * logged.rewards + offset * logged.views).sum()) / views
    jumps = [0.0, 0.0]
    if logged.rewards.min() >= 0 and logged.rewards.any():
        one_reward = reward_variance(logged) / _rate(logged)
        jumps = [
            one_reward * float(among @ weights**2 / (among @ weights or 1))
            for among in (logged.views, logged.rewards)
        ]
    below, above = score_interval(_squares(logged, weights, offset - value), *jumps)
    return Estimate(name, value, value + below / views, value + above / views)
