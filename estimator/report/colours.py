"""One colour for each arm, the same in every slot."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

# All show on white and on black. The first six are Okabe and Ito's, a little adjusted, and stay
# apart under colour blindness.
PALETTE = (
    *("#1f7fd1", "#e69f00", "#009e73", "#d66fae", "#5cc1ee", "#d9480f", "#8a63d2", "#8fb31d"),
    *("#a5714b", "#e5446d", "#2fd0b5", "#5b6ee1", "#d8c425", "#b5359c", "#3f8f9b", "#ff9478"),
    *("#4a9b2f", "#bfa2f2", "#8c8430", "#b34747"),
)


def assign_colours(slots: Sequence[Sequence[dict[str, Any]]]) -> None:
    """Give each arm the colour that clashes least. Clashes among first arms count most."""
    places = defaultdict(list)
    for slot, arms in enumerate(slots):
        for place, arm in enumerate(arms):
            places[arm["arm"]].append((slot, place))
    taken = np.zeros((len(slots), len(PALETTE)))
    for own in places.values():
        within, rank = np.array(own).T
        weight = 1 / (1 + rank)
        colour = (weight @ taken[within]).argmin()
        taken[within, colour] += weight
        for slot, place in own:
            slots[slot][place]["colour"] = PALETTE[colour]
