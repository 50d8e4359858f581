"""The Open Bandit samples: too small to judge by, and the estimates agree with the obp package."""

import sys
from datetime import timedelta
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import estimator
from estimator.analysis import evaluate, replay

FILES = ["open_bandit_random.csv.gz", "open_bandit_thompson.csv.gz"]
SOURCE = {"time": "timestamp", "slot": None, "arm": "item_id", "views": None, "clicks": "click"}


@pytest.fixture
def obp(monkeypatch):
    """obp's own estimators, without the rest of it, which needs PyTorch and an older Python."""
    pytest.importorskip("sklearn")
    if not find_spec("obp"):
        pytest.skip("obp is not installed; docs/replay.md says how to")
    for package in ("obp", "obp.ope"):
        monkeypatch.setitem(sys.modules, package, module_from_spec(find_spec(package)))
    with monkeypatch.context() as importing:
        importing.setitem(sys.modules, "torch", SimpleNamespace(tensor=None, Tensor=type(None)))
        return import_module("obp.ope.estimators")


def configure(project, path, **settings):
    source = SOURCE | {"path": str(path), "position": "position"}
    project.configure(source=source, allocation={"positions": 3}, **settings)


def run_daily(project):
    for day in pd.date_range("2019-11-25", "2019-12-01", tz="UTC"):
        project.run(until=day.to_pydatetime())


@pytest.mark.parametrize("file", FILES)
def test_forty_clicks_are_too_few(duckdb_project, real_data, file):
    configure(duckdb_project, real_data / file, period="6h")
    found = replay("propensity_score", duckdb_project.config)
    assert found.summary.startswith("Too little data")
    assert found.views_needed > 100_000


@pytest.mark.parametrize("file", FILES)
def test_the_estimates_agree_with_obp(duckdb_project, real_data, obp, file):
    """obp gets the raw rows, and the shares and means that real daily runs published."""
    project = duckdb_project
    model = {"method": "textbook", "discount": 0.9, "prior": {"alpha": 1.0, "gamma": 250.0}}
    configure(project, real_data / file, period="1d", model=model)
    run_daily(project)
    assert "not served by this bandit" in evaluate(project.config).summary

    rows = pd.read_csv(real_data / file, usecols=range(1, 6))
    first_day = pd.Timestamp("2019-11-24", tz="UTC")
    day = (pd.to_datetime(rows.timestamp, format="ISO8601") - first_day) // timedelta(days=1)
    rows, day = rows[day > 0], day[day > 0]
    shares, means = np.zeros((8, 80, 3)), np.zeros((8, 80, 3))
    for row in estimator.read("allocation_history", project.config).to_pylist():
        shares[row["run_id"], int(row["arm"]), row["position"] - 1] = row["share"]
    for row in estimator.read("posterior_history", project.config).to_pylist():
        means[row["run_id"], int(row["arm"])] = row["mean"]
    inputs = {
        "reward": rows.click.to_numpy(),
        "action": rows.item_id.to_numpy(),
        "position": rows.position.to_numpy() - 1,
        "pscore": rows.propensity_score.to_numpy(),
        "action_dist": shares[day],
        "estimated_rewards_by_reg_model": means[day],
    }
    theirs = {
        "ips": obp.InverseProbabilityWeighting(),
        "snips": obp.SelfNormalizedInverseProbabilityWeighting(),
        "dr": obp.DoublyRobust(),
    }
    for ours in replay("propensity_score", project.config).estimates[1:]:
        value = theirs[ours.estimator].estimate_policy_value(**inputs)
        print(f"\n{file} {ours.estimator}: {ours.value:.12f}, obp {value:.12f}")
        assert ours.value == pytest.approx(value, rel=1e-9)
