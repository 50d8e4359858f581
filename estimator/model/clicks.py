"""The learned model of clicks: from sums at several memories to each pair's CTR."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from msgspec.structs import astuple

from estimator.arrays import Floats
from estimator.model.beliefs import Beliefs, Evidence
from estimator.model.distributions import Beta, Gamma
from estimator.model.exploring import exploration
from estimator.model.parameters import MEMORIES, Parameters
from estimator.model.tracking import Singles, Tracker, slot_rates, stretch_of

_AGE = 0.64  # a stretch's age, as a part of the sum of the two memories that bound it


def believe_clicks(evidence: Evidence, parameters: Parameters, *, bounded: bool) -> Beliefs:
    """With `bounded`, a view has at most one click, and the posterior is a Beta."""
    dynamics = parameters.dynamics
    tracker, jumped = _track(evidence, parameters, bounded)
    own, shared = tracker.own_variance[0], tracker.arm_sd[0] ** 2
    factor = parameters.period_factor
    mean = np.exp(tracker.log_ctr[0], dtype=np.float64) * factor

    def distribution(mean: Floats, variance: Singles) -> Gamma | Beta:
        return _beta(mean, variance) if bounded else _gamma(mean, variance)

    # What all of a slot's arms share widens each interval, but cannot change which is best.
    apart = own + shared + dynamics.overdispersion
    coming = distribution(mean, apart + tracker.slot_sd[0] ** 2 + dynamics.shared_swing)
    apart += (tracker.slot_sd - tracker.least_slot_sd())[0] ** 2
    low, high = coming.interval()

    drawn, explore = exploration(
        evidence, dynamics, _clicks_per_period(evidence, parameters), own, shared
    )
    return Beliefs(
        posterior=distribution(mean, apart),
        coming=coming,
        sampled=distribution(mean, drawn),
        explore=explore,
        columns={
            "mean": coming.mean(),
            "mean_low": low,
            "mean_high": high,
            "slot_mean": np.exp(tracker.typical()[0], dtype=np.float64) * factor,
            "arm_lift": np.exp(tracker.arm_lift[0], dtype=np.float64),
            "prob_jumped": jumped.astype(np.float64),
            "sharpening": np.divide(apart, drawn, dtype=np.float64),
        },
    )


def _track(evidence: Evidence, parameters: Parameters, bounded: bool) -> tuple[Tracker, Singles]:
    """The filter as of the coming period, and each pair's chance of a recent jump."""
    slot, sums = evidence.slot, _sums_by_memory(evidence, parameters)
    _, clicks, views = sums[0]
    tracker = Tracker(slot, evidence.arm, clicks, views, np.array([astuple(parameters.dynamics)]))
    # A binomial count varies less than a Poisson one, so it counts for more.
    worth = 1 / np.maximum(1 - slot_rates(slot, clicks, views), 0.05)[slot] if bounded else None
    jumped = []
    for clicks, views, gap, periods in _stretches(sums):
        if worth is not None:
            clicks, views = np.minimum(clicks, views) * worth, views * worth
        tracker.observe(stretch_of(clicks, views, gap, periods))
        jumped.append(tracker.jumped[0])
    tracker.foresee()
    return tracker, np.max(jumped[-2:], axis=0)


def _sums_by_memory(
    evidence: Evidence, parameters: Parameters
) -> list[tuple[float, Floats, Floats]]:
    """Memory, clicks and effective views, the longest memory first."""
    sums = evidence.sums
    # A held run may pair older parameters with sums kept under new settings.
    if not parameters.tracked or f"clicks_{MEMORIES[0]}" not in sums:
        return [(parameters.span(parameters.discount), sums["alpha"], sums["effective_gamma"])]
    return [(n, sums[f"clicks_{n}"], sums[f"views_{n}"]) for n in reversed(MEMORIES)]


def _stretches(
    sums: list[tuple[float, Floats, Floats]],
) -> Iterator[tuple[Floats, Floats, float, float]]:
    """What a memory holds beyond the next shorter one is the counts of about one age."""
    ages = [_AGE * (longer[0] + shorter[0] - 1) + 1 for longer, shorter in pairwise(sums)]
    ages.append(sums[-1][0])
    gaps = -np.diff(ages, prepend=ages[0])
    for (longer, shorter), gap in zip(pairwise(sums), gaps, strict=False):
        yield longer[1] - shorter[1], longer[2] - shorter[2], gap, longer[0] - shorter[0]
    memory, clicks, views = sums[-1]
    yield clicks, views, gaps[-1], memory


def _clicks_per_period(evidence: Evidence, parameters: Parameters) -> Floats:
    """By slot, and above 0."""
    clicks, discount = evidence.sums["alpha"], parameters.discount
    if parameters.tracked and (recent := f"clicks_{MEMORIES[1]}") in evidence.sums:
        clicks, discount = evidence.sums[recent], 1 - 1 / MEMORIES[1]
    return np.maximum(np.bincount(evidence.slot, clicks), 0) / parameters.span(discount) + 1e-3


def _gamma(mean: Floats, variance: Singles) -> Gamma:
    """`variance` is relative to the mean's square."""
    shape = np.reciprocal(variance, dtype=np.float64)
    return Gamma(shape, shape / mean)


def _beta(mean: Floats, variance: Singles) -> Beta:
    # A mean cannot lie nearer to 1 than its own doubt allows.
    mean = np.minimum(mean, 1 / (1 + 2 * variance.astype(np.float64)))
    strength = (1 - mean) / (variance * mean) - 1
    return Beta(mean * strength, (1 - mean) * strength)
