"""The solver for shared effects, against dense linear algebra."""

import numpy as np
import pytest
from scipy import stats

from estimator.model.effects import Effects, Term
from estimator.model.factors import Layout
from estimator.model.interface import Arms, Counts, State
from estimator.model.learning import Learner
from estimator.model.parameters import Parameters
from estimator.settings.model import ModelSettings
from tests.model.feeding import HOUR, codes


def problem(layout, seed):
    rng = np.random.default_rng(seed)
    terms = [Term(factor, rng.uniform(0.05, 0.5, len(layout))) for factor in layout.factors]
    precision = rng.lognormal(2, 2, len(layout)) * (rng.random(len(layout)) < 0.8)
    design = np.hstack([np.eye(f.size)[f.key] * loading[:, None] for f, loading in terms])
    information = np.eye(design.shape[1]) + design.T * precision @ design
    return Effects(layout, terms, precision), design, precision, information


@pytest.mark.parametrize("seed", range(4))
def test_the_means_are_exact_where_slots_and_arms_cross(seed):
    effects, design, precision, information = problem(Layout(*codes(12, 7)), seed)
    readings = np.random.default_rng(seed).normal(size=len(precision))
    exact = np.linalg.solve(information, design.T @ (precision * readings))
    assert sum(effects.shares(effects.solve(readings))) == pytest.approx(design @ exact, abs=2e-3)


def test_the_doubts_and_the_determinant_are_exact_where_factors_nest():
    layout = Layout(np.arange(24) // 8, np.arange(24) // 2)
    effects, design, _, information = problem(layout, 0)
    variance = np.diag(design @ np.linalg.solve(information, design.T))
    assert sum(doubt**2 for doubt in effects.doubts()) == pytest.approx(variance)
    assert effects.log_determinant().sum() == pytest.approx(np.linalg.slogdet(information)[1])


def test_with_many_clicks_a_pair_is_a_kalman_filter():
    drift, luck, views = 1e-3, 2e-3, np.full(1, 1e6)
    parameters = Parameters(
        variances={"pair": 1.0, "arm": 0.0, "slot": 1.0},
        drifts={"pair": drift, "arm": 0.0, "slot": 0.0, "level": 0.0},
        luck=luck,
    )
    model, state = Learner(ModelSettings(), HOUR).model, State(Layout(*codes(1, 1)))
    rng, mean, variance = np.random.default_rng(0), 0.0, 1e9
    for period, level in enumerate(rng.normal(0, drift**0.5, 60).cumsum()):
        clicks = views * 0.01 * np.exp(level + rng.normal(0, luck**0.5))
        state = model.step(state, Counts(period, views, views, clicks, 0 * views), parameters)
        gain = variance / (variance + luck + 1 / clicks[0])
        mean += gain * (np.log(clicks[0] / views[0]) - mean)
        variance = (1 - gain) * variance + drift
    believed = model.predict(state, Arms(60, np.ones(1, dtype=bool)), parameters).coming
    tails = 0.4 * (drift + luck)  # the documented allowance
    exact = stats.lognorm(np.sqrt(variance + luck + tails), scale=np.exp(mean)).interval(0.95)
    assert np.ravel(believed.interval()) == pytest.approx(exact, rel=0.01)


def test_a_solve_that_is_cut_short_is_no_further_off_than_its_start(monkeypatch):
    monkeypatch.setattr("estimator.model.effects._MOST_ITERATIONS", 2)
    effects, design, precision, information = problem(Layout(*codes(6, 5)), 0)
    effects._pivots[-1] *= 1e-6  # as rounding can leave the level's, where factors cross
    readings = np.random.default_rng(0).normal(size=30)
    exact = np.linalg.solve(information, design.T @ (precision * readings))
    error = effects.solve(readings) - exact
    assert error @ information @ error < exact @ information @ exact
