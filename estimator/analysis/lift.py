"""Lift over an even split, from the sums of sql/analysis/daily_sums.sql."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import ceil, inf, sqrt

from estimator.analysis.interval import Z, reach
from estimator.analysis.proof import Outlook, Wait, views_to_proof, wait_for_proof

FEWEST_CLICKS = 100  # with fewer, even the rate that was served is not known to within a fifth
PRECISION = 0.1  # an interval this close on both sides answers the question, even if it holds 0
_STARVED_WEIGHT = 60  # an even split's typical view weighs at most 50 under explore = 0.02

Sums = Mapping[str, float]


@dataclass(frozen=True)
class Lift:
    """Rewards are totals, of the views outside any holdout.

    A ratio is None where the even split's reward may not be above 0.
    """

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
    holdout_views: int
    holdout_reward: float
    holdout_gap: float | None  # what its views earn beyond others' on the same arms, if not chance
    assumed_lift: float | None  # behind the next three, which are None once there is proof
    days_needed: float | None  # more days, for even odds of proof; None if over ten years
    advised_holdout: float | None
    days_if_advised: float | None


def estimate_lift(sums: Sums, days: float, *, counts_clicks: bool, signed: bool) -> Lift:
    """The recent sums cover so many `days`. With `signed`, any view's reward may be below 0."""
    found = _Estimate(sums, counts_clicks, signed)
    low, high, gap = found.interval()
    vague = (high - low) / 2 > PRECISION * found.scale
    if found.scarcity > 1 or (low <= 0 <= high and vague):
        verdict = "too_little_data"
    else:
        verdict = "lift" if low > 0 else "loss" if high < 0 else "no_difference"
    believed = found.believed_lift() if vague and found.scarcity <= 1 else None
    assumed, wait = None, Wait()
    if verdict not in ("lift", "loss") and not gap and found.scale and sums["recent_live_views"]:
        assumed, outlook = found.outlook(believed)
        traffic = sums["recent_live_views"] / days, sums["recent_holdout_views"] / days
        wait = wait_for_proof(outlook, *traffic)
    return Lift(
        verdict=verdict,
        views=round(sums["live_views"]),
        reward=found.reward,
        even_reward=found.reward - found.gain,
        gain=found.gain,
        gain_low=low,
        gain_high=high,
        lift=found.relative(found.gain),
        lift_low=found.relative(low),
        lift_high=found.relative(high),
        views_needed=found.views_needed() if verdict == "too_little_data" else None,
        believed_lift=believed,
        holdout_views=round(sums["holdout_views"]),
        holdout_reward=sums["holdout_reward"],
        holdout_gap=gap,
        assumed_lift=assumed if found.has_ratio else None,
        days_needed=wait.days,
        advised_holdout=wait.advised_holdout,
        days_if_advised=wait.days_if_advised,
    )


class _Estimate:
    def __init__(self, sums: Sums, counts_clicks: bool, signed: bool) -> None:
        self._sums, self.views = sums, max(sums["live_views"], 1)
        self.reward, self.gain, squares = sums["reward"], sums["gain"], sums["squares"]
        self.has_ratio = self.reward > (2 * Z * sqrt(squares) if signed else 0)
        # Rewards that are seldom negative are rare events of a typical size, and skewed as counts.
        if self.reward > 0 and not (signed and sums["losses"]):
            self._one_reward = squares / self.reward
        else:
            self._one_reward = float(counts_clicks)
        self._unit = max(self._one_reward**2, squares / self.views)
        self._dispersion = _dispersion(sums)
        # The ratio's variance: both its sides may be sums over the same views.
        ratio = max(1 - self.gain / self.reward, 0) if self.has_ratio else 1
        variance = sums["squares_ww"] - 2 * ratio * sums["squares_w"] + ratio**2 * squares
        self._variance = self._dispersion * max(variance, 0)
        # What a lift is a part of. With no ratio, one view's spread sets it.
        self.scale = sqrt(squares * self.views) / 10
        if self.has_ratio:
            self.scale = max(self.reward - self.gain, self.reward / 10)
        events = self.reward if counts_clicks or not (signed or self.reward) else self.views
        if self._one_reward and not counts_clicks:
            events = min(self.reward / self._one_reward, events)
        self.scarcity = FEWEST_CLICKS / max(events, 1)

    def relative(self, gain: float) -> float | None:
        return gain / (self.reward - gain) if self.has_ratio and self.reward > gain else None

    def interval(self) -> tuple[float, float, float | None]:
        """Of the gain; and the holdout's gap per view, unless chance explains that."""
        sums, unit = self._sums, self._unit
        jump = self._dispersion * self._one_reward * max(sums["weight"] / self.views - 1, 0)
        low = self.gain - reach(self._variance, jump, unit)
        high = self.gain + reach(self._variance, 0, unit)
        # The gap is made of the holdout's own rewards, which are fewer and have no weight.
        chance = reach(self._dispersion * sums["gap_noise"], self._one_reward, unit / 16)
        if not sums["gap_views"] or abs(sums["gap"]) <= chance:
            return low, high, None
        # A gap may be the bandit's doing, or that of who is in the holdout.
        most = sums["gap"] + (chance if sums["gap"] > 0 else -chance)
        if_alike = self.gain + most * self.views / sums["gap_views"]
        return min(low, if_alike), max(high, if_alike), sums["gap"] / sums["gap_views"]

    def believed_lift(self) -> float | None:
        sums = self._sums
        even = sums["believed_reward"] - sums["believed_gain"]
        is_starved = sums["weight"] / self.views > _STARVED_WEIGHT
        return sums["believed_gain"] / even if is_starved and even > 0 else None

    def views_needed(self) -> int:
        """To be within PRECISION is to prove a lift of that size."""
        more = views_to_proof(self._outlook(PRECISION * self.scale, PRECISION * self.scale))
        return ceil(self.views + more if more < inf else self.views * self.scarcity)

    def outlook(self, believed: float | None) -> tuple[float, Outlook]:
        """The lift to be proved, which is the best guess of it where there is one."""
        if believed is not None:
            return believed, self._outlook(self.reward * believed / (1 + believed), self.gain)
        if self.scarcity > 1:
            return PRECISION, self._outlook(PRECISION * self.scale, PRECISION * self.scale)
        return self.gain / self.scale, self._outlook(self.gain, self.gain)

    def _outlook(self, expected: float, gain: float) -> Outlook:
        """Where the views so far were `expected` to gain that much."""
        sums, is_lift = self._sums, expected > 0
        recent = "recent_" if sums["recent_live_views"] else ""
        weight = sums[f"{recent}weight"] / max(sums[f"{recent}live_views"], 1)
        return Outlook(
            gain=gain if is_lift else -gain,
            variance=self._variance,
            least_views=self.views * (self.scarcity - 1),
            effect=abs(expected) / self.views,
            noise=self._dispersion * sums["squares"] / self.views,
            one_reward=self._dispersion * self._one_reward * is_lift,
            unit=self._unit,
            weight=weight if sums["holdout_views"] else max(weight - 1, 0),
        )


def _dispersion(sums: Sums) -> float:
    """How much more the groups' gap varies among periods than independent views would make it."""
    if sums["gap_noise"] <= 0:
        return 1.0
    return max((sums["gap_squares"] - sums["gap"] ** 2 / sums["periods"]) / sums["gap_noise"], 1)
