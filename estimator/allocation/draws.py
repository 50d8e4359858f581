"""What a Thompson draw ranks: a reward from each arm's distribution, times a bid."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from estimator.allocation.blocks import blocks_of
from estimator.arrays import Bools, Floats, Ints
from estimator.model.distributions import Beta, Distribution, Gamma, Normal, StudentT


class Draws(NamedTuple):
    distribution: Distribution
    bid: Floats | None

    def moments(self) -> tuple[Floats, Floats, Floats]:
        """The mean, standard deviation and skewness. A Student's t is taken for a normal."""
        match self.distribution:
            case Gamma(shape, rate):
                deviation, skew = np.sqrt(shape) / rate, 2 / np.sqrt(shape)
            case Beta(a, b):
                deviation = np.sqrt(a * b / (a + b + 1)) / (a + b)
                skew = 2 * (b - a) * np.sqrt((a + b + 1) / (a * b)) / (a + b + 2)
            case Normal(_, scale) | StudentT(_, _, scale):
                deviation, skew = scale, np.zeros(len(scale))
        bid = 1 if self.bid is None else self.bid
        return self.distribution.mean() * bid, deviation * bid, skew

    def replaced(self, which: Bools, mean: Floats, deviation: Floats) -> "Draws":
        """Some arms' draws get another mean and standard deviation, in the same family."""

        def put(old: Floats, new: Floats | float) -> Floats:
            values = old.astype(float)
            values[which] = new
            return values

        bid = np.ones(len(which)) if self.bid is None else self.bid
        shape = (mean / np.maximum(deviation, 1e-6 * np.abs(mean) + 1e-300)) ** 2
        match old := self.distribution:
            case Gamma():
                return Draws(Gamma(put(old.shape, shape), put(old.rate, shape / mean)), put(bid, 1))
            case Beta():
                rate = old.take(which).mean()
                a = np.maximum((1 - rate) * shape - rate, 0.01)
                return Draws(Beta(put(old.a, a), put(old.b, a / rate - a)), put(bid, mean / rate))
            case Normal() | StudentT():
                new = replace(old, centre=put(old.centre, mean), scale=put(old.scale, deviation))
                return Draws(new, put(bid, 1))


def with_moments(mean: Floats, deviation: Floats, skew: Floats) -> Distribution:
    """Draws again from what was published of them."""
    if not skew.any():
        return Normal(mean, deviation)
    mean = np.maximum(mean, 1e-30)
    shape = (mean / np.maximum(deviation, 1e-6 * mean)) ** 2
    return Gamma(shape, shape / mean)


def ranks(worth: Floats, slot: Ints) -> Ints:
    """From 1 for each slot's highest. Of equals, the earlier comes first."""
    rank = np.empty(len(slot), np.int64)
    for pairs in blocks_of(slot, scale=10):
        order = np.argsort(-worth[pairs], axis=1, kind="stable")
        rank[pairs[:, :1] + order] = np.arange(1, pairs.shape[1] + 1)
    return rank
