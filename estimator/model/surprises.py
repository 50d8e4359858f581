"""Screening a period before it is believed.

Counts that the evidence all but rules out are set aside until they recur. The slot's other arms
are the control: where they moved too, the cause is shared, and no arm's standing changes.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from estimator.arrays import Bools, Floats
from estimator.model.factors import Factor, Layout
from estimator.model.interface import State
from estimator.model.readings import FAINT

SURPRISING = 4.0  # deviations, which chance alone gives once in 16,000 times
SILENT = 23.0  # minus the log of one in ten billion: a hold stops a slot, so it must be sure
DEAD_RATIO = 0.02  # of the clicks due, since a dead feed still logs a stray one

_DECISIVE = 5.0  # a log likelihood ratio: odds of 150 to 1
_SHARED_ODDS = 1.0  # their log, since logs fail for a whole slot more often than an arm changes
_ODDS_STEP = 4.0  # what each further sign does to the odds that a surprise lasts
_AGREEING = 2.0  # the same, or deviations, for each of two periods to bear the other out
_STRAYING = 1.5  # deviations, from which counts are added up to see where they lead
_FADING = 0.9  # of those a period, since a crowded slot always has an arm that strays
_PATIENCE = 3  # periods, since a bot that straddles two is common
_ESTABLISHED = 10.0  # clicks; fewer are no evidence worth shielding from a fall


class Kind(IntEnum):
    USUAL = 0
    BURST = 1  # set aside: the arm alone was far from what was due
    DOUBTED = 2  # set aside: the other arms had too few views to show whether they shared it
    SILENT = 3  # set aside: clicks have stopped
    CHANGED = 4  # believed

    @property
    def sets_aside(self) -> bool:
        return self not in (Kind.USUAL, Kind.CHANGED)


class Period(NamedTuple):
    clicks: Floats
    due: Floats
    variance: Floats  # of log(clicks / due): the pair's own, beyond Poisson's
    shared_variance: Floats
    plausible: tuple[Floats, Floats]  # the least and most of it that any arm might give
    views: Floats
    surge: Floats  # the log of the slot's views over those of its last calm period
    may_be_silent: bool = True


class Verdict(NamedTuple):
    kind: Floats
    streak: Floats  # the periods for which it has been set aside
    explained: Floats  # the log of clicks / due that a coarser group's surprise accounts for
    shift: Floats  # of log CTR, where a change is believed
    drift: dict[str, Floats]  # the doubt that surprises bring, by factor

    @property
    def counted(self) -> Bools:
        return np.asarray((self.kind == Kind.USUAL) | (self.kind == Kind.CHANGED))


class _Tally(NamedTuple):
    clicks: Floats
    due: Floats

    def trusted(self, variance: Floats) -> "_Tally":
        """Scaled to the Poisson counts that would tell as much."""
        trust = 1 / (1 + self.due * variance)
        return _Tally(trust * self.clicks, trust * self.due)

    def gap(self, factor: Factor) -> Floats:
        """By group, roughly how many deviations the clicks are from those due."""
        clicks, due = np.sqrt(factor.sum(self.clicks)), np.sqrt(factor.sum(self.due))
        return np.asarray(2 * np.abs(clicks - due))

    def only(self, pairs: Bools) -> "_Tally":
        return _Tally(self.clicks * pairs, self.due * pairs)

    def support(self, factor: Factor, ratio: Floats) -> Floats:
        """By group, the log likelihood ratio of a move by `ratio` against none."""
        return factor.sum(self.clicks) * ratio - factor.sum(self.due) * np.expm1(ratio)


def silences(state: State, period: Period, luck: float) -> tuple[Bools, dict[str, Floats]]:
    """Where clicks have stopped; and for each grouping, the clicks due since they did."""
    silent, columns = np.zeros(len(state.layout), dtype=bool), {}
    shape = 1 / (1 / (state["alpha"] + FAINT) + luck)  # an arm that never had a click owes none
    for factor in (state.layout.pair, *state.layout.factors):
        name = f"{factor.name}_silence"
        quiet = factor.sum(period.clicks) <= DEAD_RATIO * factor.sum(period.due)
        columns[name] = owed = factor.spread(quiet) * (state[name] + period.due)
        if factor.sum(owed).max() > SILENT:
            surprise = factor.total(shape * np.log1p(owed / shape))
            silent |= (surprise > SILENT) & (owed > 0)
    return silent, columns


def screen(state: State, period: Period, silent: Bools, lasting: float) -> Verdict:
    layout, none = state.layout, np.zeros(len(state.layout))
    verdict = Verdict(np.where(silent, float(Kind.SILENT), 0.0), none, none, none, {})
    for factor in reversed((layout.pair, *layout.factors)):
        if factor.ranks:
            verdict = _with_arms_surprises(state, factor, period, verdict, lasting)
    # What a whole slot, or all slots, did together is believed at once: it reorders nothing. The
    # bar is higher, so that no one arm passes it without having been judged itself.
    counted = verdict.counted
    now = _Tally(period.clicks * counted, period.due * np.exp(verdict.shift) * counted)
    for factor in layout.factors:
        if not factor.ranks and _may_surprise(factor, now.trusted(period.variance)):
            ratio, deviations = _deviation(factor, now, period)
            doubt = factor.spread((deviations > SURPRISING + 1) * ratio**2)
            verdict.drift[factor.name] = np.maximum(verdict.drift.get(factor.name, 0), doubt)
    return verdict


def remembered(state: State, period: Period, verdict: Verdict, moved: Floats) -> dict[str, Floats]:
    """The counts since a slot's began to stray, as in Page's test for a change.

    `moved` is the log of what the pair's slot, or all slots, have been found to do.
    """
    layout, kind, streak = state.layout, verdict.kind, verdict.streak
    slot, kept = layout.slot, np.full(1, _FADING)
    if streak.any() or state["streak"].any():
        # From a surprise's first period, its slot's counts add up whole, to serve as its control.
        longest = slot.spread(slot.highest(streak))
        kept = np.where(longest > 0, longest > 1, _FADING) * (streak != 1)
        kept *= (state["streak"] == 0) | (streak > 1)  # one that did not recur is forgotten
        moved = moved * (longest == 0)
    clicks = kept * state["recent_clicks"] + period.clicks
    recent = _Tally(clicks, kept * state["recent_due"] + period.due * np.exp(moved))
    recent = recent.only(kind < Kind.SILENT)
    trusted = recent.trusted(period.variance)
    strays = [f.spread(trusted.gap(f)) for f in (layout.pair, *layout.factors) if f.ranks]
    recent = recent.only(slot.spread(slot.highest(np.max(strays, axis=0)) > _STRAYING))
    return {
        "surprise": kind,
        "due": period.due * (kind != Kind.USUAL),
        "streak": streak,
        "calm_views": np.where(slot.total(streak) > 0, state["calm_views"], period.views),
        "recent_clicks": recent.clicks,
        "recent_due": recent.due,
    }


def _may_surprise(factor: Factor, trusted: _Tally) -> bool:
    """A quick and generous test, which spares most periods the rest."""
    return bool(trusted.gap(factor).max() > 0.8 * SURPRISING)


def _deviation(factor: Factor, tally: _Tally, period: Period) -> tuple[Floats, Floats]:
    """By group: log(clicks / due), and how many deviations that is."""
    seen, due = map(factor.sum, tally.trusted(period.variance))
    pad = 0.3 * np.minimum(due, 1) + FAINT
    ratio = np.log((seen + pad) / (due + pad))
    # Counts are worth the precision at which a normal reading has their Poisson deviance.
    worth = (2 * (np.exp(ratio) * (ratio - 1) + 1) + 1e-6) / (ratio**2 + 1e-6)
    precision = 1 / (1 / (tally.due * factor.spread(worth) + FAINT) + period.variance)
    variance = 1 / factor.sum(precision) + factor.mean(period.shared_variance, precision)
    return ratio, np.abs(ratio) / np.sqrt(variance)


def _with_arms_surprises(
    state: State, factor: Factor, period: Period, verdict: Verdict, lasting: float
) -> Verdict:
    """Judges the groups of a factor that can reorder arms, leaving out what is settled already."""
    open_ = verdict.kind == Kind.USUAL
    scale = open_ * np.exp(verdict.explained) if verdict.explained.any() else open_
    now = _Tally(period.clicks * open_, period.due * scale)
    past = _Tally(state["recent_clicks"] * open_, state["recent_due"] * scale)
    both = _Tally(now.clicks + past.clicks, now.due + past.due)
    trusted = now.trusted(period.variance), both.trusted(period.variance)
    if not any(_may_surprise(factor, tally) for tally in trusted):
        return verdict
    witnesses: Bools = open_
    if factor is not state.layout.pair:  # one pair's burst is no news of the others
        gap = trusted[1].gap(state.layout.pair)
        wildest = gap == factor.spread(factor.highest(gap))
        witnesses = ~wildest | (factor.total(wildest.astype(float)) > 1)
    (ratio, deviations), (long_ratio, long_deviations), (past_ratio, past_deviations) = (
        _deviation(factor, tally.only(witnesses), period) for tally in (now, both, past)
    )
    recurs = (long_deviations > SURPRISING) & (past_deviations > _AGREEING)
    recurs &= trusted[0].only(witnesses).support(factor, long_ratio) > _AGREEING
    streak = np.round(factor.mean(state["streak"], both.due))
    # Counts that merely strayed do not vouch for a far larger surprise.
    recurs &= (streak > 0) | (np.abs(ratio) < 2 * np.abs(past_ratio))
    ratio, deviations = np.where(recurs, (long_ratio, long_deviations), (ratio, deviations))
    odd = (deviations > SURPRISING) & ((ratio > 0) | (factor.sum(state["alpha"]) > _ESTABLISHED))
    if not odd.any():
        return verdict

    risen, again = factor.spread(odd & (ratio > 0)), factor.spread(recurs)
    alone = _alone(state.layout, factor, ratio, [tally.only(~risen) for tally in trusted], again)
    own = odd & (alone > -_DECISIVE)
    low, high = (factor.mean(end, both.due) for end in period.plausible)
    sure = ratio * (1 - _AGREEING / np.maximum(deviations, SURPRISING))
    # A rise that lasts gains more than one that does not loses, so it needs shorter odds. So does
    # a fall that came with no surge of views, since a crawler's would have.
    surge = factor.mean(period.surge, now.due)
    stake = np.where(surge < -ratio / 2, _ODDS_STEP**2, 1)
    stake = np.where(ratio > 0, np.minimum(np.exp(ratio), _ODDS_STEP), stake) * _ODDS_STEP**recurs
    likely = lasting * stake > 1 - lasting
    periods = 1 + recurs * np.maximum(streak, 1)
    believed = (alone > _DECISIVE) & (low < sure) & (sure < high) & likely
    believed |= periods >= _PATIENCE - (lasting > 0.5)
    # With no click at all, it may be the start of a silence.
    believed &= own & ((factor.sum(now.clicks) > 0) | (not period.may_be_silent))

    kinds = [Kind.CHANGED, Kind.BURST, Kind.DOUBTED]
    kind = np.select([believed, own & (alone > _DECISIVE), own], kinds)
    found = factor.spread(kind) * (open_ & ((period.due > 0) | factor.spread(believed)))
    chance = believed / (1 + np.exp(np.clip(_SHARED_ODDS - alone, -30, 30)))  # of an own change
    # The doubt that is left is twice the reading's own, at the least surprise that counts.
    doubt = ratio**2 * chance * (1 - chance + 2 / SURPRISING**2)
    # The rest of a settled surprise is the slot's, which is free to take all that the counts show.
    rest = factor.spread((believed | (odd & ~own)) * (1 - chance) * (2 * ratio) ** 2)
    slot = state.layout.slot
    rest = np.maximum(
        slot.spread(slot.highest(rest * (period.due > 0))), verdict.drift.get("slot", 0)
    )
    return Verdict(
        np.where(found > 0, found, verdict.kind),
        verdict.streak + factor.spread(periods * ~believed) * (found > 0),
        verdict.explained + factor.spread(odd * ratio),
        verdict.shift + factor.spread(chance * ratio) * open_,
        verdict.drift | {factor.name: factor.spread(doubt) * open_, "slot": rest},
    )


def _alone(
    layout: Layout, factor: Factor, ratio: Floats, controls: list[_Tally], again: Bools
) -> Floats:
    """By group, the log likelihood ratio that other arms stayed put, against moving by `ratio`.

    `controls` are this period's counts and, for surprises that come `again`, the recent ones.
    """
    near, far = [], []
    for now, both in zip(*controls, strict=True):
        near.append(np.where(again, layout.slot.total(both) - both, layout.slot.total(now) - now))
        far.append(
            np.where(again, *(layout.level.total(x) - layout.arm.total(x) for x in (both, now)))
        )
    alone = -_Tally(*near).support(factor, ratio)
    # Arms in other slots can show that a move is shared, but not that this slot had none.
    return (
        np.minimum(alone, -_Tally(*far).support(factor, ratio)) if factor is layout.pair else alone
    )
