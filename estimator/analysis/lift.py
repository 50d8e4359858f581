"""Lift over an even split, from the sums of sql/analysis/daily_sums.sql."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import ceil, sqrt

from estimator.analysis.interval import Z, score_interval

FEWEST_CLICKS = 100  # with fewer, even the rate that was served is not known to within a fifth
PRECISION = 0.1  # an interval this close on both sides answers the question, even if it holds 0
_STARVED_WEIGHT = 60  # an even split's typical view weighs at most 50 under explore = 0.02


@dataclass(frozen=True)
class Lift:
    """Rewards are totals. A ratio is None where the even split's reward may not be above 0."""

    verdict: str  # "lift", "loss", "no_difference" or "too_little_data"
    views: int
    reward: float
    even_reward: float
    gain: float
    gain_low: float
    gain_high: float
    lift: float | None
    lift_low: float | None
    lift_high: float | None
    views_needed: int | None  # in all, at these shares and rates, where the data is too little
    believed_lift: float | None  # the model's own view, where starved arms leave the counts vague


def estimate_lift(sums: Mapping[str, float], *, counts_clicks: bool) -> Lift:
    views, reward, gain = max(sums["live_views"], 1), sums["reward"], sums["gain"]
    has_ratio = reward > (0 if counts_clicks else 2 * Z * sqrt(sums["squares"]))
    # The ratio's variance: both its sides are sums over the same views.
    ratio = 1 - gain / reward if has_ratio else 1
    variance = sums["squares_ww"] - 2 * ratio * sums["squares_w"] + ratio**2 * sums["squares"]
    # Only rewards that are never negative are skewed as counts are.
    one_reward = sums["squares"] / reward if reward > 0 and not sums["losses"] else 0
    below, above = score_interval(
        variance,
        one_reward * (sums["weight"] / views - 1),
        one_reward * (sums["squares_ww"] / (sums["squares_w"] or 1) - 1),
    )
    low, high = gain - above, gain - below

    def relative(gain: float) -> float | None:
        return gain / (reward - gain) if has_ratio and reward > gain else None

    # Noise falls with the root of the views. With no ratio, one view's spread sets the scale.
    scale = max(reward - gain, reward / 10) if has_ratio else sqrt(sums["squares"] * views) / 10
    width = ((high - low) / 2 / (PRECISION * scale)) ** 2 if scale > 0 else 0
    scarcity = FEWEST_CLICKS / max(reward, 1) if counts_clicks else FEWEST_CLICKS / views
    if scarcity > 1 or (low <= 0 <= high and width > 1):
        verdict = "too_little_data"
    else:
        verdict = "lift" if low > 0 else "loss" if high < 0 else "no_difference"
    needed = ceil(views * max(width, scarcity)) if verdict == "too_little_data" else None
    starved = width > 1 >= scarcity and sums["weight"] / views > _STARVED_WEIGHT
    believed_even = sums["believed_reward"] - sums["believed_gain"]
    return Lift(
        verdict=verdict,
        views=round(sums["live_views"]),
        reward=reward,
        even_reward=reward - gain,
        gain=gain,
        gain_low=low,
        gain_high=high,
        lift=relative(gain),
        lift_low=relative(low),
        lift_high=relative(high),
        views_needed=needed,
        believed_lift=(
            sums["believed_gain"] / believed_even if starved and believed_even > 0 else None
        ),
    )
