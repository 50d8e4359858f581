"""A filter that follows every pair's log CTR through a few stretches of time, oldest first.

Log CTR = the level of all slots + the slot's level + the arm's quality + how the arm suits the
slot. A pair's doubt is kept in three parts: one that it shares with its slot, one that it shares
with its arm in other slots, and its own. Counts that settle a shared part move all who share it.

Arrays are [candidates, pairs], so that learning can try many `Dynamics` in one pass.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from estimator.arrays import Floats, Ints

Singles = NDArray[np.float32]

_FIRST_CTR = 0.01  # before any data; it counts for ten views
_LEVEL_VARIANCE = 0.25  # of a slot's level before its data, and the most that any gap adds
_SURPRISE = 0.05  # added doubt, which keeps the expansion near counts that nothing foretold
_FAINT = 1e-9  # expected clicks that stand for none


class Stretch(NamedTuple):
    """Each pair's counts over some periods."""

    clicks: Singles
    views: Singles
    gap: float  # periods since the middle of the stretch before
    periods: float


class _Residuals(NamedTuple):
    """Counts as normal observations of log CTR − `Tracker.log_ctr`."""

    distance: Singles
    noise: Singles


class Tracker:
    def __init__(
        self, slot: Ints, arm: Ints, clicks: Floats, views: Floats, dynamics: Floats
    ) -> None:
        """`clicks` and `views` are each pair's totals; `dynamics` is [candidates, its fields]."""
        (
            self._arm_variance, self._pair_variance, self._arm_drift, self._pair_drift,
            self._arm_jumps, self._pair_jumps, self._overdispersion,
            self._slot_swing, self._shared_swing,
        ) = dynamics.T[:, :, None].astype(np.float32)  # fmt: skip
        self._sizes = np.bincount(slot)
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._arm, self._arms = arm, int(arm.max()) + 1
        self._arm_bins = (arm + self._arms * np.arange(len(dynamics))[:, None]).ravel()
        # An arm that was never shown says nothing of its slot's typical arm.
        seen = np.where(views > 0, np.float32(1), np.float32(_FAINT))[None]
        self._weight_in_slot = seen / self.of_slot(self.by_slot(seen))

        ones = np.ones((len(dynamics), len(slot)), np.float32)
        self.log_ctr = ones * np.log(slot_rates(slot, clicks, views), dtype=np.float32)[slot]
        self.slot_sd = ones * _LEVEL_VARIANCE**0.5
        self.arm_sd = ones * np.sqrt(self._arm_variance)
        self.own_variance = ones * self._pair_variance
        self.arm_lift = 0 * ones  # the part of log_ctr that came by way of the arm's quality
        self.jumped = 0 * ones  # the chance of a jump just before the last stretch
        self.level = np.zeros(len(dynamics))  # how far the levels have moved in all
        self.log_likelihood = np.zeros(len(dynamics))

    def by_slot(self, values: Singles) -> Singles:
        return np.add.reduceat(values, self._starts, axis=-1)

    def of_slot(self, values: Singles) -> Singles:
        return np.repeat(values, self._sizes, axis=-1)

    def _by_arm(self, values: Singles) -> Singles:
        sums = np.bincount(self._arm_bins, values.ravel(), self._arms * len(values))
        return sums.astype(np.float32).reshape(len(values), -1)

    def _of_arm(self, values: Singles) -> Singles:
        return values.take(self._arm, axis=-1, mode="clip")

    def typical(self) -> Singles:
        """The log CTR of the average arm in each pair's slot."""
        return self.of_slot(self.by_slot(self.log_ctr * self._weight_in_slot))

    def least_slot_sd(self) -> Singles:
        return self.of_slot(np.minimum.reduceat(self.slot_sd, self._starts, axis=-1))

    def wait(self, gap: float) -> None:
        """Let time pass with no counts."""
        arm_jump, pair_jump = self._drift(gap)
        self.arm_sd = np.sqrt(self.arm_sd**2 + 2 * self._arm_variance * arm_jump)
        self.own_variance += 2 * self._pair_variance * pair_jump

    def observe(self, stretch: Stretch, *, score: bool = False) -> None:
        """Take in the next stretch. With `score`, add how likely it was to `log_likelihood`."""
        self._scoring = score
        arm_jump, pair_jump = self._drift(stretch.gap)
        swing = np.minimum(self._shared_swing * stretch.gap, _LEVEL_VARIANCE)
        arm_doubt = self.arm_sd**2 + 2 * self._arm_variance * arm_jump
        own_doubt = self.own_variance + 2 * self._pair_variance * pair_jump
        slot_doubt = self.slot_sd**2
        seen = self._residuals(stretch, arm_doubt + own_doubt + slot_doubt + swing)
        precision = 1 / (seen.noise + own_doubt)
        if score:
            self._score(np.log(precision) / 2)

        self._move_all(seen, precision / (1 + precision * slot_doubt), arm_doubt, swing)
        # The slot's level is first guessed with the arms unknown, then put right once they are.
        rough = precision / (1 + precision * arm_doubt) * self.slot_sd
        level = self.by_slot(rough * seen.distance) / (1 + self.by_slot(rough * self.slot_sd))
        self._move(seen, self.slot_sd * self.of_slot(level))
        taken_by_arm = self._move_arms(seen, precision, arm_jump)
        self._move_slots(seen, precision, level, taken_by_arm, stretch)
        self._move_pairs(seen, precision, pair_jump)

    def _score(self, terms: Singles) -> None:
        self.log_likelihood += terms.sum(axis=-1, dtype=np.float64)

    def _move(self, seen: _Residuals, step: Singles) -> None:
        self.log_ctr += step
        np.subtract(seen.distance, step, out=seen.distance)

    def _drift(self, gap: float) -> tuple[Singles, Singles]:
        """Arms fall back towards the typical one. Gives the chances of an arm's or pair's jump."""
        arm_rate, pair_rate = self._arm_drift + self._arm_jumps, self._pair_drift + self._pair_jumps
        arm_lost, pair_lost = -np.expm1(-2 * gap * arm_rate), -np.expm1(-2 * gap * pair_rate)
        arm_kept, pair_kept = np.sqrt(1 - arm_lost), np.sqrt(1 - pair_lost)
        kept = self._arm_variance * arm_kept + self._pair_variance * pair_kept
        kept /= self._arm_variance + self._pair_variance
        self.log_ctr += (1 - kept) * (self.typical() - self.log_ctr)
        self.arm_lift *= kept

        arm_lost_each, pair_lost_each = arm_lost / arm_rate, pair_lost / pair_rate
        wandered = self._arm_variance * arm_lost_each * self._arm_drift
        self.arm_sd = np.sqrt(self.arm_sd**2 * (1 - arm_lost) + wandered)
        self.own_variance *= 1 - pair_lost
        self.own_variance += self._pair_variance * pair_lost_each * self._pair_drift
        self.slot_sd = np.sqrt(self.slot_sd**2 + self._slot_step(gap))
        least = np.float32(1e-30)
        return (
            arm_lost_each * self._arm_jumps / 2 + least,
            pair_lost_each * self._pair_jumps / 2 + least,
        )

    def _slot_step(self, gap: float) -> Singles:
        return np.minimum(self._slot_swing * gap + _FAINT, _LEVEL_VARIANCE)

    def _residuals(self, stretch: Stretch, doubt: Singles) -> _Residuals:
        """Expands the Poisson likelihood about each pair's own Gamma-Poisson posterior mean."""
        luck = self._overdispersion / stretch.periods
        shape = 1 / (doubt + (luck + _SURPRISE))
        expected = stretch.views * np.exp(self.log_ctr) + _FAINT
        fitted = expected * (stretch.clicks + shape) / (expected + shape)
        fitted = np.maximum(fitted, stretch.clicks - 4 * shape)  # for a wild excess of clicks
        excess, log_ratio = stretch.clicks / fitted - 1, np.log(fitted / expected)
        if self._scoring:
            # What the expansion leaves out, but for terms that no candidate can change.
            own_log = stretch.clicks * np.log1p(np.maximum(excess, 1e-7 - 1))
            self._score(fitted * excess * (1 + excess / 2) - own_log - np.log(fitted) / 2)
        return _Residuals(log_ratio + excess, 1 / fitted + luck)

    def _move_all(
        self, seen: _Residuals, precision: Singles, arm_doubt: Singles, swing: Singles
    ) -> None:
        """What all arms did together. However many slots show an arm, it has only one say."""
        say = precision / self._of_arm(1 + self._by_arm(precision * arm_doubt))
        pull = (say * seen.distance).sum(axis=-1, keepdims=True)
        firmness = 1 + swing * say.sum(axis=-1, keepdims=True)
        step = swing * pull / firmness
        self._move(seen, step)
        self.level += step[:, 0]
        if self._scoring:
            self._score(-(np.log(firmness) + step * pull / firmness) / 2)

    def _move_arms(self, seen: _Residuals, precision: Singles, jump: Singles) -> Singles:
        """Weighs a steady arm against one that jumped. Gives each pair's part in the outcome."""
        steps, variances, log_odds = [], [], []
        pull = precision * seen.distance
        wider = np.sqrt(self.arm_sd**2 + 2 * self._arm_variance)
        for sd, chance in ((self.arm_sd, 1 - jump), (wider, jump)):
            variance = sd**2
            firmness = 1 + self._by_arm(precision * variance)
            shift = self._by_arm(pull * sd) / firmness
            log_odds.append(np.log(chance) + (shift**2 * firmness - np.log(firmness)) / 2)
            steps.append(sd * self._of_arm(shift))
            variances.append(variance / self._of_arm(firmness))
        either = np.logaddexp(*log_odds)
        if self._scoring:
            self._score(either)
            self._score(-pull * seen.distance / 2)
        self.jumped = self._of_arm(np.exp(log_odds[1] - either))
        further = steps[1] - steps[0]
        step = steps[0] + self.jumped * further
        variance = variances[0] + self.jumped * (variances[1] - variances[0])
        self._move(seen, step)
        self.arm_lift += step
        self.arm_sd = np.sqrt(variance + self.jumped * (1 - self.jumped) * further**2)
        return np.minimum(precision * variance, 1)

    def _move_slots(
        self,
        seen: _Residuals,
        precision: Singles,
        level: Singles,
        taken_by_arm: Singles,
        stretch: Stretch,
    ) -> None:
        weight = precision * self.slot_sd
        pull = self.by_slot(weight * seen.distance) - level
        weight *= self.slot_sd
        step = pull / (1 + self.by_slot(weight))
        self._move(seen, self.slot_sd * self.of_slot(step))
        left = 1 - taken_by_arm
        firmness = 1 + self.by_slot(weight * left)
        if self._scoring:
            self._score((step * pull - level**2 - np.log(firmness)) / 2)
        moved = self.by_slot(stretch.clicks / self.slot_sd) * (level + step)
        moved *= self._slot_step(stretch.gap)
        self.level += moved.sum(axis=-1) / (stretch.clicks.sum() + _FAINT)
        self.slot_sd *= left * self.of_slot(firmness**-0.5)

    def _move_pairs(self, seen: _Residuals, precision: Singles, jump: Singles) -> None:
        """Weighs a steady pair against one that jumped."""
        steady = 1 / (seen.noise + self.own_variance)
        wider = 1 / (seen.noise + self.own_variance + 2 * self._pair_variance)
        narrowing = 2 * self._pair_variance * steady * wider
        squared = seen.distance**2
        against = np.exp(np.maximum(squared * narrowing * -0.5, -60))
        against *= np.sqrt(steady / wider) * (1 - jump)
        jumped = jump / (jump + against)
        if self._scoring:
            self._score(np.log(jump + against) + np.log(wider / precision) / 2)
            self._score(squared * (precision - wider) / 2)
        further = seen.noise * narrowing
        gain = self.own_variance * steady + jumped * further
        self.log_ctr += gain * seen.distance
        self.own_variance = gain * seen.noise + jumped * (1 - jumped) * further**2 * squared
        left = np.maximum(1 - gain, 0)
        self.arm_sd *= left
        self.slot_sd *= left
        self.jumped = np.maximum(self.jumped, jumped)


def slot_rates(slot: Ints, clicks: Floats, views: Floats) -> Floats:
    """Each slot's CTR. One click at the overall rate keeps a slot with no clicks above 0."""
    overall = (clicks.sum() + 10 * _FIRST_CTR) / (views.sum() + 10)
    return np.asarray((np.bincount(slot, clicks) + 1) / (np.bincount(slot, views) + 1 / overall))


def stretch_of(clicks: Floats, views: Floats, gap: float, periods: float) -> Stretch:
    """Clicks whose views are yet to come, or long faded, say nothing of a rate."""
    shown = views > 1e-6
    return Stretch(
        np.maximum(clicks, 0, dtype=np.float32) * shown,
        views.astype(np.float32) * shown,
        float(gap),
        float(periods),
    )
