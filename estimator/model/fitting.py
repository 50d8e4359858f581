"""Learning how CTRs differ and move, by stepping the model through the sample."""

from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import TypeVar

import numpy as np
from msgspec.structs import replace

from estimator.arrays import Floats, Ints
from estimator.model import tracking, trends
from estimator.model.climbing import climb
from estimator.model.components import variance_components
from estimator.model.factors import ARM_TRAIT, SUITS, Layout
from estimator.model.interface import Counts, Sample, State, recur
from estimator.model.parameters import Parameters
from estimator.model.pooling import Evidence, Variances, arms_variance, pool, rough_prior
from estimator.model.readings import FAINT
from estimator.model.sample import Grid, grid_of
from estimator.model.surprises import Kind

Step = Callable[[State, Counts, Parameters], State]
Rate = TypeVar("Rate", float, Floats)

# The deviations of the logs of variances about the first guess. How far arms differ is much the
# same everywhere, and how fast they change is not.
_VARIANCE_DOUBT, _DRIFT_DOUBT = 1.2, 2.5
# Traits may mean nothing, so they start small, and may then grow or shrink far.
_TRAIT_VARIANCE = 0.01
_GUESSED_SURPRISES = 4  # what the first guess at `lasting` counts for


def first_guess(parameters: Parameters, period: timedelta, discount: float | None) -> Parameters:
    """Arms differ by a third, and move by a fifth in a week. Half of surprises last 6 hours."""
    hours = period / timedelta(hours=1)
    return replace(
        parameters,
        discount=discount,
        variances={"pair": 0.05, "arm": 0.05, "slot": 0.2},
        drifts=dict.fromkeys(("pair", "arm", "slot", "level"), 1e-4 * hours),
        luck=1e-3 * hours**0.3,
        lasting=hours / (hours + 6),
    )


def suited(parameters: Parameters, layout: Layout) -> Parameters:
    """With a figure for each of the layout's factors, and for no other."""
    names = ["pair", *(factor.name for factor in layout.pooled[:-1])]
    if parameters.variances.keys() == set(names):
        return parameters
    variances = {name: parameters.variances.get(name, _TRAIT_VARIANCE) for name in names}
    if layout.traits.slot and not parameters.learned_from:  # the parts stand for most of these
        variances["pair"] = variances["slot"] = _TRAIT_VARIANCE
    # The update does not read the list of arms, so their features are part of their quality there.
    lacking = parameters.variances.keys() - names
    variances["arm"] += sum(parameters.variances[x] for x in lacking if x.startswith(ARM_TRAIT))
    drifts = {f.name: parameters.drifts.get(f.name, 0.0) for f in (layout.pair, *layout.factors)}
    return replace(parameters, variances=variances, drifts=drifts)


def fit(
    step: Step, sample: Sample, previous: Parameters, guess: Parameters, cycle: int
) -> Parameters:
    layout = sample.layout
    parameters, guess = suited(previous, layout), suited(replace(guess, learned_from=None), layout)
    for _ in range(1 if previous.learned_from else 2):  # a first guess sets too much aside
        state, grid, parameters = _screened(step, sample, parameters, guess.lasting)
        ages, turnover = _ages(layout, grid)
        spread = float(arms_variance(layout, parameters.variances))
        ageing = trends.fit_ageing(layout, grid, ages, spread)
        known = trends.by_age(ageing, ages[:, layout.arm.key])
        waves = trends.fit_cycle(grid._replace(views=grid.views * np.exp(known)), cycle)
        known += trends.by_time(waves, grid.period, cycle)[:, None]
        parameters = replace(parameters, turnover=turnover, cycle=waves, ageing=ageing)
        views = state["effective_gamma"] * np.exp(trends.by_age(ageing, state["age"]))
        evidence = Evidence(state["alpha"], views, tracking.loadings_of(state))
        parameters = replace(parameters, variances=_variances(layout, evidence, parameters, guess))
        steady = grid._replace(views=grid.views * np.exp(known))
        parameters = _with_drifts(layout, steady, parameters, guess)
        if grid.views.sum() > 0.99 * grid_of(sample).views.sum() and not parameters.ageing:
            break
    return parameters


def _told(layout: Layout) -> list[str]:
    """A factor whose groups are single pairs, or the whole, cannot be told from those."""
    return ["pair", *(f.name for f in layout.pooled[:-1] if 1 < f.size < len(layout))]


def _variances(
    layout: Layout, evidence: Evidence, parameters: Parameters, guess: Parameters
) -> dict[str, float]:
    first = {name: guess.variances[name] for name in _told(layout)}
    if "arm" not in first and not layout.traits.arm:
        first["pair"] += guess.variances["arm"]
    rest, start = guess.variances | {"arm": 0.0}, parameters.variances
    if any(layout.traits):
        return rest | variance_components(layout, evidence, start, first, _VARIANCE_DOUBT)
    return rest | climb(_spread_scorer(layout, evidence, rest), start, first, _VARIANCE_DOUBT)


def _with_drifts(
    layout: Layout, grid: Grid, parameters: Parameters, guess: Parameters
) -> Parameters:
    told, variances = [*_told(layout), "level"], parameters.variances
    first = {name: rate for name, rate in guess.drifts.items() if rate and name in told}
    first, start = first | {"luck": guess.luck}, parameters.drifts | {"luck": parameters.luck}
    if any(layout.traits):  # what hardly differs can hardly move
        pace = guess.drifts["arm"] / guess.variances["arm"]
        first["pair"] = pace * variances["pair"]
        if suits := [name for name in told if name.startswith(SUITS)]:
            first[SUITS] = pace * sum(variances[name] for name in suits)
            start[SUITS] = sum(start[name] for name in suits)
    found = climb(_drift_scorer(layout, grid, parameters), start, first, _DRIFT_DOUBT)
    return replace(parameters, luck=found["luck"], drifts=_by_factor(found, parameters))


def _screened(
    step: Step, sample: Sample, parameters: Parameters, first_lasting: float
) -> tuple[State, Grid, Parameters]:
    """The state after the sample; its counts, less those set aside; and how surprises ended."""
    layout, grid = sample.layout, grid_of(sample)
    state, outcomes, extremes = State(layout), [], [0.0]
    for at, counts in enumerate(sample.periods):
        before, state = state, step(state, counts, parameters)
        kind = state["surprise"]
        if not kind.any():
            continue
        new = ((kind == Kind.BURST) | (kind == Kind.CHANGED)) & (before["surprise"] == Kind.USUAL)
        if (new := new & (grid.views[at] > 0)).any() and at + 1 < len(grid.period):
            # Does the next period favour the new rate, or the old?
            ratio = np.log((counts.clicks + 0.5) / (state["due"] + 0.5)) * new
            due = state["due"] * grid.views[at + 1] / (grid.views[at] + FAINT)
            support = layout.arm.sum(grid.clicks[at + 1] * ratio - due * np.expm1(ratio))
            outcomes += list(support[np.abs(support) > 2] > 0)
        if (lasted := (kind == Kind.CHANGED) & (before["streak"] > 0)).any():
            clicks, views = state["alpha"], state["effective_gamma"]
            typical = rough_prior(layout, clicks, views, parameters.variances)[0]
            extremes += list(np.log((clicks + 1) / (views * typical + 1))[lasted])
        aside = (kind != Kind.USUAL) & (kind != Kind.CHANGED)
        grid.clicks[at, aside] = grid.views[at, aside] = 0
    lasting = (sum(outcomes) + _GUESSED_SURPRISES * first_lasting) / (
        len(outcomes) + _GUESSED_SURPRISES
    )
    ends = round(float(min(extremes)), 2), round(float(max(extremes)), 2)
    return state, grid, replace(parameters, lasting=round(float(lasting), 3), extremes=ends)


def _ages(layout: Layout, grid: Grid) -> tuple[Ints, float]:
    """Each arm's age as [periods, arms], and the new arms in a period for each arm there is."""
    shown = np.array([layout.arm.sum(views) > 0 for views in grid.views])
    first, last = shown.argmax(axis=0), len(shown) - shown[::-1].argmax(axis=0)
    turnover = np.count_nonzero(first) / (last - first).sum()
    return grid.period[:, None] - grid.period[first], round(float(turnover), 5)


def _spread_scorer(
    layout: Layout, one: Evidence, rest: Variances
) -> Callable[[dict[str, Floats]], Floats]:
    def score(candidates: dict[str, Floats]) -> Floats:
        many, values, count = _copies(layout, candidates)
        loadings = [np.tile(loading, count) for loading in one.loadings]
        evidence = Evidence(np.tile(one.clicks, count), np.tile(one.views, count), loadings)
        variances: Variances = {**rest, **values}
        likelihood = pool(many, evidence, variances, score=True).log_likelihood
        assert likelihood is not None
        return many.level.sum(likelihood)

    return score


def _drift_scorer(
    layout: Layout, grid: Grid, parameters: Parameters
) -> Callable[[dict[str, Floats]], Floats]:
    """By how well each period is predicted from those before it."""
    gaps = np.diff(grid.period, prepend=grid.period[0])
    strength = 1 / float(arms_variance(layout, parameters.variances))

    def score(candidates: dict[str, Floats]) -> Floats:
        many, values, count = _copies(layout, candidates)
        state, total, drifts = State(many), np.zeros(len(many)), _by_factor(values, parameters)
        for gap, *counts in zip(gaps, grid.clicks, grid.views, strict=True):
            clicks, views = (np.tile(each, count) for each in counts)
            evidence = state["alpha"], state["effective_gamma"]
            prior = tracking.Prior(rough_prior(many, *evidence, parameters.variances)[1], strength)
            drift = {name: rate * gap for name, rate in drifts.items()}
            ahead = tracking.forecast(state, prior, drift)
            moved = tracking.absorb(state, ahead, clicks, views, values["luck"], score=True)
            assert moved.log_likelihood is not None
            total += moved.log_likelihood
            state = recur(state, ahead.discount, moved.weight, clicks, views) | moved.columns
        return many.level.sum(total)

    return score


def _by_factor(drifts: Mapping[str, Rate], parameters: Parameters) -> dict[str, Rate | float]:
    """How arms suit the parts of slots has one drift, which they share by how much each matters."""
    suits = {k: v for k, v in parameters.variances.items() if k.startswith(SUITS)}
    shared = {k: drifts.get(SUITS, 0.0) * v / sum(suits.values()) for k, v in suits.items()}
    return {name: drifts.get(name, 0.0) for name in parameters.drifts} | shared


def _copies(layout: Layout, candidates: dict[str, Floats]) -> tuple[Layout, dict[str, Floats], int]:
    """One copy of the pairs for each candidate, and its values for each of them."""
    count = len(candidates["pair"])
    return layout.copies(count), {k: v.repeat(len(layout)) for k, v in candidates.items()}, count
