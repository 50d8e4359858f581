"""How far a rate differs between arms, from its sums alone."""

import numpy as np

from estimator.arrays import Floats
from estimator.model.climbing import climb
from estimator.model.factors import Layout
from estimator.model.pooling import Evidence, pool
from estimator.model.traits import NO_TRAITS

_DOUBT = 1.5  # the deviation of the log of a variance about its guess


def timeless(layout: Layout, clicks: Floats, views: Floats) -> Evidence:
    return Evidence(clicks, views, [np.zeros(len(layout))] * len(layout.factors))


def fit_spreads(
    layout: Layout, clicks: Floats, views: Floats, guess: dict[str, float]
) -> tuple[dict[str, float], float]:
    """The likeliest variances of pairs and arms, traits aside, and their log likelihood."""
    layout, start = layout.with_traits(NO_TRAITS), {name: guess[name] for name in ("pair", "arm")}

    def score(candidates: dict[str, Floats]) -> Floats:
        many = layout.copies(count := len(candidates["pair"]))
        evidence = timeless(many, np.tile(clicks, count), np.tile(views, count))
        tried = {name: values.repeat(len(layout)) for name, values in candidates.items()}
        likelihood = pool(many, evidence, {**guess, **tried}, score=True).log_likelihood
        assert likelihood is not None
        return many.level.sum(likelihood)

    found = climb(score, start, start, _DOUBT)
    return found, float(score({name: np.array([value]) for name, value in found.items()})[0])
