"""The 95% interval of what weighted rewards say that another policy would have earned."""

from math import sqrt

Z = 1.959964


def score_interval(variance: float, jump: float, seen_jump: float) -> tuple[float, float]:
    """How far below (a negative number) and above its estimate a weighted sum of rewards may lie.

    Rare clicks on rarely served arms carry large weights. When they fail to turn up, the estimate
    and its variance are both too low, and the usual interval misses. So each candidate value is
    tested with the variance that it implies: `jump`, the size of one weighted reward, more for each
    unit that it lies above the estimate. A value below can only be short of rewards that were
    seen, whose size is `seen_jump`. With no weights this is Wilson's interval for a count.
    """

    def root(jump: float, sign: int) -> float:
        shift = Z**2 * max(jump, 0) / 2
        return shift + sign * sqrt(shift**2 + Z**2 * max(variance, 0))

    return root(min(jump, seen_jump), -1), root(jump, 1)
