"""Screening a period before it is believed.

Counts that the evidence all but rules out are set aside until they recur. The slot's other arms
are the control: where they moved too, the cause is shared, and no arm's standing changes.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from estimator.arrays import Bools, Floats
from estimator.model.factors import Factor
from estimator.model.interface import State
from estimator.model.readings import FAINT

SURPRISING = 4.0  # deviations, which chance alone gives once in 16,000 times
SILENT = 23.0  # minus the log of one in ten billion: a hold stops a slot, so it must be sure
DEAD_RATIO = 0.02  # of the clicks due, since a dead feed still logs a stray one
FADING = 0.8  # a period, of the recent counts: a change that is slow to show has about five

_DECISIVE = 5.0  # a log likelihood ratio: odds of 150 to 1
_AGREEING = 2.0  # the same, or deviations, for each of two periods to bear the other out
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


class Verdict(NamedTuple):
    kind: Floats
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
    layout = state.layout
    verdict = Verdict(np.where(silent, float(Kind.SILENT), 0.0), np.zeros(len(layout)), {})
    for factor in (layout.pair, *layout.factors):
        if factor.ranks:
            verdict = _with_arms_surprises(state, factor, period, verdict, lasting)
    # What a whole slot, or all slots, did together is believed at once: it reorders nothing.
    counted = verdict.counted
    now = _Tally(period.clicks * counted, period.due * np.exp(verdict.shift) * counted)
    period = period._replace(variance=period.variance + sum(verdict.drift.values()))
    for factor in layout.factors:
        if not factor.ranks and _may_surprise(factor, now.trusted(period.variance)):
            ratio, deviations = _deviation(factor, now, period)
            verdict.drift[factor.name] = factor.spread((deviations > SURPRISING) * ratio**2)
    return verdict


def remembered(
    state: State, period: Period, kind: Floats, shared_shift: Floats
) -> dict[str, Floats]:
    aside = (kind == Kind.BURST) | (kind == Kind.DOUBTED)
    streak = (state["streak"] + 1) * aside
    # A surprise that did not recur is forgotten, and one that is new starts afresh.
    kept, open_ = np.where(aside, streak > 1, FADING * (state["streak"] == 0)), kind < Kind.SILENT
    return {
        "surprise": kind,
        "due": period.due * (kind != Kind.USUAL),
        "streak": streak,
        "recent_clicks": open_ * (kept * state["recent_clicks"] + period.clicks),
        "recent_due": open_ * (kept * state["recent_due"] + period.due * np.exp(shared_shift)),
    }


def _may_surprise(factor: Factor, trusted: _Tally) -> bool:
    """A quick and generous test, which spares most periods the rest."""
    gap = np.sqrt(factor.sum(trusted.clicks)) - np.sqrt(factor.sum(trusted.due))
    return bool(np.abs(gap).max() > SURPRISING / 2.5)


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
    open_ = (verdict.kind == Kind.USUAL) | (verdict.kind == Kind.DOUBTED)
    now = _Tally(period.clicks * open_, period.due * open_)
    past = _Tally(state["recent_clicks"] * open_, state["recent_due"] * open_)
    both = _Tally(now.clicks + past.clicks, now.due + past.due)
    trusted_now, trusted_both = now.trusted(period.variance), both.trusted(period.variance)
    if not (_may_surprise(factor, trusted_now) or _may_surprise(factor, trusted_both)):
        return verdict
    ratio, deviations = _deviation(factor, now, period)
    long_ratio, long_deviations = _deviation(factor, both, period)
    past_ratio, past_deviations = _deviation(factor, past, period)
    recurs = (long_deviations > SURPRISING) & (past_deviations > _AGREEING)
    recurs &= trusted_now.support(factor, past_ratio) > _AGREEING
    ratio, deviations = np.where(recurs, (long_ratio, long_deviations), (ratio, deviations))
    odd = (deviations > SURPRISING) & ((ratio > 0) | (factor.sum(state["alpha"]) > _ESTABLISHED))
    if not odd.any():
        return verdict

    # How strongly the slot's other arms say that they did not move too.
    calm, shown = ~factor.spread(odd) & (verdict.kind == Kind.USUAL), period.due > 0
    controls = (
        np.where(factor.spread(recurs), *(state.layout.slot.total(calm * x) for x in parts)) * shown
        for parts in zip(trusted_both, trusted_now, strict=True)
    )
    alone = -_Tally(*controls).support(factor, ratio)
    odd &= alone > -_DECISIVE

    low, high = (factor.mean(end, both.due) for end in period.plausible)
    sure = ratio * (1 - _AGREEING / np.maximum(deviations, SURPRISING))
    # A rise that lasts gains more than one that does not loses, so it needs shorter odds.
    likely = recurs | (lasting * np.exp(np.minimum(ratio, 1.4)) > 1 - lasting)
    periods = 1 + recurs * np.round(factor.mean(state["streak"], both.due))
    believed = (alone > _DECISIVE) & (low < sure) & (sure < high) & likely
    believed |= periods >= _PATIENCE - (lasting > 0.5)
    believed &= odd & (factor.sum(both.clicks) > 0)  # with no click at all, it may be a silence

    kind = np.select(
        [believed, odd & (alone > _DECISIVE), odd], [Kind.CHANGED, Kind.BURST, Kind.DOUBTED]
    )
    found = factor.spread(kind) * (open_ & (shown | factor.spread(believed)))
    chance = believed / (1 + np.exp(-np.clip(alone, -30, 30)))  # that the change is its own
    # The doubt that is left is twice the reading's own, at the least surprise that counts.
    doubt = ratio**2 * chance * (1 - chance + 2 / SURPRISING**2)
    return Verdict(
        np.where(found > 0, found, verdict.kind),
        verdict.shift + factor.spread(chance * ratio) * open_,
        verdict.drift | {factor.name: factor.spread(doubt) * open_},
    )
