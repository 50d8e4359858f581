"""Feeding counts to a model in memory, and reading what it would publish."""

from datetime import timedelta

import numpy as np
import pytest

from estimator.allocation import prob_best
from estimator.allocation.policy import allocate_live
from estimator.model.factors import Layout
from estimator.model.learning import Learner
from estimator.model.online import OnlineModel
from estimator.settings.model import ModelSettings
from estimator.settings.sections import AllocationSettings

HOUR = timedelta(hours=1)


def codes(slots, arms):
    return np.repeat(np.arange(slots), arms), np.tile(np.arange(arms), slots)


def fed(views, clicks, slots=1, period=HOUR, **settings):
    """A model that has seen counts given as [periods, pairs]."""
    views, clicks = np.array(views, dtype=float), np.array(clicks, dtype=float)
    layout = Layout(*codes(slots, views.shape[1] // slots))
    model = OnlineModel(Learner(ModelSettings(**settings), period), layout)
    for shown, clicked in zip(views, clicks, strict=True):
        pair = np.flatnonzero(shown + clicked)
        model.observe(pair, shown[pair], clicked[pair])
    return model


def evenly(ctr, views, seed=0, **settings):
    shown = np.full(np.shape(ctr), views)
    return fed(shown, np.random.default_rng(seed).binomial(shown, ctr), **settings)


def outcome(model, slots, arms):
    slot = codes(slots, arms)[0]
    beliefs = model.beliefs(np.ones(len(slot), dtype=bool))
    share = allocate_live(AllocationSettings(), beliefs, slot, np.arange(len(slot)), {}).share
    low, high = beliefs.coming.interval()
    return {
        **beliefs.columns,
        "mean": beliefs.coming.mean(),
        "mean_low": low,
        "mean_high": high,
        "share": share,
        "explore": beliefs.explore,
        "prob_best": prob_best(beliefs.posterior, slot),
    }


def assert_mean_follows_from_its_columns(posterior):
    names = ("factor", "prior_alpha", "alpha", "prior_gamma", "gamma")
    factor, prior_alpha, alpha, prior_gamma, gamma = (np.array(posterior[name]) for name in names)
    assert min(prior_alpha.min(), prior_gamma.min()) > 0
    expected = factor * (prior_alpha + alpha) / (prior_gamma + gamma)
    assert posterior["mean"] == pytest.approx(expected, rel=1e-9)
