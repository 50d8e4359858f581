"""How much more traffic it will take to prove a lift, and which holdout would shorten that."""

from math import inf
from typing import NamedTuple

from estimator.analysis.interval import reach

_HOLDOUTS = (0.02, 0.05, 0.1, 0.2, 0.5)  # none proves a lift sooner than half
_SOON, _NEVER = 14, 3650  # days


class Outlook(NamedTuple):
    """Gains are positive in the direction to be proved. Views are those outside any holdout."""

    gain: float  # so far
    variance: float  # so far
    least_views: float  # more, before there can be any verdict
    effect: float  # a view's expected gain
    noise: float  # the variance of a view's reward
    one_reward: float  # the size of a rare reward, or 0
    unit: float  # see `reach`
    weight: float  # the variance that a view adds to the gain, over `noise`


class Wait(NamedTuple):
    days: float | None = None
    advised_holdout: float | None = None
    days_if_advised: float | None = None


def views_to_proof(outlook: Outlook) -> float:
    """How many more, until the expected gain meets the interval's reach."""
    if outlook.effect <= 0:
        return inf
    # Gain and variance both grow with the views, so the variance is a line in the gain.
    slope = outlook.noise * outlook.weight / outlook.effect
    jump = outlook.one_reward * outlook.weight
    enough = reach(outlook.variance - slope * outlook.gain, slope + jump, outlook.unit)
    return max((enough - outlook.gain) / outlook.effect, outlook.least_views, 0)


def wait_for_proof(outlook: Outlook, views_a_day: float, held_a_day: float) -> Wait:
    """Advises the smallest holdout that gives proof within two weeks, or else the quickest.

    It must save a third of the time, and a day.
    """
    now = min(views_to_proof(outlook) / views_a_day, _NEVER)
    wait, traffic = Wait(now if now < _NEVER else None), views_a_day + held_a_day
    if not held_a_day:  # a first holdout starts the evidence afresh
        outlook = outlook._replace(gain=0, variance=0)
    for holdout in _HOLDOUTS:
        days = views_to_proof(outlook._replace(weight=1 / holdout)) / (traffic * (1 - holdout))
        if days < min(now * 2 / 3, now - 1):
            wait = Wait(wait.days, holdout, days)
            if days <= _SOON:
                break
    return wait
