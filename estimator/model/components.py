"""How much each factor matters, where many cross: by the exact likelihood of a sample's readings.

The factorisation in `effects` is too rough to tell such factors apart. A sample is small enough to
write out the covariance of its pairs.
"""

from collections.abc import Mapping

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from estimator.arrays import Floats
from estimator.model.factors import ARM_TRAIT, SUITS, Layout
from estimator.model.pooling import LEVEL_VARIANCE, Evidence, overall_rate, rough_prior
from estimator.model.readings import reading

_KINDRED_DOUBT = 2.2  # of the log of what a kind of factor is worth at all: perhaps nothing
_CAUTION = 0.5  # deviations above the likeliest
_MOST_ROUNDS = 12
_SETTLED = 0.05  # a step in the logs of the variances


def variance_components(
    layout: Layout,
    evidence: Evidence,
    start: Mapping[str, float],
    guess: Mapping[str, float],
    doubt: float,
) -> dict[str, float]:
    """The likeliest of those named in `guess`, under a log-normal prior about it.

    Each round is a Newton step on the average information.
    """
    seen, ones = evidence.views > 0, np.ones(len(layout))
    clicks, views = evidence.clicks[seen], evidence.views[seen]
    together = {f.name: f.key[seen, None] == f.key[seen] for f in (layout.pair, *layout.pooled)}
    known = LEVEL_VARIANCE * together["level"]
    for factor, loading in zip(layout.factors, evidence.loadings, strict=True):
        known = known + together[factor.name] * np.outer(loading[seen], loading[seen])
    shapes = np.array([together[name] for name in guess], dtype=float)

    base = np.log(overall_rate(layout, evidence.clicks, evidence.views))[seen]
    expected = np.log(rough_prior(layout, evidence.clicks, evidence.views, start)[1] * ones)[seen]
    prior = np.linalg.inv(_prior_covariance(list(guess), doubt))
    centre, point = np.log([[guess[name], start[name] or guess[name]] for name in guess]).T
    for _ in range(_MOST_ROUNDS):
        variances = np.exp(point)
        distance, fitted = reading(clicks, views * np.exp(expected), variances[0])
        distance += expected - base
        covariance = known + np.tensordot(variances, shapes, 1) + np.diag(1 / fitted)
        inverse = cho_solve(cho_factor(covariance), np.eye(len(clicks)))
        pull = inverse @ distance
        left = pull * (1 / fitted + variances[0])
        expected += np.clip(base + distance - left - expected, -1, 1)
        effects = variances[:, None] * (shapes @ pull)
        slope = (effects @ pull - variances * np.tensordot(shapes, inverse)) / 2
        slope -= prior @ (point - centre)
        # Damped, since the likelihood of a variance is flat near 0.
        bend = effects @ inverse @ effects.T / 2 + prior
        point += (step := np.linalg.solve(bend + np.diag(np.abs(slope)), slope))
        if np.abs(step).max() < _SETTLED:
            break
    if not layout.traits.slot:
        # Too small a variance stops the exploring that would correct it. Segments keep that going.
        point += _CAUTION * np.sqrt(np.diag(np.linalg.inv(bend)))
    return {name: float(f"{x:.3g}") for name, x in zip(guess, np.exp(point), strict=True)}


def _prior_covariance(names: list[str], doubt: float) -> Floats:
    """Where one part of the slots matters, the next is likelier to; and so for arms' traits."""
    kinds = [("pair", SUITS), (ARM_TRAIT,), ("slot",)]
    kin = np.array([[name.startswith(starts) for name in names] for starts in kinds])
    return np.asarray(doubt**2 * np.eye(len(names)) + _KINDRED_DOUBT**2 * (kin.T @ kin))
