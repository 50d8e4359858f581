"""The prior that pooling gives each pair, from the evidence of all of them.

    log CTR = the sum of its factors' effects + how the arm suits the slot

Nothing here is remembered: the effects are solved afresh from `alpha` and the views beside it.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from estimator.arrays import Floats
from estimator.model.effects import Effects, Term
from estimator.model.factors import Layout, Worth
from estimator.model.readings import FAINT, left_out, reading
from estimator.model.worths import worths

_FIRST_CTR = 0.01  # before any data; it counts for ten views
LEVEL_VARIANCE = 1.0  # about the overall CTR, which is the leaders' and not a typical arm's
_ODD = 3.0  # a pair further than this many deviations from its prior is pooled less

Variances = Mapping[str, float | Floats]  # of log CTR, under each factor's name and "pair"


class Evidence(NamedTuple):
    clicks: Floats
    views: Floats  # at the coming period's rates, for an arm of no age
    loadings: list[Floats]  # on each factor's move since those views
    staleness: float | Floats = 0.0  # the variance of the pair's own move


class Pooled(NamedTuple):
    """Logs of CTRs, and their variances."""

    typical: Floats  # of the slot's typical arm
    lift: Floats  # what the arm's record in all slots adds
    moved: Floats  # how far the CTR has probably moved from the evidence
    strength: Floats  # the clicks that the prior counts for
    own_doubt: Floats
    shared_doubt: Floats  # that which other slots can help to settle
    common_doubt: Floats  # that which cannot change the order of the slot's arms
    log_likelihood: Floats | None
    worths: Callable[[], list[Worth]]


def arms_variance(layout: Layout, variances: Variances) -> float | Floats:
    """How far the arms of one slot differ."""
    return sum((variances[f.name] for f in layout.pooled if f.ranks), variances["pair"])


def rough_prior(
    layout: Layout, clicks: Floats, views: Floats, variances: Variances
) -> tuple[Floats, Floats]:
    """The CTR of the slot's typical arm, and of this one, in one pass from coarse to fine."""
    clicks = clicks * (views > 0)
    rate = typical = overall_rate(layout, clicks, views)
    unexplained = arms_variance(layout, variances)
    for factor in reversed(layout.pooled[:-1]):
        if factor.ranks:
            unexplained = unexplained - variances[factor.name]
        # Each pair counts about once, or the rate would be that of the pair shown most.
        trust = 1 / (1 + unexplained * np.maximum(views * rate, clicks / 4))
        seen, due = factor.total(trust * clicks), factor.total(trust * views * rate)
        rate = rate * (1 + variances[factor.name] * seen) / (1 + variances[factor.name] * due)
        typical = typical if factor.ranks else rate
    return typical, rate


def pool(
    layout: Layout, evidence: Evidence, variances: Variances, *, score: bool = False
) -> Pooled:
    clicks, views = evidence.clicks * (evidence.views > 0), evidence.views
    ones, slot, stale = np.ones(len(layout)), layout.slot, evidence.staleness
    terms, moves = list[Term](), list[int]()
    loadings = dict(zip(layout.factors, evidence.loadings, strict=True))
    for factor in layout.pooled:
        loading = loadings.get(factor)
        if loading is not None and not factor.ranks:
            # What all of a slot's evidence has missed alike cannot reorder it.
            freshness = clicks / (1 + clicks * loading**2) ** 2 + FAINT
            stale = stale + (loading - slot.spread(slot.mean(loading, freshness))) ** 2
        elif loading is not None and loading.any():
            moves.append(len(terms))
            terms.append(Term(factor, -loading))
        variance = LEVEL_VARIANCE if factor is layout.level else variances[factor.name]
        terms.append(Term(factor, ones * np.sqrt(variance)))

    base = np.log(overall_rate(layout, clicks, views))
    expected = np.log(rough_prior(layout, clicks, views, variances)[1])
    own, solved, oddness = variances["pair"], None, np.zeros(1)
    for _ in range(2):
        own = own if score else own * np.maximum(oddness, 1)
        distance, fitted = reading(clicks, views * np.exp(expected) + FAINT, own + stale)
        distance += expected - base
        precision = 1 / (1 / fitted + stale + own)
        effects = Effects(layout, terms, precision)
        shares = effects.shares(solved := effects.solve(distance, solved))
        left = distance - sum(shares)
        expected, oddness = base + distance - left, left**2 * precision / _ODD**2

    trusted = own * precision  # the part of a pair's belief that rests on its own evidence
    errors = [t.loading * (-trusted if at in moves else 1 - trusted) for at, t in enumerate(terms)]
    typical, lift, moved = base.copy(), 0 * ones, -stale * precision * left
    shared, common = np.zeros((2, len(layout)))
    for at, (term, doubt) in enumerate(zip(terms, effects.doubts(errors), strict=True)):
        if term.factor.ranks:
            lift, moved = (lift, moved - shares[at]) if at in moves else (lift + shares[at], moved)
        else:
            typical += shares[at]
            common += doubt**2
            doubt = doubt - slot.spread(slot.mean(doubt, trusted))
        shared += doubt**2
    log_likelihood = None
    if score:
        misfit = precision * distance * left + left_out(clicks, fitted, precision)
        log_likelihood = -(misfit + effects.log_determinant()) / 2
    assert solved is not None
    lasting = {at: term for at, term in enumerate(terms) if at not in moves}
    told = partial(worths, layout, lasting, effects, solved, views > 0)
    own_doubt = own * (1 - trusted)
    return Pooled(typical, lift, moved, ones / own, own_doubt, shared, common, log_likelihood, told)


def overall_rate(layout: Layout, clicks: Floats, views: Floats) -> Floats:
    level = layout.level
    return level.spread((level.sum(clicks) + 10 * _FIRST_CTR) / (level.sum(views) + 10))
