"""`estimator backtest`, and the learned model's calibration on the banner file."""

import json
from datetime import timedelta

import numpy as np
import pytest
from scipy import stats

import estimator
from estimator.model.backtest import Backtest
from estimator.model.factors import Layout
from estimator.model.learning import Learner
from estimator.model.online import OnlineModel
from estimator.model.sample import Cells
from estimator.settings.model import ModelSettings
from tests.project import REAL_FILES, hour


def cells_of(views, clicks, spread=0.0):
    """From [periods, arms] in one slot."""
    period, arm = np.indices(np.shape(clicks)).reshape(2, -1)
    counts = (np.broadcast_to(x, np.shape(clicks)).ravel() + 0.0 for x in (views, clicks, spread))
    return Cells(period, 0 * arm, arm, 0 * arm + 1, 0 * arm, *counts)


def scores(cells, **settings):
    return Backtest(cells, timedelta(hours=1), False, False).scores(ModelSettings(**settings))[0]


def backtest(project, *options):
    result = project.cli("backtest", "--format", "json", *options)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def test_later_periods_never_change_an_earlier_score():
    clicks = np.random.default_rng(0).poisson(20, (20, 4))
    altered = np.vstack([clicks[:12], 5 * clicks[12:]])
    plain, later = scores(cells_of(1000, clicks)), scores(cells_of(1000, altered))
    assert np.array_equal(plain.loss[: 11 * 4], later.loss[: 11 * 4])
    assert not later.covered[11 * 4 : 12 * 4].any()


def test_textbook_scores_match_scipy():
    clicks = np.array([np.full(40, 20), np.arange(40)])
    prior = {"alpha": 1.0, "gamma": 100.0}
    found = scores(cells_of(1000, clicks), method="textbook", discount=1.0, prior=prior)
    low, high = stats.nbinom.interval(0.95, 21, 1100 / 2100)
    assert np.array_equal(found.covered, (low <= clicks[1]) & (clicks[1] <= high))
    foreseen, predicted = (stats.poisson.logpmf(clicks[1], mu) for mu in (clicks[1], 21 / 1.1))
    assert found.loss - found.least_loss == pytest.approx(foreseen - predicted)


@pytest.mark.parametrize("family", ["beta_binomial", "normal", "normal_unknown_variance"])
def test_a_true_model_covers_95_in_100(family):
    wins = np.random.default_rng(0).binomial(500, np.linspace(0.3, 0.5, 40), (30, 40))
    cells = cells_of(500, wins, wins * (1 - wins / 500))
    found = scores(cells, family=family, method="textbook", discount=1.0)
    assert found.covered.mean() == pytest.approx(0.95, abs=0.02)


def test_the_command_scores_one_slot_or_all(project):
    rows = [(hour(at), slot, arm, 100, 3) for at in range(4) for slot in "xy" for arm in "ab"]
    project.write("events/a.csv", rows)
    project.run()
    assert [row["cells"] for row in backtest(project)] == [12] * 10
    learned, *fixed = backtest(project, "--slot", "x", "--periods", "3", "--min-views", "100")
    assert (learned["model"], learned["cells"], learned["coverage"]) == ("learned", 4, 1)
    assert fixed[-1]["discount"] == 1
    assert "Scoring your model: period 1 of 4" in project.cli("backtest").stderr
    assert "Slot z has no recent counts" in project.cli("backtest", "--slot", "z").stderr


def test_one_period_is_too_little(duckdb_project):
    duckdb_project.write("events/a.csv", [(hour(0), "x", "a", 100, 3)])
    duckdb_project.run()
    result = duckdb_project.cli("backtest")
    assert (result.exit_code, "nothing to predict" in result.stderr) == (1, True)


@pytest.fixture(params=REAL_FILES)
def real_bandit(request, duckdb_project, real_data):
    source = {"path": str(real_data / request.param), **REAL_FILES[request.param]}
    duckdb_project.configure(source, period="1d")
    duckdb_project.run()
    return duckdb_project


def test_on_real_files_it_is_calibrated_and_beats_every_fixed_discount(real_bandit):
    learned, *fixed = backtest(real_bandit)
    assert 0.90 <= learned["coverage"] <= 0.98
    assert learned["log_loss"] < min(row["log_loss"] for row in fixed)


def test_on_real_files_the_interval_holds_the_next_days_ctr(real_bandit):
    counts = estimator.read("counts", real_bandit.config).to_pandas()
    pairs = counts.groupby(["slot", "arm"])
    counts["pair"], names = pairs.ngroup(), pairs.size().index
    layout = Layout(*np.array(names.codes, dtype=np.int64))
    model, held = OnlineModel(Learner(ModelSettings(), timedelta(days=1)), layout), []
    for at, (_, day) in enumerate(list(counts.groupby("period_start"))[-300:]):
        pair, (views, clicks) = day["pair"].to_numpy(), day[["views", "clicks"]].to_numpy(float).T
        coming = model.beliefs(np.ones(len(names), dtype=bool)).coming.take(pair)
        (low, high), judged = coming.interval(), coming.mean() * views >= 200
        if at:
            held += list(((low * views <= clicks) & (clicks <= high * views))[judged])
        model.observe(pair, views, clicks)
    assert len(held) > 800
    assert 0.90 <= np.mean(held) <= 0.98
