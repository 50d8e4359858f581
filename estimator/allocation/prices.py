"""What pacing is told of each arm, and all that it tells each slot."""

from dataclasses import dataclass

import numpy as np

from estimator.arrays import Bools, Floats, Ints


@dataclass
class Prices:
    """One entry per campaign."""

    binding: Ints  # the tightest constraint, as an index into PACED
    price: Floats  # of a unit of spend, or of a view; below 0 for a goal that needs help
    trim: Floats
    slack: Floats  # the part of the traffic that its arms do not get, which they could
    ceiling: Floats  # on its arms' shares
    scale: Floats  # below 1 only where one price could not keep it to all its constraints

    @property
    def pinned(self) -> Bools:
        """Whether its shares are those of its pace."""
        return np.asarray((self.price != 0) | (self.trim != 0) | (self.scale < 1))


@dataclass(frozen=True)
class Offers:
    """One entry per live pair."""

    slot: Ints
    campaign: Ints  # the number of campaigns stands for none
    spend: Floats  # expected of a view at the top position
    low: Floats
    high: Floats
    position_factors: Floats
