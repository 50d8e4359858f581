"""Scoring next-period predictions. Each period is predicted from earlier periods alone."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike
from scipy.special import betainc, ndtr, xlog1py, xlogy

from estimator.arrays import Bools, Floats, Ints
from estimator.model.distributions import Beta, Distribution, Gamma, Normal, StudentT
from estimator.model.exposure import weights_of
from estimator.model.factors import Layout
from estimator.model.learning import Learner
from estimator.model.online import OnlineModel
from estimator.model.sample import Cells
from estimator.settings.model import ModelSettings

FIXED_DISCOUNTS = (0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99, 1.0)
_REPORTED = 50  # periods
_TAIL = 0.025


class Scores(NamedTuple):
    """One entry per predicted cell. Losses are negative log likelihoods of all its views."""

    views: Floats
    loss: Floats
    least_loss: Floats  # had the cell's own mean been foreseen
    covered: Bools  # by the central 95% predictive interval, for each cell with enough views


@dataclass(frozen=True)
class Backtest:
    cells: Cells  # in the order of their periods
    period: timedelta
    positions: bool
    repeats: bool
    progress: Callable[[str], None] = lambda step: None

    def rows(self, settings: ModelSettings, min_views: int) -> list[dict[str, object]]:
        """These settings, and then the textbook model at each fixed discount."""
        textbook = replace(settings, method="textbook", half_life=None)
        rows = []
        for each in (settings, *(replace(textbook, discount=d) for d in FIXED_DISCOUNTS)):
            scores, discount = self.scores(each, min_views)
            views, judged = scores.views.sum(), len(scores.covered)
            rows.append(
                {
                    "model": settings.method if each is settings else "fixed",
                    "discount": discount,
                    "cells": len(scores.views),
                    "log_loss": scores.loss.sum() / views,
                    "excess_loss": (scores.loss - scores.least_loss).sum() / views,
                    "interval_cells": judged,
                    "coverage": scores.covered.mean() if judged else None,
                }
            )
        return rows

    @cached_property
    def _pairs(self) -> tuple[Ints, Layout]:
        return self.cells.pairs()

    @cached_property
    def predictable(self) -> Bools:
        """The cells with views whose arm had been shown in that slot before."""
        pair, period = self._pairs[0], self.cells.period
        shown = self.cells.views > 0
        first = np.full(pair.max() + 1, period[-1])
        np.minimum.at(first, pair[shown], period[shown])
        return shown & (period > first[pair])

    def scores(self, settings: ModelSettings, min_views: int = 0) -> tuple[Scores, float]:
        """Also gives the discount that the model ended with, as a mean by clicks held."""
        pair, layout = self._pairs
        periods, starts = np.unique(self.cells.period, return_index=True)
        learner = Learner(settings, self.period, positions=self.positions, repeats=self.repeats)
        model, live = OnlineModel(learner, layout), np.ones(len(layout), dtype=bool)
        fixed, parts = settings.fixed_discount(self.period), []
        name = f"discount {fixed:.3g}" if settings.method == "textbook" and fixed else "your model"
        for at, rows in enumerate(np.split(np.arange(len(pair)), starts[1:])):
            if at % _REPORTED == 0 and (at == 0 or fixed is None):
                self.progress(f"Scoring {name}: period {at + 1:,} of {len(periods):,}")
            model.wait(int(periods[at]) - model.now)
            if len(scored := rows[self.predictable[rows]]):
                beliefs, cells = model.beliefs(live), self.cells.take(scored)
                weight = weights_of(model.parameters, cells.position, cells.repeat)
                noise = beliefs.columns.get("noise_variance", np.zeros(len(layout)))[pair[scored]]
                coming = beliefs.coming.take(pair[scored])
                parts.append(_score(coming, weight, noise, cells, cells.views >= min_views))
            cells = self.cells.take(rows)
            model.observe(
                pair[rows], cells.views, cells.clicks, cells.position, cells.repeat, cells.spread
            )
        scores = Scores._make(map(np.concatenate, zip(*parts, strict=True)))
        if not settings.discounts_each_pair:
            return scores, model.parameters.discount or 1.0
        held = np.abs(model.state["alpha"]) + 1e-9
        return scores, float(np.average(model.state["discount"], weights=held))


def _score(
    coming: Distribution, weight: Floats, noise: Floats, cells: Cells, judged: Bools
) -> Scores:
    """`weight` is what a view counts for, at its position and repeat."""
    match coming:
        case Gamma(shape, rate):
            return _score_counts(shape, rate / weight, cells.views, cells.clicks, judged)
        case Beta(a, b):
            mean = np.minimum(coming.mean() * weight, 1 - 1e-9)
            scores = _score_trials(mean, a + b, cells.views, np.minimum(cells.clicks, cells.views))
        case Normal(centre, scale) | StudentT(_, centre, scale):
            scores = _score_rewards(centre * weight, scale * weight, noise, cells)
    return scores._replace(covered=scores.covered[judged])


def _score_counts(
    shape: Floats, rate: Floats, views: Floats, clicks: Floats, judged: Bools
) -> Scores:
    """The Poisson loss, which is the usual log loss where CTRs are small."""

    def loss(mean: Floats) -> Floats:
        return np.asarray(views * mean - clicks - xlogy(clicks, mean))

    # Clicks are negative binomial.
    size, seen, chance = shape[judged], clicks[judged], (rate / (rate + views))[judged]
    at_most = betainc(size, seen + 1, chance)
    high = np.flatnonzero(at_most > 1 - _TAIL)  # elsewhere, one click less is central too
    below = at_most.copy()
    below[high] = betainc(size[high], np.maximum(seen[high], 1), chance[high]) * (seen[high] > 0)
    return Scores(views, loss(shape / rate), loss(clicks / views), _central(below, at_most))


def _score_trials(mean: Floats, strength: Floats, views: Floats, clicks: Floats) -> Scores:
    def loss(mean: Floats) -> Floats:
        return np.asarray(-xlogy(clicks, mean) - xlog1py(views - clicks, -mean))

    # A Beta with the mean and variance of the beta-binomial's share of clicks.
    matched = np.maximum(views * (strength + 1) / (strength + views) - 1, 1e-3)
    below, at_most = (
        betainc(mean * matched, (1 - mean) * matched, np.clip((clicks + half) / views, 0, 1))
        for half in (-0.5, 0.5)
    )
    return Scores(views, loss(mean), loss(clicks / views), _central(below, at_most))


def _score_rewards(mean: Floats, scale: Floats, noise: Floats, cells: Cells) -> Scores:
    views = cells.views
    error = cells.clicks / views - mean
    least = (views * np.log(2 * np.pi * noise) + cells.spread / noise) / 2
    below = ndtr(error / np.sqrt(scale**2 + noise / views))
    return Scores(views, least + views * error**2 / (2 * noise), least, _central(below, below))


def _central(below: ArrayLike, at_most: ArrayLike) -> Bools:
    return (np.asarray(at_most) >= _TAIL) & (np.asarray(below) <= 1 - _TAIL)
