"""Weighted pages that give some arms exact shares at each position, and leave the rest as gaps.

This is Birkhoff's decomposition. `allocation.slates` does it for thousands of slots in step, which
for one slot takes many times longer than a request may.
"""

from collections.abc import Callable, Iterable

from estimator.serving.picking import Lineup, Pages

Held = tuple[tuple[str, tuple[float, ...]], ...]  # arms, with their shares by position

_SPENT = 1e-12  # a remainder this small is rounding


class Frames:
    def __init__(self, held: Held) -> None:
        self.pages = Pages(_decomposed(held))
        positions = len(held[0][1])
        # [p][n] is the probability that position p is a gap, with n gaps above it.
        self.gaps = [[0.0] * positions for _ in range(positions)]
        for frame, weight in self.pages.weights.items():
            for above, position in enumerate(p for p, arm in enumerate(frame) if arm is None):
                self.gaps[position][above] += weight


def _decomposed(held: Held) -> dict[Lineup, float]:
    """Shows one page until an arm has used up its place, or can stay off the page no longer."""
    left = [list(shares) for _, shares in held]
    places = range(len(left[0]))
    gaps = [1 - sum(shares[at] for shares in left) for at in places]
    left += [
        [gaps[at] * (at == place) for at in places] for place in places
    ]  # as arms of their own
    names = [arm for arm, _ in held] + [None] * len(places)
    idle, arms = [1 - sum(shares) for shares in left], range(len(left))

    def places_for(arm: int) -> Iterable[int]:
        return (at for at in places if left[arm][at] > _SPENT)

    def arms_for(at: int) -> Iterable[int]:
        return (arm for arm in arms if left[arm][at] > _SPENT)

    weights: dict[Lineup, float] = {}
    while True:
        arm_at: dict[int, int] = {}
        for arm in arms:
            if idle[arm] <= _SPENT:
                _match(arm, places_for, arm_at, set())
        place_of = {arm: at for at, arm in arm_at.items()}
        if not all(at in arm_at or _match(at, arms_for, place_of, set()) for at in places):
            return weights
        waits = (idle[arm] for arm in arms if arm not in place_of and idle[arm] > _SPENT)
        weight = min([*(left[arm][at] for arm, at in place_of.items()), *waits])
        for arm in arms:
            if arm in place_of:
                left[arm][place_of[arm]] -= weight
            else:
                idle[arm] -= weight
        page = tuple([names[arm] for arm in sorted(place_of, key=place_of.__getitem__)])
        weights[page] = weights.get(page, 0) + weight


def _match(
    one: int, options: Callable[[int], Iterable[int]], taken: dict[int, int], tried: set[int]
) -> bool:
    """Finds `one` a partner, moving others if it must. Whoever had a partner still has one."""
    for other in options(one):
        if other not in tried:
            tried.add(other)
            if other not in taken or _match(taken[other], options, taken, tried):
                taken[other] = one
                return True
    return False
