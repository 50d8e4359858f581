"""How each pair's evidence is carried from one period to the next.

The evidence is `alpha` clicks on `effective_gamma` views, at today's rates. It goes stale in two
ways. The pair's own CTR wanders, and the discount pays for that. The factors that it shares wander
too: all who share one measure its move together, and each rescales its views by that and keeps a
loading on what is still in doubt. So an idle arm's evidence follows the hour of the day, and what
one slot learns of a worn-out arm reaches the others.
"""

from typing import NamedTuple

import numpy as np

from estimator.arrays import Floats
from estimator.model.effects import Effects, Term
from estimator.model.interface import State
from estimator.model.pooling import Variances
from estimator.model.readings import FAINT, left_out, reading

_MOST_DRIFT = 1.0  # a variance of log CTR that leaves nothing worth knowing, however long the gap
_MOST_SHIFT = 5.0  # of log CTR in a period; it keeps wild counts from overflowing


class Prior(NamedTuple):
    rate: Floats
    strength: float  # in clicks


class Forecast(NamedTuple):
    """The evidence, carried up to a period. Given the shared factors, its CTR is a Gamma."""

    discount: Floats
    loadings: list[Floats]  # on the factors' moves, each a standard normal
    rate: Floats
    shape: Floats


class Movement(NamedTuple):
    shifts: list[Floats]  # of log CTR, by factor
    weight: Floats  # what the period counts for, given that its luck will not last
    columns: dict[str, Floats]  # of the state
    log_likelihood: Floats | None


def loadings_of(state: State) -> list[Floats]:
    return [state[f"{factor.name}_doubt"] for factor in state.layout.factors]


def forecast(
    state: State, prior: Prior, drift: Variances, discount: Floats | None = None
) -> Forecast:
    """Add the doubt that `drift` brings. Widening a Gamma by a variance is discounting it."""
    clicks, views = state["alpha"], state["effective_gamma"]
    prior_views = prior.strength / prior.rate
    held = views * (prior.strength + clicks) / (prior_views + views)
    known, own, loadings = views > 0, drift["pair"], []
    traffic = held * (state["counted_views"] + 0.1)
    for factor, old in zip(state.layout.factors, loadings_of(state), strict=True):
        if not (np.any(drift[factor.name]) or old.any()):
            loadings.append(old)
            continue
        # Old and new doubt merge into one, which is exact for the group's busiest pairs. What does
        # not fit another pair becomes its own.
        new, square = np.minimum(drift[factor.name], _MOST_DRIFT) * known, old**2
        usual = factor.spread(factor.mean(np.abs(old), traffic / (1 + held * square)))
        loadings.append(merged := (old * usual + new) / np.sqrt(usual**2 + new + FAINT**2))
        own = own + np.maximum(square + new - merged**2, 0)
    if discount is None:
        discount = 1 / (1 + own * held)
    shape = prior.strength + discount * clicks
    return Forecast(discount, loadings, shape / (prior_views + discount * views), shape)


def absorb(
    state: State,
    ahead: Forecast,
    clicks: Floats,
    views: Floats,
    luck: float | Floats,
    *,
    weighed: bool = True,
    score: bool = False,
) -> Movement:
    """Measure how far the shared factors have moved, and add the effective `views`."""
    factors, own = state.layout.factors, 1 / ahead.shape + luck
    doubt = own + sum(loading**2 for loading in ahead.loadings)
    distance, fitted = reading(clicks, due_of(clicks, views, ahead.rate) + FAINT, doubt)
    precision = 1 / (1 / fitted + own)
    effects = Effects(state.layout, list(map(Term, factors, ahead.loadings)), precision)
    shifts = effects.shares(effects.solve(distance))
    shift = np.clip(sum(shifts), -_MOST_SHIFT, _MOST_SHIFT)

    weight = 1 / (1 + luck * fitted) if weighed else np.ones(len(views))
    old = ahead.discount * state["effective_gamma"] * np.exp(-shift)
    columns = {"effective_gamma": (total := old + weight * views)}
    stale = old / np.maximum(total, 1e-300)  # the new views carry no such doubt
    for factor, loading in zip(factors, effects.doubts(), strict=True):
        columns[f"{factor.name}_doubt"] = stale * loading
    log_likelihood = None
    if score:
        misfit = precision * distance * (distance - shift) + left_out(clicks, fitted, precision)
        misfit *= state["effective_gamma"] > 0
        log_likelihood = -(misfit + effects.log_determinant()) / 2
    return Movement(shifts, weight, columns, log_likelihood)


def due_of(clicks: Floats, views: Floats, rate: Floats) -> Floats:
    """A click that is logged after its view's period stands for at least that view."""
    return np.maximum(views, np.minimum(clicks, 1)) * rate
