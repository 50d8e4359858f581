"""95% intervals of what weighted rewards say that another policy would have earned."""

from math import log, sqrt

Z = 1.959964
_ALPHA = 0.05
# The variance, in single rewards, that a confidence sequence is tuned to. It is at its tightest at
# about eight times this, and loses little up to a million times.
_TUNED_TO = 400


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


def reach(variance: float, jump: float, unit: float) -> float:
    """How far a running sum may stray from its expectation, at all times at once.

    This is Robbins's normal mixture boundary, √((V + ρ) log((1 + V / ρ) / α²)), with ρ fixed in
    terms of one reward's variance, `unit`. As in `score_interval`, V grows by `jump` for each unit
    that the sum has strayed.
    """
    tuning, distance = _TUNED_TO * unit, 0.0
    if tuning <= 0:
        return 0.0
    for _ in range(4):
        level = log((1 + max(variance + jump * distance, 0) / tuning) / _ALPHA**2)
        shift = level * jump / 2
        distance = shift + sqrt(max(shift**2 + level * (variance + tuning), 0))
    return distance
