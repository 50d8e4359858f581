"""What is known of slots and arms before any view: the parts of their keys, and their features."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from estimator.arrays import Ints


class Traits(NamedTuple):
    """Under each trait's name, a code for the value that each slot, or each arm, has."""

    slot: Mapping[str, Ints] = {}
    arm: Mapping[str, Ints] = {}

    def take(self, slots: Ints, arms: Ints) -> "Traits":
        """For some of the slots and arms, in codes with no gaps."""
        return Traits(
            {name: dense(codes[slots]) for name, codes in self.slot.items()},
            {name: dense(codes[arms]) for name, codes in self.arm.items()},
        )


NO_TRAITS = Traits()


def dense(codes: Ints) -> Ints:
    if codes.max(initial=0) > 4 * len(codes):
        return np.unique(codes, return_inverse=True)[1]
    return np.asarray(np.cumsum(np.bincount(codes) > 0)[codes] - 1)  # with no sort
