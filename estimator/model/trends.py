"""Changes in CTR that can be foreseen: with an arm's age, and through the day or the week."""

from collections.abc import Sequence
from datetime import timedelta

import numpy as np

from estimator.arrays import Floats, Ints
from estimator.model.effects import Effects, Term
from estimator.model.factors import Layout
from estimator.model.readings import FAINT, reading
from estimator.model.sample import Grid
from estimator.model.traits import dense

AGES = np.array([0.0, 2, 6, 14, 30, 62, 126, 254])  # in periods; log CTR is straight between them
_FEWEST_PERIODS, _FEWEST_NEWCOMERS = 18, 6  # with fewer, a curve fits anything
_CLEAR = 12  # a χ² this far above its degrees of freedom comes by chance under one time in 200


def cycle_length(period: timedelta) -> int:
    """The periods in a day, or for daily ones in a week."""
    return timedelta(days=1) // period if period < timedelta(days=1) else 7


def by_age(ageing: Sequence[float], age: Floats | Ints) -> Floats:
    return np.interp(age, AGES[: len(ageing)], ageing) if ageing else np.zeros(age.shape)


def by_time(cycle: Sequence[float], period: Ints, length: int) -> Floats:
    return _waves(period, length) @ np.array(cycle) if cycle else np.zeros(len(period))


def _waves(period: Ints, length: int) -> Floats:
    angle = 2 * np.pi * (period % length) / length
    return np.column_stack([wave(n * angle) for n in (1, 2) for wave in (np.sin, np.cos)])


def fit_cycle(grid: Grid, length: int) -> tuple[float, ...]:
    """Each pair is compared with itself, so the bandit's own choices cannot pass for a cycle."""
    waves = _waves(grid.period, length)
    if len(waves) < max(0.75 * length, _FEWEST_PERIODS):
        return ()
    design = np.column_stack([waves, np.ones(len(waves)), np.linspace(-1, 1, len(waves))])
    prior = np.diag(1 / np.array([0.05, 0.05, 0.01, 0.01, 1.0, 0.01]))
    found, clicks = np.zeros(design.shape[1]), grid.clicks.sum(axis=1)
    for _ in range(3):
        level = np.exp(design @ found)
        views = level @ grid.views
        overall = (clicks.sum() + 1) / (views.sum() + 1)
        rates = (grid.clicks.sum(axis=0) + 1) / (views + 1 / overall)
        distance, fitted = reading(clicks, level * (grid.views @ rates) + FAINT, 0.25)
        # What is beyond Poisson noise counts double, since it tends to last.
        excess = max(2 * np.average(distance**2 - 1 / fitted, weights=np.minimum(fitted, 30)), 0)
        weighted = design.T / (1 / fitted + excess)
        covariance = np.linalg.inv(weighted @ design + prior)
        found = covariance @ weighted @ (distance + design @ found)
    return _if_clear(found[:4], covariance[:4, :4])


def fit_ageing(pairs: Layout, grid: Grid, ages: Ints, variance: float) -> tuple[float, ...]:
    """Arms of different ages are compared in the same period, so a general decline is no ageing.

    `ages` is [periods, arms], and `variance` is that between arms.
    """
    newcomer = ages[0] < 0  # the age of an arm that was there from the start is not known
    if newcomer.sum() < _FEWEST_NEWCOMERS:
        return ()
    slot_clicks, slot_views = (pairs.slot.total(x.sum(axis=0)) for x in (grid.clicks, grid.views))
    due_by_pair = grid.views * (slot_clicks + 1) / (slot_views + 1)
    clicks, due = (np.array([pairs.arm.sum(row) for row in x]) for x in (grid.clicks, due_by_pair))
    cells = np.nonzero((due > 0) & newcomer)
    clicks, due, age = clicks[cells], due[cells], ages[cells]
    knots = AGES[: np.searchsorted(AGES, age.max()) + 2]
    design = np.clip((age[:, None] - knots[:-1]) / np.diff(knots), 0, 1)
    design = np.column_stack([design, cells[0] / len(ages)])  # the last is for a general decline

    # Periods take the place of slots.
    layout, ones = Layout(dense(cells[0]), dense(cells[1])), np.ones(len(age))
    deviations = variance**0.5, 0.1, 1.0
    terms = [Term(factor, ones * sd) for factor, sd in zip(layout.factors, deviations, strict=True)]
    steps, prior = np.arange(len(knots) - 1), np.eye(len(knots)) / 25
    prior[:-1, :-1] = np.linalg.inv(0.25 * 0.8 ** np.abs(steps[:, None] - steps))  # falls are alike
    expected = 0 * ones
    for doubt in (variance + 0.25, 0.05):
        distance, fitted = reading(clicks, due * np.exp(expected), doubt)
        distance, precision = distance + expected, 1 / (1 / fitted + 0.01)
        effects = Effects(layout, terms, precision)
        left = np.array([x - sum(effects.shares(effects.solve(x))) for x in (distance, *design.T)])
        covariance = np.linalg.inv((left[1:] * precision) @ design + prior)
        falls = covariance @ (left[1:] * precision) @ distance
        errors = left[0] - falls @ left[1:]
        expected = distance - errors
    # An arm's periods are not independent, so the doubt is judged by how far arms disagree.
    pulls = np.array([layout.arm.sum(x * precision * errors) for x in left[1:]])
    clear = _if_clear(
        falls[:-1], (covariance + covariance @ pulls @ pulls.T @ covariance)[:-1, :-1]
    )
    return (0.0, *np.cumsum(clear).round(4).tolist()) if clear else ()


def _if_clear(values: Floats, covariance: Floats) -> tuple[float, ...]:
    """Nothing, unless they stand well out from their doubt."""
    clear = values @ np.linalg.solve(covariance, values) > len(values) + _CLEAR
    return tuple(values.round(4).tolist()) if clear else ()
