"""The ages of outcomes in ready-made reports, going by how their totals grew between runs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from estimator.arrays import Floats, Ints
from estimator.model.delays import Seen

OLDEST_AGE = 168  # periods; a week of hours
PERIODS_KEPT = 2 * OLDEST_AGE
_BACKFILL = 3.0  # a run that saw this many times the growth of all others together


class Sightings(NamedTuple):
    """An arm's totals in a period, from each run that found them new or changed."""

    arm: Ints
    period: Ints
    closed_before: Ints  # the run's
    views: Floats
    outcomes: Floats


def seen_in(sightings: Sightings, closed_before: int, names: Sequence[object]) -> Seen:
    order = np.lexsort(sightings[2::-1])
    arm, period, run, views, outcomes = (column[order] for column in sightings)
    again = (np.diff(arm, prepend=-1) == 0) & (np.diff(period, prepend=0) == 0)
    earlier, viewed = np.roll(outcomes, 1) * again, np.roll(views, 1) * again
    runs, index = np.unique(run, return_inverse=True)
    after, by = runs[index - 1] - 1 - period, run - 1 - period
    # Outcomes that come late with their views leave the rate as it was.
    grown = (outcomes - earlier * views / np.maximum(viewed, 1)) * (viewed > 0) * (by <= OLDEST_AGE)
    by_run = np.maximum(np.bincount(index, grown), 0)
    grown *= (by_run <= _BACKFILL * (by_run.sum() - by_run))[index]
    # Corrections go both ways, so only an arm's net growth at an age counts.
    span = np.unique((arm * PERIODS_KEPT + after) * PERIODS_KEPT + by, return_inverse=True)[1]
    rises = np.bincount(span, np.maximum(grown, 0))
    net = np.maximum(np.bincount(span, grown), 0) / np.maximum(rises, 1e-12)
    grown = np.maximum(grown, 0) * net[span]
    new, oldest = outcomes - earlier, closed_before - 1 - period
    return Seen(
        np.tile(arm, 3),
        np.concatenate([np.where(grown > 0, after, by), by, oldest]),
        np.concatenate([by, by, oldest]),
        np.concatenate([grown, new - grown, -new]),
        names,
    )
