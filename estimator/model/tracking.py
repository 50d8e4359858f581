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
        self._weight_in_slot = seen / self._of_slot(self._by_slot(seen))

        ones = np.ones((len(dynamics), len(slot)), np.float32)
        self.log_ctr = ones * np.log(slot_rates(slot, clicks, views), dtype=np.float32)[slot]
        self.slot_sd = ones * _LEVEL_VARIANCE**0.5
        self.arm_sd = ones * np.sqrt(self._arm_variance)
        self.own_variance = ones * self._pair_variance
        self.arm_lift = 0 * ones  # the part of log_ctr that came by way of the arm's quality
        self.jumped = 0 * ones  # the chance of a jump just before the last stretch
        self.level = np.zeros(len(dynamics))  # how far the levels have moved in all
        self.log_likelihood = np.zeros(len(dynamics))
        self._scoring = False

    def _by_slot(self, values: Singles) -> Singles:
        return np.add.reduceat(values, self._starts, axis=-1)

    def _of_slot(self, values: Singles) -> Singles:
        return np.repeat(values, self._sizes, axis=-1)

    def _by_arm(self, values: Singles) -> Singles:
        sums = np.bincount(self._arm_bins, values.ravel(), self._arms * len(values))
        return sums.astype(np.float32).reshape(len(values), -1)

    def _of_arm(self, values: Singles) -> Singles:
        return values.take(self._arm, axis=-1, mode="clip")

    def typical(self) -> Singles:
        """The log CTR of a typical arm in each pair's slot."""
        return self._of_slot(self._by_slot((self.log_ctr - self.arm_lift) * self._weight_in_slot))

    def least_slot_sd(self) -> Singles:
        return self._of_slot(np.minimum.reduceat(self.slot_sd, self._starts, axis=-1))

    def foresee(self) -> None:
        """Widen the doubts by what may happen before the coming period."""
        own_lift = self._drift(1)
        arm_doubt, self.own_variance = self._doubts(own_lift, *self._jump_chances(1))
        self.arm_sd = np.sqrt(arm_doubt)

    def observe(self, stretch: Stretch, *, score: bool = False) -> None:
        """Take in the next stretch. With `score`, add how likely it was to `log_likelihood`."""
        self._scoring = score
        own_lift = self._drift(stretch.gap)
        arm_jump, pair_jump = self._jump_chances(stretch.gap)
        swing = np.minimum(self._shared_swing * stretch.gap, _LEVEL_VARIANCE)
        arm_doubt, own_doubt = self._doubts(own_lift, arm_jump, pair_jump)
        slot_doubt = self.slot_sd**2
        seen = self._residuals(stretch, arm_doubt + own_doubt + slot_doubt + swing)
        precision = 1 / (seen.noise + own_doubt)
        if score:
            self._score(np.log(precision) / 2)

        self._move_all(seen, precision / (1 + precision * slot_doubt), arm_doubt, swing)
        # The slot's level is first guessed with the arms unknown, then put right once they are.
        rough = precision / (1 + precision * arm_doubt) * self.slot_sd
        level = self._by_slot(rough * seen.distance) / (1 + self._by_slot(rough * self.slot_sd))
        self._move(seen, self.slot_sd * self._of_slot(level))
        taken_by_arm = self._move_arms(seen, precision, arm_jump)
        left = self._move_slots(seen, precision, level, 1 - taken_by_arm, stretch)
        self._move_pairs(seen, precision, pair_jump, left, own_lift)

    def _score(self, terms: Singles | Floats) -> None:
        self.log_likelihood += terms.sum(axis=-1, dtype=np.float64)

    def _move(self, seen: _Residuals, step: Singles) -> None:
        self.log_ctr += step
        np.subtract(seen.distance, step, out=seen.distance)

    def _drift(self, gap: float) -> Singles:
        """Arms wander, and fall back towards the typical one. Gives how each suits its slot."""
        arm_kept, pair_kept = np.exp(-gap * self._arm_drift), np.exp(-gap * self._pair_drift)
        arm_lost, pair_lost = (-np.expm1(-2 * gap * r) for r in (self._arm_drift, self._pair_drift))
        own_lift = self.log_ctr - self.arm_lift - self.typical()
        self.log_ctr -= (1 - arm_kept) * self.arm_lift + (1 - pair_kept) * own_lift
        self.arm_lift *= arm_kept
        self.arm_sd = np.sqrt(self.arm_sd**2 * (1 - arm_lost) + self._arm_variance * arm_lost)
        self.own_variance += pair_lost * (self._pair_variance - self.own_variance)
        self.slot_sd = np.sqrt(self.slot_sd**2 + self._slot_step(gap))
        return np.asarray(own_lift * pair_kept)

    def _jump_chances(self, gap: float) -> tuple[Singles, Singles]:
        """A jump draws an arm's quality, or how it suits a slot, afresh."""
        arm, pair = (-np.expm1(-gap * rate) for rate in (self._arm_jumps, self._pair_jumps))
        return arm.clip(1e-30, 0.999), pair.clip(1e-30, 0.999)

    def _doubts(
        self, own_lift: Singles, arm_jump: Singles, pair_jump: Singles
    ) -> tuple[Singles, Singles]:
        """The arm's and the pair's own variance, while it is not known whether they jumped."""
        return (
            (1 - arm_jump) * (self.arm_sd**2 + arm_jump * self.arm_lift**2)
            + arm_jump * self._arm_variance,
            (1 - pair_jump) * (self.own_variance + pair_jump * own_lift**2)
            + pair_jump * self._pair_variance,
        )

    def _slot_step(self, gap: float) -> Singles:
        return np.asarray(self._slot_swing * gap + _FAINT).clip(max=_LEVEL_VARIANCE)

    def _residuals(self, stretch: Stretch, doubt: Singles) -> _Residuals:
        """Expands the Poisson likelihood about each pair's own Gamma-Poisson posterior mean."""
        luck = self._overdispersion / stretch.periods
        shape = 1 / (doubt + (luck + _SURPRISE))
        expected = stretch.views * np.exp(self.log_ctr) + _FAINT
        fitted = expected * (stretch.clicks + shape) / (expected + shape)
        # Far below the clicks, the expansion would promise more than any rate could give.
        fitted = np.maximum(fitted, stretch.clicks - 2 * np.sqrt(stretch.clicks))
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
        afresh = seen.distance + self.arm_lift, np.sqrt(self._arm_variance), jump
        for distance, sd, chance in ((seen.distance, self.arm_sd, 1 - jump), afresh):
            variance, pull = sd**2, precision * distance
            firmness = 1 + self._by_arm(precision * variance)
            shift = self._by_arm(pull * sd) / firmness
            log_odds.append(np.log(chance) + (shift**2 * firmness - np.log(firmness)) / 2)
            steps.append(sd * self._of_arm(shift))
            variances.append(variance / self._of_arm(firmness))
        misfit = precision * self.arm_lift * (seen.distance + self.arm_lift / 2)
        log_odds[1] -= self._by_arm(misfit)
        either = np.logaddexp(*log_odds)
        if self._scoring:
            self._score(either)
            self._score(-precision * seen.distance**2 / 2)
        self.jumped = self._of_arm(np.exp(log_odds[1] - either))
        further = steps[1] - self.arm_lift - steps[0]
        step = steps[0] + self.jumped * further
        variance = variances[0] + self.jumped * (variances[1] - variances[0])
        self._move(seen, step)
        self.arm_lift += step
        self.arm_sd = np.sqrt(variance + self.jumped * (1 - self.jumped) * further**2)
        return np.asarray(np.minimum(precision * variance, 1))

    def _move_slots(
        self,
        seen: _Residuals,
        precision: Singles,
        level: Singles,
        left: Singles,
        stretch: Stretch,
    ) -> Singles:
        """`left` is the part of a pair's news that its arm did not take; gives what is left now."""
        weight = precision * self.slot_sd
        pull = self._by_slot(weight * seen.distance) - level
        weight *= self.slot_sd
        step = pull / (1 + self._by_slot(weight))
        self._move(seen, self.slot_sd * self._of_slot(step))
        weight *= left
        firmness = 1 + self._by_slot(weight)
        if self._scoring:
            self._score((step * pull - level**2 - np.log(firmness)) / 2)
        moved = self._by_slot(stretch.clicks / self.slot_sd) * (level + step)
        moved *= self._slot_step(stretch.gap)
        self.level += moved.sum(axis=-1) / (stretch.clicks.sum() + _FAINT)
        narrowed = self._of_slot(firmness**-0.5)
        self.slot_sd *= left * narrowed
        return np.asarray(left * (1 - weight * narrowed**2))

    def _move_pairs(
        self, seen: _Residuals, precision: Singles, jump: Singles, left: Singles, own_lift: Singles
    ) -> None:
        """Weighs a steady pair against one that jumped. Shared moves `left` part of its news."""
        # A jump is judged against what the other pairs alone would have foretold.
        left = np.maximum(left, 1e-4)
        news, noise = seen.distance / left, seen.noise + (1 - left) / (left * precision)
        steady, afresh = noise + self.own_variance, noise + self._pair_variance
        steady_fit = np.log(1 - jump) - (news**2 / steady + np.log(steady)) / 2
        log_odds = (
            np.log(jump) - ((news + own_lift) ** 2 / afresh + np.log(afresh)) / 2 - steady_fit
        )
        odds = np.exp(log_odds.clip(-40, 40))
        jumped = odds / (1 + odds)
        if self._scoring:
            assumed = precision * left
            gained = steady_fit + np.maximum(np.log1p(odds), log_odds)
            gained += (news**2 * assumed - np.log(assumed)) / 2
            # No pair wins back more than its own misfit, or several would claim a shared one.
            sharper = precision * (seen.noise + self.own_variance)
            self._score(
                np.minimum(gained, (precision * seen.distance**2 + np.abs(np.log(sharper))) / 2)
            )
        gain = self.own_variance / (seen.noise + self.own_variance)
        more = self._pair_variance / (seen.noise + self._pair_variance) - gain
        further = more * seen.distance - (1 - gain - more) * own_lift
        self.log_ctr += gain * seen.distance + jumped * further
        gain += jumped * more
        self.own_variance = gain * seen.noise + jumped * (1 - jumped) * further**2
        still_shared = np.maximum(1 - gain, 0)
        self.arm_sd *= still_shared
        self.slot_sd *= still_shared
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
