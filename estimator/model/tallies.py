"""Clicks beside the clicks that were due, and how surprising the gap is."""

from typing import NamedTuple

import numpy as np

from estimator.arrays import Bools, Floats
from estimator.model.factors import Factor
from estimator.model.readings import FAINT


class Deviation(NamedTuple):
    """By group."""

    ratio: Floats  # log(clicks / due)
    size: Floats  # in standard deviations


class Tally(NamedTuple):
    clicks: Floats
    due: Floats

    def only(self, pairs: Bools) -> "Tally":
        return Tally(self.clicks * pairs, self.due * pairs)

    def trusted(self, variance: Floats) -> "Tally":
        """The Poisson counts that would tell as much, given a further variance of their log."""
        trust = 1 / (1 + self.due * variance)
        return Tally(trust * self.clicks, trust * self.due)

    def gap(self, factor: Factor) -> Floats:
        """By group, a quick and generous `Deviation.size` of trusted counts."""
        clicks, due = np.sqrt(factor.sum(self.clicks)), np.sqrt(factor.sum(self.due))
        return np.asarray(2 * np.abs(clicks - due))

    def support(self, factor: Factor, ratio: Floats) -> Floats:
        """By group, the log likelihood ratio of a move by `ratio` against none."""
        return factor.sum(self.clicks) * ratio - factor.sum(self.due) * np.expm1(ratio)

    def deviation(self, factor: Factor, variance: Floats, shared_variance: Floats) -> Deviation:
        seen, due = map(factor.sum, self.trusted(variance))
        pad = 0.3 * np.minimum(due, 1) + FAINT  # so that no clicks have a logarithm
        ratio = np.log((seen + pad) / (due + pad))
        # Counts are worth the precision at which a normal reading has their Poisson deviance.
        worth = (2 * (np.exp(ratio) * (ratio - 1) + 1) + 1e-6) / (ratio**2 + 1e-6)
        precision = 1 / (1 / (self.due * factor.spread(worth) + FAINT) + variance)
        doubt = 1 / factor.sum(precision) + factor.mean(shared_variance, precision)
        return Deviation(ratio, np.abs(ratio) / np.sqrt(doubt))
