"""Screening a period before it is believed.

Counts that the evidence all but rules out are set aside until they are likely to last. The slot's
other arms are the control: where they moved too, the cause is shared, and it reorders nothing.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from estimator.arrays import Bools, Floats
from estimator.model.factors import Factor, Layout
from estimator.model.interface import State
from estimator.model.tallies import Deviation, Tally

SURPRISING = 4.0  # deviations, which chance alone gives once in 16,000 times
_AGREEING = 2.0  # deviations, or a log likelihood ratio, for one period to bear another out
_STRAYING = 1.5  # deviations, from which a slot's counts are added up to see where they lead
_FADING = 0.9  # of those a period, since a crowded slot always has an arm that strays
_DECISIVE = 5.0  # a log likelihood ratio: odds of 150 to 1
_SHARED_ODDS = 1.0  # their log, since logs fail for a whole slot more often than an arm changes
_SIGN = 4.0  # what each further sign does to the odds that a surprise lasts
_PATIENCE = 3  # periods, since a bot that straddles two is common
_ESTABLISHED = 10.0  # clicks; fewer are not shielded from a fall, unless a crawler may be its cause
_SURGE = 0.5  # the log of a rise in a slot's views that no hour of the day explains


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
    views: Floats
    tally: Tally
    variance: Floats  # of log(clicks / due): the pair's own, beyond Poisson's
    shared_variance: Floats
    plausible: tuple[Floats, Floats]  # the least and most of that log that any arm might give
    lasting: float  # the part of surprises that last
    may_be_silent: bool

    def deviation(self, factor: Factor, tally: Tally) -> Deviation:
        return tally.deviation(factor, self.variance, self.shared_variance)


class Verdict(NamedTuple):
    kind: Floats
    streak: Floats  # the periods for which it has been set aside
    explained: Floats  # the log of clicks / due that a coarser group's surprise accounts for
    shift: Floats  # of log CTR, where a change is believed
    drift: dict[str, Floats]  # the doubt that surprises bring, by factor

    @property
    def counted(self) -> Bools:
        return np.asarray((self.kind == Kind.USUAL) | (self.kind == Kind.CHANGED))


class _Surprise(NamedTuple):
    """By group of a factor that can reorder arms."""

    odd: Bools
    deviation: Deviation
    periods: Floats  # in a row that have shown it
    crawled: Bools  # whether the slot has more views than in its last calm period
    alone: Floats  # the log likelihood ratio that other arms stayed put, against moving with it
    now: Tally  # by pair
    recent: Tally  # by pair, this period included


def screen(state: State, period: Period, silent: Bools) -> Verdict:
    layout, none = state.layout, np.zeros(len(state.layout))
    verdict = Verdict(np.where(silent, float(Kind.SILENT), 0.0), none, none, none, {})
    for factor in reversed((layout.pair, *layout.factors)):
        if factor.ranks and (surprise := _spot(state, factor, period, verdict)):
            believed = _believed(factor, period, surprise)
            verdict = _ruled(layout, factor, verdict, surprise, believed)
    # What a whole slot, or all slots, did together is believed at once: it reorders nothing. The
    # bar is higher, so that no one arm passes it without having been judged itself.
    now = Tally(period.tally.clicks, period.tally.due * np.exp(verdict.shift)).only(verdict.counted)
    for factor in layout.factors:
        if not factor.ranks and _may_surprise(factor, now.trusted(period.variance)):
            ratio, size = period.deviation(factor, now)
            doubt = factor.spread((size > SURPRISING + 1) * ratio**2)
            verdict.drift[factor.name] = np.maximum(verdict.drift.get(factor.name, 0), doubt)
    return verdict


def remembered(state: State, period: Period, verdict: Verdict, moved: Floats) -> dict[str, Floats]:
    """The counts since a slot's began to stray, as in Page's test for a change.

    `moved` is the log of what the pair's slot, or all slots, have been found to do.
    """
    layout, kind, streak = state.layout, verdict.kind, verdict.streak
    slot, kept, calm_views = layout.slot, np.full(1, _FADING), period.views
    if streak.any() or state["streak"].any():
        # From a surprise's first period, its slot's counts add up whole, to serve as its control.
        longest = slot.spread(slot.highest(streak))
        kept = np.where(longest > 0, longest > 1, _FADING) * (streak != 1)
        kept *= (state["streak"] == 0) | (streak > 1)  # one that did not recur is forgotten
        moved = moved * (longest == 0)
        calm_views = np.where(longest > 0, state["calm_views"], calm_views)
    clicks, due = period.tally
    due_since = kept * state["recent_due"] + due * np.exp(moved)
    recent = Tally(kept * state["recent_clicks"] + clicks, due_since).only(kind < Kind.SILENT)
    trusted = recent.trusted(period.variance)
    gaps = [f.spread(trusted.gap(f)) for f in (layout.pair, *layout.factors) if f.ranks]
    recent = recent.only(slot.spread(slot.highest(np.max(gaps, axis=0)) > _STRAYING))
    return {
        "surprise": kind,
        "due": due * (kind != Kind.USUAL),
        "streak": streak,
        "calm_views": calm_views,
        "recent_clicks": recent.clicks,
        "recent_due": recent.due,
    }


def _may_surprise(factor: Factor, trusted: Tally) -> bool:
    """A quick test, which spares most periods the rest."""
    return bool(trusted.gap(factor).max() > 0.8 * SURPRISING)


def _spot(state: State, factor: Factor, period: Period, verdict: Verdict) -> _Surprise | None:
    """Among the pairs that are not settled already."""
    open_ = verdict.kind == Kind.USUAL
    scale = open_ * np.exp(verdict.explained) if verdict.explained.any() else open_
    now = Tally(period.tally.clicks * open_, period.tally.due * scale)
    past = Tally(state["recent_clicks"] * open_, state["recent_due"] * scale)
    recent = Tally(now.clicks + past.clicks, now.due + past.due)
    trusted = now.trusted(period.variance), recent.trusted(period.variance)
    if not any(_may_surprise(factor, tally) for tally in trusted):
        return None
    witnesses = open_
    if factor is not state.layout.pair:  # one pair's burst is no news of the others
        gap = trusted[1].gap(state.layout.pair)
        wildest = gap == factor.spread(factor.highest(gap))
        witnesses = ~wildest | (factor.total(wildest.astype(float)) > 1)
    new, old, both = (period.deviation(factor, x.only(witnesses)) for x in (now, past, recent))

    streak = np.round(factor.mean(state["streak"], recent.due))
    recurs = (both.size > SURPRISING) & (old.size > _AGREEING)
    recurs &= trusted[0].only(witnesses).support(factor, both.ratio) > _AGREEING
    # Counts that merely strayed do not vouch for a far larger surprise.
    recurs &= (streak > 0) | (np.abs(new.ratio) < 2 * np.abs(old.ratio))
    ratio, size = found = Deviation(*np.where(recurs, both, new))
    slot = state.layout.slot
    surge = np.log((slot.sum(period.views) + 1) / (slot.sum(state["calm_views"]) + 1))
    surge = factor.mean(slot.spread(surge), now.due)
    crawled = (surge > np.minimum(-ratio / 2, _SURGE)) & (streak < _PATIENCE)
    odd = (ratio > 0) | crawled | (factor.sum(state["alpha"]) > _ESTABLISHED)
    odd &= size > SURPRISING
    if not odd.any():
        return None
    controls = [tally.only(~factor.spread(odd & (ratio > 0))) for tally in trusted]
    alone = _alone(state.layout, factor, ratio, controls, factor.spread(recurs))
    periods = np.where(recurs, 1 + np.maximum(streak, 1), 1.0)
    return _Surprise(odd, found, periods, crawled, alone, now, recent)


def _alone(
    layout: Layout, factor: Factor, ratio: Floats, controls: list[Tally], again: Bools
) -> Floats:
    """`controls` are this period's counts and, for surprises that come `again`, the recent ones."""

    def stayed(among: Factor, apart_from: Factor) -> Floats:
        others = [[among.total(x) - apart_from.total(x) for x in tally] for tally in controls]
        return -Tally(*np.where(again, others[1], others[0])).support(factor, ratio)

    alone = stayed(layout.slot, layout.pair)
    if factor is layout.pair:  # other slots can show that a move is shared, but not that it is not
        return np.minimum(alone, stayed(layout.level, layout.arm))
    return alone


def _believed(factor: Factor, period: Period, surprise: _Surprise) -> Bools:
    odd, (ratio, size), periods, crawled, alone, now, recent = surprise
    low, high = (factor.mean(end, recent.due) for end in period.plausible)
    sure = ratio * (1 - _AGREEING / np.maximum(size, SURPRISING))
    # A rise that lasts gains more than one that does not loses, so it needs shorter odds. So does
    # a fall that came with no surge of views, since a crawler's would have.
    stake = np.where(crawled, 1, _SIGN**2)
    stake = np.where(ratio > 0, np.minimum(np.exp(ratio), _SIGN), stake) * _SIGN ** (periods > 1)
    likely = period.lasting * stake > 1 - period.lasting
    believed = (alone > _DECISIVE) & (low < sure) & (sure < high) & likely
    believed |= periods >= _PATIENCE - (period.lasting > 0.5)
    if period.may_be_silent:
        believed &= factor.sum(now.clicks) > 0
    return np.asarray(believed & odd & (alone > -_DECISIVE))


def _ruled(
    layout: Layout, factor: Factor, verdict: Verdict, surprise: _Surprise, believed: Bools
) -> Verdict:
    odd, (ratio, _), periods, _, alone, now, _ = surprise
    open_, shown, shared = verdict.kind == Kind.USUAL, now.due > 0, odd & (alone <= -_DECISIVE)
    kinds = [Kind.CHANGED, Kind.BURST, Kind.DOUBTED]
    kind = np.select([believed, odd & (alone > _DECISIVE), odd & ~shared], kinds)
    found = factor.spread(kind) * (open_ & (shown | factor.spread(believed)))
    chance = believed / (1 + np.exp(np.clip(_SHARED_ODDS - alone, -30, 30)))  # of an own change
    # The doubt that is left is twice the reading's own, at the least surprise that counts.
    doubt = ratio**2 * chance * (1 - chance + 2 / SURPRISING**2)
    # The rest of a settled surprise is the slot's, which is free to take all that the counts show.
    rest = factor.spread((believed | shared) * (1 - chance) * (2 * ratio) ** 2) * shown
    rest = np.maximum(layout.slot.spread(layout.slot.highest(rest)), verdict.drift.get("slot", 0))
    return Verdict(
        np.where(found > 0, found, verdict.kind),
        verdict.streak + factor.spread(periods * ~believed) * (found > 0),
        verdict.explained + factor.spread(odd * ratio),
        verdict.shift + factor.spread(chance * ratio) * open_,
        verdict.drift | {factor.name: factor.spread(doubt) * open_, "slot": rest},
    )
