"""Keeps limited shares possible as pages: over all positions, an arm's shares sum to at most 1.

Arrays are [slots, positions, arms].
"""

from collections.abc import Sequence

import numpy as np

from estimator.allocation.limits import Limit, fill, total
from estimator.arrays import Floats

ROUNDING = 1e-12
UNITS = 1e6  # to a share of 1, which puts the solver's tolerance below ROUNDING
PRIORITY = 100.0  # how much more it costs to break a limit than the next one


def without_repeats(
    share: Floats, target: Floats, low: Floats, high: Floats, limits: Sequence[Limit]
) -> Floats:
    """Takes back what limits gave an arm beyond one place a page, and hands it to the others."""
    share, high = share.copy(), high.copy()
    for _ in range(2 * share.shape[1]):
        over = share.sum(axis=1) > 1 + ROUNDING
        slots = over.any(axis=1)
        if not slots.any():
            break
        held, least, wanted = (x.transpose(0, 2, 1)[over] for x in (share, low, target))
        gift = np.maximum(held - np.maximum(wanted, least), 0)
        high.transpose(0, 2, 1)[over] = fill(held, gift + 1e-9 * held, least, held)
        start = np.minimum(share[slots], high[slots])
        room = np.maximum(1 - start.sum(axis=1, keepdims=True), 0)
        share[slots] = fill(start, (start + 1e-9) * room, start, high[slots])
    stuck = (share.sum(axis=1) > 1 + ROUNDING).any(axis=1)
    stuck |= (total(share) < 1 - ROUNDING).any(axis=(1, 2))
    for slot in np.flatnonzero(stuck):
        ends = [
            [np.broadcast_to(end, share.shape)[slot] for end in (x.low, x.high)] for x in limits
        ]
        share[slot] = _least_breach(target[slot], np.clip(ends, 0, 1))
    return share


def _least_breach(target: Floats, ends: Floats) -> Floats:
    """One slot's shares by linear programming; `ends` is [limits, low and high, positions, arms].

    A share is the sum of pieces between its limits' ends, and each piece costs more than the last.
    """
    from scipy.optimize import Bounds, LinearConstraint, milp
    from scipy.sparse import csr_array

    # Equal arms are solved as one, so that they stay equal, and in an order of their own.
    described = np.vstack([target, ends.reshape(-1, target.shape[1])])
    _, first, kind, copies = np.unique(
        described, axis=1, return_index=True, return_inverse=True, return_counts=True
    )
    target, ends = target[:, first], ends[..., first]
    cuts = np.sort([0 * target, 0 * target + 1, target, *ends.reshape(-1, *target.shape)], axis=0)
    middle, length = (cuts[1:] + cuts[:-1]) / 2, np.diff(cuts, axis=0)
    cost = np.sign(middle - target) - target / PRIORITY  # among equal moves, favour better arms
    for rank, (low, high) in enumerate(ends[::-1], 1):
        cost += PRIORITY**rank * (1.5 * (middle > high) - (middle < low))
    _, position, arm = np.indices(length.shape).reshape(3, -1)
    piece = np.arange(length.size)
    solved = milp(
        (cost * copies).ravel(),
        bounds=Bounds(0, UNITS * length.ravel()),
        constraints=[
            LinearConstraint(csr_array((np.ones(length.size), (arm, piece))), 0, UNITS),
            LinearConstraint(csr_array((1.0 * copies[arm], (position, piece))), UNITS, UNITS),
        ],
        options={"presolve": False},
    )
    pieces = np.asarray(solved.x).reshape(length.shape) / UNITS
    return np.asarray(np.clip(pieces.sum(axis=0), 0, 1)[:, kind.ravel()])
