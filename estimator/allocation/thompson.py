"""How often a Thompson draw puts each arm first, or at each position.

These are the frequencies that endless draws would give. Each is a one-dimensional integral, so it
is computed as one: a few dozen nodes beat thousands of random draws, and add no noise.

Work arrays are [arms, nodes, slots] unless said otherwise, and nothing is ever summed across slots.
"""

from itertools import product

import numpy as np

from estimator.allocation.curves import Curves, curves_of
from estimator.allocation.tables import Singles
from estimator.arrays import Floats, Ints
from estimator.model.distributions import Distribution

DEEPEST = 9.0  # a slot's nodes start where the deciding arm has e⁻⁹ of its mass below
QUICK_NODES = 25
QUICK_DOUBT = 0.012  # the most that halving the quick nodes may move shares, per unit of noise
QUICK_LEAP = 0.15  # likewise for a cell's mass × its fall in depth², which shows a narrow arm
FINE_NODES = 65
NODES_PER_POSITION = 16
MOST_PASSES = 40
WORK_SIZE = 1 << 22  # array entries for one step of `_count_rivals`


def rank_shares(
    distribution: Distribution, bid: Floats | None, pairs: Ints, positions: int
) -> Floats:
    """For one block, whose `pairs` are [slots, arms]: shares as [slots, positions, arms]."""
    slots, arms = pairs.shape
    if arms == 1:
        return np.ones((slots, 1, 1))
    rows = np.ascontiguousarray(_at_least_two(pairs).T)[:, None, :]
    curves = curves_of(distribution.take(rows), np.ones(rows.shape) if bid is None else bid[rows])
    # One fixed order of arms makes every sum, to its last digit, independent of the rows' order.
    low = curves.point(DEEPEST)
    order = np.argsort(-low, axis=0) * low.shape[2] + np.arange(low.shape[2])
    curves, low = curves.take(order), low.take(order)[:, 0]
    high = curves.point(0.03 / 2 ** max(arms.bit_length(), 5))[:, 0]
    if positions == 1:
        ordered = _first_shares(curves, low, high)[None]
    else:
        ordered = _position_shares(curves, low, high, positions)
    shares = np.empty((positions, low.size))
    shares[:, order.ravel()] = ordered.reshape(positions, -1)
    return np.ascontiguousarray(shares.reshape(positions, arms, -1).transpose(2, 0, 1)[:slots])


def _at_least_two(slots: Ints) -> Ints:
    """NumPy sums a lone slot in another order, which would change its last digits."""
    return slots if len(slots) > 1 else np.repeat(slots, 2, axis=0)


def _first_shares(curves: Curves, low: Floats, high: Floats) -> Floats:
    """Tries a few nodes, and gives many more to the slots where those leave doubt."""
    # Many arms that are each a little deep bound the maximum as surely as one that is very deep.
    crowd = min(1 << (len(low).bit_length() - 2), 256)
    start = np.maximum(low[0], np.sort(curves.point(DEEPEST / crowd)[:, 0], axis=0)[-crowd])
    nodes = _spread_nodes(start, high[0] - low[0], high.max(axis=0), QUICK_NODES)
    depth = curves.depth(nodes)
    total = depth.sum(axis=0)
    fine, coarse = _wins(depth, total), _wins(depth[:, ::2], total[::2])
    change = fine - coarse
    shares = np.maximum(fine + change / 3, fine / 2).astype(np.float64)  # Richardson's step
    noise = np.sqrt(np.abs(fine * (1 - fine))).sum(axis=0) + 0.1  # random draws' error goes as this
    doubtful = np.abs(change).sum(axis=0) > QUICK_DOUBT * noise
    leaps = np.diff(np.exp(-total), axis=0) * np.minimum(np.diff(total, axis=0) ** 2, 16)
    doubtful |= leaps.max(axis=0) > QUICK_LEAP * noise
    if doubtful.any():
        again = _at_least_two(np.flatnonzero(doubtful))
        depth = _refined(_of_slots(curves, again), nodes[:, again], depth[:, :, again], 1)
        shares[:, again] = _wins(depth, depth.sum(axis=0))
    return np.asarray(shares / shares.sum(axis=0))


def _spread_nodes(low: Floats, width: Floats, top: Floats, count: int) -> Floats:
    """From `low` to `top`: even across the `width` of the arm that sets `low`, then ever wider.

    That suits every arm at once. One that still matters far above `low` is at least that wide.
    """
    scale = np.maximum(0.6 * width, 1e-12 * (top - low))
    angles = np.linspace(0, 1, count)[:, None] * np.arcsinh((top - low) / scale)
    return np.asarray(low + scale * np.sinh(angles))


def _wins(depth: Singles, total: Singles) -> Singles:
    """Splits the maximum's mass in each cell among the arms, by how much depth each loses there.

    This is exact where the arms' depths fall in proportion, as they do for equal arms and in the
    lower tail of small shapes. The mass below the first node goes as that of the first cell.
    """
    below = np.exp(-total)
    drop = total.copy()
    drop[:-1] -= total[1:]
    drop = np.maximum(drop, 1e-20)
    mass = -np.expm1(-drop)
    mass[:-1] *= below[1:]
    mass[0] += below[0] * (drop[0] > 1e-4)
    weight = mass / drop
    weight[1:] -= weight[:-1].copy()
    return np.asarray(np.maximum(np.einsum("ans,ns->as", depth, weight), 0))


def _of_slots(curves: Curves, slots: Ints) -> Curves:
    arms, _, width = curves.row.shape
    return curves.take(np.arange(arms)[:, None, None] * width + slots)


def _refined(curves: Curves, nodes: Floats, depth: Singles, positions: int) -> Singles:
    """Depths at nodes that have been moved until no cell holds much of what decides the ranks."""
    count = FINE_NODES + NODES_PER_POSITION * (positions - 1)
    result = np.empty((len(depth), count, nodes.shape[1]), np.float32)
    pending = np.arange(nodes.shape[1])
    progress = _progress(depth, positions)
    for _ in range(MOST_PASSES):
        nodes = _even_nodes(nodes, progress, count)
        result[:, :, pending] = depth = _of_slots(curves, pending).depth(nodes)
        progress = _progress(depth, positions)
        uneven = np.flatnonzero(np.diff(progress, axis=0).max(axis=0) > 3 / count)
        if not len(uneven):
            break
        uneven = _at_least_two(uneven)
        pending, nodes, progress = pending[uneven], nodes[:, uneven], progress[:, uneven]
    return result


def _progress(depth: Singles, positions: int) -> Singles:
    """Rises from 0 to 1 across the points at which the top `positions` draws fall."""
    if positions == 1:
        total = depth.sum(axis=0)
        return np.asarray((np.exp(-total) + np.exp(-total / 3)) / 2)
    above = np.maximum(len(depth) - np.exp(-depth).sum(axis=0), 0)
    return np.asarray((1 + above / (2 * positions + 2)) ** -3)


def _even_nodes(nodes: Floats, progress: Singles, count: int) -> Floats:
    """Nodes at even steps of progress, but for a few that follow the old ones into the tails."""
    steps = np.maximum.accumulate(progress, axis=0) + np.linspace(0, 0.15, len(nodes))[:, None]
    steps = (steps - steps[0]) / (steps[-1] - steps[0])
    even = np.linspace(0, 1, count)
    moved = [np.interp(even, step, node) for step, node in zip(steps.T, nodes.T, strict=True)]
    return np.ascontiguousarray(np.transpose(moved))


def _position_shares(curves: Curves, low: Floats, high: Floats, positions: int) -> Floats:
    """[positions, arms, slots]: an arm's mass in a cell, times the chance of so many above it."""
    last = positions - 1
    nodes = _spread_nodes(low[last], high[last] - low[last], high.max(axis=0), QUICK_NODES)
    depth = _refined(curves, nodes, curves.depth(nodes), positions)
    arms, count, slots = depth.shape
    below = np.ones((arms, slots, count + 1), np.float32)
    below[..., :-1] = np.exp(-depth).transpose(0, 2, 1)
    mass, above = np.maximum(np.diff(below), 0), 1 - (below[..., 1:] + below[..., :-1]) / 2
    shares = np.zeros((positions, arms, slots))
    cell_step = min(count, max(1, WORK_SIZE // (arms * positions)))
    slot_step = max(1, WORK_SIZE // (arms * positions * cell_step))
    for slot, cell in product(range(0, slots, slot_step), range(0, count, cell_step)):
        part = np.s_[:, slot : slot + slot_step, cell : cell + cell_step]
        shares[:, :, part[1]] += _count_rivals(mass[part], above[part], positions)
    twin = np.append(np.zeros((1, slots), bool), (depth[1:] == depth[:-1]).all(axis=1), axis=0)
    first_twin = np.maximum.accumulate(np.where(twin, 0, np.arange(arms)[:, None]), axis=0)
    return _balanced(np.take_along_axis(shares, first_twin[None], axis=1))


def _count_rivals(mass: Singles, above: Singles, positions: int) -> Singles:
    """Σ over cells of mass × P(exactly r other arms are above), for each r below `positions`."""
    earlier, later = _counts_before(above, positions), _counts_before(above[::-1], positions)[::-1]
    earlier *= mass[:, None]
    # [arms, slots, so many above among the earlier arms, so many among the later ones]
    both = earlier.transpose(0, 2, 1, 3) @ later.transpose(0, 2, 3, 1)
    shares = np.zeros((*mass.shape[:2], positions), np.float32)
    for r in range(positions):
        shares[..., r:] += both[:, :, r, : positions - r]
    return shares.transpose(2, 0, 1)


def _counts_before(above: Singles, positions: int) -> Singles:
    """[arms, r, slots, cells]: the chance that exactly r of the arms before this one are above."""
    counts = np.zeros((len(above), positions, *above.shape[1:]), np.float32)
    counts[0, 0] = 1
    for before, after, chance in zip(counts, counts[1:], above, strict=False):
        moved = before * chance
        np.subtract(before, moved, out=after)
        after[1:] += moved[:-1]
    return counts


def _balanced(shares: Floats) -> Floats:
    """Removes integration's small errors: positions sum to 1, and no arm's shares to more."""
    for _ in range(4):
        shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1e-300)
        shares /= np.maximum(shares.sum(axis=0), 1)
    shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1)
    missing = np.maximum(1 - shares.sum(axis=1, keepdims=True), 0)
    room = np.maximum(1 - shares.sum(axis=0), 0)
    return np.asarray(shares + missing * room / np.maximum(room.sum(axis=0), 1e-300))
