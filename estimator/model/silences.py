"""Where views go on but clicks have stopped: in a pair, or in any group that pairs form."""

import numpy as np

from estimator.arrays import Bools, Floats
from estimator.model.interface import State
from estimator.model.readings import FAINT
from estimator.model.tallies import Tally

_SURE = 23.0  # minus the log of one in ten billion: a hold stops a slot, so it must be sure
_DEAD_RATIO = 0.02  # of the clicks due, since a dead feed still logs a stray one


def silences(state: State, now: Tally, luck: float) -> tuple[Bools, dict[str, Floats]]:
    """The silent pairs; and for each grouping, the clicks due since its last."""
    silent, columns = np.zeros(len(state.layout), dtype=bool), {}
    shape = 1 / (1 / (state["alpha"] + FAINT) + luck)  # an arm that never had a click owes none
    for factor in (state.layout.pair, *state.layout.factors):
        name = f"{factor.name}_silence"
        quiet = factor.sum(now.clicks) <= _DEAD_RATIO * factor.sum(now.due)
        columns[name] = owed = factor.spread(quiet) * (state[name] + now.due)
        if factor.sum(owed).max() > _SURE:
            surprise = factor.total(shape * np.log1p(owed / shape))
            silent |= (surprise > _SURE) & (owed > 0)
    return silent, columns
