"""How far a rate differs between arms, from its sums alone."""

import numpy as np

from estimator.arrays import Floats
from estimator.model.climbing import climb
from estimator.model.factors import Layout
from estimator.model.pooling import Evidence, pool

_DOUBT = 1.5  # the deviation of the log of a variance about its guess


def timeless(layout: Layout, clicks: Floats, views: Floats) -> Evidence:
    return Evidence(clicks, views, [np.zeros(len(layout))] * len(layout.factors))


def fit_spreads(
    layout: Layout, clicks: Floats, views: Floats, guess: dict[str, float]
) -> tuple[dict[str, float], float]:
    """The likeliest variances, and their log likelihood. Shared ones keep their proportions."""
    shared = [factor.name for factor in layout.factors if factor.ranks]
    start = {"pair": guess["pair"], "shared": max(sum(guess[name] for name in shared), 1e-6)}

    def variances(pair: Floats, shared_sum: Floats) -> dict[str, Floats]:
        return {name: guess[name] * shared_sum / start["shared"] for name in shared} | {
            "pair": pair
        }

    def score(candidates: dict[str, Floats]) -> Floats:
        many = layout.copies(count := len(candidates["pair"]))
        evidence = timeless(many, np.tile(clicks, count), np.tile(views, count))
        tried = variances(*(candidates[name].repeat(len(layout)) for name in start))
        likelihood = pool(many, evidence, {**guess, **tried}, score=True).log_likelihood
        assert likelihood is not None
        return many.level.sum(likelihood)

    found = {k: np.array([v]) for k, v in climb(score, start, start, _DOUBT).items()}
    best = {name: float(f"{value[0]:.3g}") for name, value in variances(*found.values()).items()}
    return guess | best, float(score(found)[0])
