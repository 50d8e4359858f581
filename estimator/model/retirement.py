"""Which arms have stopped running, where no list says so. Its columns ride in the model's state."""

from datetime import timedelta

import numpy as np

from estimator.arrays import Bools, Floats, Ints
from estimator.model.interface import Counts, State

DAY = timedelta(days=1)

# An arm retires once it has gone unseen for a week of its slot's traffic, in this many periods,
# which should have brought it this many views at its share.
MISSED_PERIODS = 7
OWED_VIEWS = 30
# A day is enough once this many new arms have come since, if it is owed those views or they are
# most of what the slot has shown since.
NEWCOMERS = 10
DORMANT_DAYS = 14  # unseen, after which an arm that is not served leaves the state


def note_absences(state: State, counts: Counts, plan: Floats | None) -> State:
    """`plan` is each pair's published share, or NaN. Failing that, its share is what it had."""
    slot, seen, now = state.layout.slot, counts.views > 0, float(counts.period)
    traffic, known = slot.total(counts.views), state["views_seen"] > 0
    views = state["views_seen"] + counts.views
    share = np.where(seen, views / np.maximum(slot.total(views), 1), state["due_share"])
    if plan is not None:
        share = np.where(np.isnan(plan), share, plan)
    missed = known & ~seen & (traffic > 0)
    return state | {
        "views_seen": views,
        "due_share": share,
        "first_seen": np.where(known, state["first_seen"], now * seen),
        "last_seen": np.where(seen, now, state["last_seen"]),
        "missed_periods": (state["missed_periods"] + missed) * ~seen,
        "first_missed": np.where(
            missed & (state["missed_periods"] == 0), now, state["first_missed"]
        ),
        "owed_views": (state["owed_views"] + missed * share * traffic) * ~seen,
    }


def retired(state: State, day: int) -> Bools:
    """`day` is the number of periods in one."""
    absence, owed = _absence(state), state["owed_views"] >= OWED_VIEWS
    gone = (absence >= 7 * day) & (state["missed_periods"] >= MISSED_PERIODS) & owed
    if (suspects := ~gone & (absence >= day)).any():
        newcomers, shown = (_later(state, name, suspects) for name in ("first_seen", "last_seen"))
        gone[suspects] = (newcomers >= NEWCOMERS) & (owed[suspects] | (2 * newcomers >= shown))
    return gone


def dormant(state: State, day: int, plan: Floats | None, window: int = 0) -> Bools:
    """An arm stays for as long as its outcomes may come: the `window`."""
    long_unseen = _absence(state) >= max(DORMANT_DAYS * day, window + 1)
    if not long_unseen.any():
        return long_unseen
    return long_unseen & (retired(state, day) if plan is None else np.isnan(plan))


def _absence(state: State) -> Floats:
    """The periods from the first that the arm missed to the last in which its slot had traffic."""
    slot = state.layout.slot
    newest = slot.spread(
        slot.highest(np.where(state["views_seen"] > 0, state["last_seen"], -np.inf))
    )
    return np.where(state["missed_periods"] > 0, newest - state["first_missed"] + 1, 0)


def _later(state: State, column: str, rows: Bools) -> Ints:
    """For each of the rows, how many of its slot's arms have `column` after its last view."""
    slot, known = state.layout.slot.key, state["views_seen"] > 0
    start = state["first_seen"][known].min()
    width = state["last_seen"][known].max() - start + 1
    keys = np.sort((slot * width + state[column] - start)[known])
    after = np.searchsorted(keys, (slot * width + state["last_seen"] - start)[rows], "right")
    return np.asarray(np.searchsorted(keys, (slot[rows] + 1) * width) - after)
