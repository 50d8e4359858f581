"""What part of a period's clicks is in by each age, going by how its totals grew between runs."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from estimator.arrays import Floats, Ints

OLDEST_AGE = 168  # periods; a week of hours
SIGHTINGS_KEPT = 96
_MATURE = 0.99  # what is still to come after this is not worth going over the period again


class Totals(NamedTuple):
    """Those of the newest periods that have counts, oldest first, as one run saw them."""

    closed_before: int
    period: Ints
    views: Floats
    clicks: Floats

    def newest(self, periods: int) -> "Totals":
        rows = self.period >= self.closed_before - periods
        return Totals(self.closed_before, self.period[rows], self.views[rows], self.clicks[rows])


def learn_maturity(sightings: list[Totals]) -> tuple[float, ...]:
    """From age 0 to the last at which clicks are missing. Sightings are in order of time."""
    before, after = np.zeros((2, len(sightings), OLDEST_AGE))
    waited = np.zeros(len(sightings), dtype=np.int64)
    for run, (then, now) in enumerate(pairwise(sightings)):
        period, old, new = np.intersect1d(then.period, now.period, True, return_indices=True)
        ages, waited[run] = then.closed_before - 1 - period, now.closed_before - then.closed_before
        # Clicks that come late with their views leave the rate as it was.
        before[run, ages] = then.clicks[old] * now.views[new] / np.maximum(then.views[old], 1)
        after[run, ages] = now.clicks[new] * (then.views[old] > 0)
    maturity = np.ones(OLDEST_AGE + 1)
    growing = np.flatnonzero((after > before).any(axis=0))
    for age in range(growing.max(initial=-1), -1, -1):
        final = after[:, age] / np.maximum(maturity[np.minimum(age + waited, OLDEST_AGE)], 0.01)
        # One backfill is no delay, so the run that saw the most growth is left out.
        usual = np.arange(len(final)) != np.argmax(after[:, age] - before[:, age])
        share = before[usual, age].sum() / total if (total := final[usual].sum()) else 1.0
        maturity[age] = min(share, maturity[age + 1])
    return tuple(maturity[maturity < _MATURE].round(3).tolist())
