"""Scoring next-period predictions. Each period is predicted from earlier periods alone."""

from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike
from scipy.special import betainc, ndtr, xlog1py, xlogy

from estimator.arrays import Bools, Floats
from estimator.model.distributions import Beta, Distribution, Gamma, Normal, StudentT
from estimator.model.learning import exposure_of
from estimator.model.online import OnlineModel
from estimator.model.sample import Cells
from estimator.settings.model import ModelSettings

FIXED_DISCOUNTS = (0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99, 1.0)
_TAIL = 0.025


class Scores(NamedTuple):
    """One entry per predicted cell. Losses are negative log likelihoods of all its views."""

    views: Floats
    loss: Floats
    least_loss: Floats  # had the cell's own mean been foreseen
    covered: Bools  # by the central 95% predictive interval


@dataclass(frozen=True)
class Backtest:
    cells: Cells  # in the order of their periods
    period: timedelta
    positions: bool
    repeats: bool

    def rows(self, settings: ModelSettings, min_views: int) -> list[dict[str, object]]:
        """These settings, and then the textbook model at each fixed discount."""
        textbook = replace(settings, method="textbook", half_life=None)
        rows = []
        for each in (settings, *(replace(textbook, discount=d) for d in FIXED_DISCOUNTS)):
            scores, discount = self.scores(each)
            large, views = scores.views >= min_views, scores.views.sum()
            rows.append(
                {
                    "model": settings.method if each is settings else "fixed",
                    "discount": discount,
                    "cells": len(large),
                    "log_loss": scores.loss.sum() / views,
                    "excess_loss": (scores.loss - scores.least_loss).sum() / views,
                    "interval_cells": int(large.sum()),
                    "coverage": scores.covered[large].mean() if large.any() else None,
                }
            )
        return rows

    def predictable(self) -> Bools:
        """The cells with views whose arm had been shown in that slot before."""
        pair, period = self.cells.pairs()[0], self.cells.period
        shown = self.cells.views > 0
        first = np.full(pair.max() + 1, period[-1])
        np.minimum.at(first, pair[shown], period[shown])
        return shown & (period > first[pair])

    def scores(self, settings: ModelSettings) -> tuple[Scores, float]:
        """Also gives the discount that the model ended with."""
        pair, slot, arm = self.cells.pairs()
        model, live = OnlineModel(settings, self.period, slot, arm), np.ones(len(slot), dtype=bool)
        periods, starts = np.unique(self.cells.period, return_index=True)
        idle = np.diff(periods, prepend=periods[0] - 1) - 1
        predictable, parts = self.predictable(), []
        for rows, wait in zip(np.split(np.arange(len(pair)), starts[1:]), idle, strict=True):
            model.wait(int(wait))
            if len(scored := rows[predictable[rows]]):
                beliefs, cells = model.beliefs(live), self.cells.take(scored)
                weight = exposure_of(model.parameters).weights(cells.position, cells.repeat)
                noise = beliefs.columns.get("noise_variance", np.zeros(len(slot)))[pair[scored]]
                parts.append(_score(beliefs.coming.take(pair[scored]), weight, noise, cells))
            cells = self.cells.take(rows)
            position = cells.position if self.positions else None
            repeat = cells.repeat if self.repeats else None
            model.observe(pair[rows], cells.views, cells.clicks, position, repeat, cells.spread)
        scores = Scores._make(map(np.concatenate, zip(*parts, strict=True)))
        return scores, model.parameters.discount


def _score(coming: Distribution, weight: float | Floats, noise: Floats, cells: Cells) -> Scores:
    """`weight` is what a view counts for, at its position and repeat."""
    match coming:
        case Gamma(shape, rate):
            return _score_counts(shape, rate / weight, cells.views, cells.clicks)
        case Beta(a, b):
            mean = np.minimum(coming.mean() * weight, 1 - 1e-9)
            return _score_trials(mean, a + b, cells.views, np.minimum(cells.clicks, cells.views))
        case Normal(centre, scale) | StudentT(_, centre, scale):
            return _score_rewards(centre * weight, scale * weight, noise, cells)


def _score_counts(shape: Floats, rate: Floats, views: Floats, clicks: Floats) -> Scores:
    """The Poisson loss, which is the usual log loss where CTRs are small."""

    def loss(mean: Floats) -> Floats:
        return np.asarray(views * mean - clicks - xlogy(clicks, mean))

    # Clicks are negative binomial.
    chance = rate / (rate + views)
    at_most = betainc(shape, clicks + 1, chance)
    below = np.where(clicks > 0, betainc(shape, np.maximum(clicks, 1), chance), 0)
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
