"""What it is expected to cost to give a slot to its leader for good.

With L for the leader's bid × reward and M for the highest of its rivals', that is

    E max(M − L, 0) = ∫ P(L ≤ x) P(M > x) dx
"""

import numpy as np

from estimator.allocation.blocks import blocks_of, in_threads
from estimator.allocation.curves import curves_of, values_at
from estimator.arrays import Floats, Ints
from estimator.model.distributions import Distribution

_DEPTHS = (
    12.0,
    6.0,
    1e-3,
    1e-6,
)  # an arm's mass lies within the outer two, and most within the inner
_EVEN = np.linspace(0, 1, 7)[:, None]
_WIDER = _EVEN[1:] ** 2


def expected_losses(
    posterior: Distribution, slot: Ints, bid: Floats | None, best: Floats, mean: Floats
) -> Floats:
    """NaN but for each slot's leader: the first with the highest `best`, and then `mean`."""
    result = np.full(len(slot), np.nan)

    def work(pairs: Ints) -> None:
        chance = best[pairs]
        tied = np.where(chance == chance.max(axis=1, keepdims=True), mean[pairs], -np.inf)
        every, place, rows = np.arange(len(pairs)), tied.argmax(axis=1), pairs.copy()
        rows[every, 0], rows[every, place] = pairs[every, place], pairs[:, 0]
        rows = np.ascontiguousarray(rows.T)[:, None]
        bids = np.ones(rows.shape) if bid is None else bid[rows]
        result[rows[0, 0]] = _loss_of_first(posterior.take(rows), bids) if len(rows) > 1 else 0

    in_threads(work, blocks_of(slot))
    return result


def _loss_of_first(posterior: Distribution, bid: Floats) -> Floats:
    """Simpson's rule, on cells that resolve the leader, its firmest rival, and all above that."""
    curves = curves_of(posterior, bid)
    lowest, low, high, highest = (curves.point(depth)[:, 0] for depth in _DEPTHS)
    firmest = 1 + lowest[1:].argmax(axis=0)[None]
    rival_low, rival_high = (np.take_along_axis(x, firmest, axis=0)[0] for x in (low, high))
    start, end = lowest[0], np.maximum(highest[1:].max(axis=0), lowest[0])
    stretches = (low[0], high[0], _EVEN), (rival_low, rival_high, _EVEN), (rival_high, end, _WIDER)
    edges = np.vstack([start, *(a + (b - a) * steps for a, b, steps in stretches)])
    edges = np.sort(edges.clip(start, end), axis=0)
    nodes = np.vstack([edges, (edges[1:] + edges[:-1]) / 2])
    depth = curves.depth(nodes)
    height = np.exp(-depth[0]) * -np.expm1(-depth[1:].sum(axis=0))
    value, count = values_at(posterior, bid, nodes), len(edges)
    (left, middle, right), (at_left, at_middle, at_right) = (
        (x[: count - 1], x[count:], x[1:count]) for x in (height, value)
    )
    halves = (left + middle) * (at_middle - at_left) + (middle + right) * (at_right - at_middle)
    whole = (left + right) * (at_right - at_left)
    return np.asarray(np.maximum((4 * halves - whole).sum(axis=0) / 6, 0))
