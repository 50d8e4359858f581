"""The lift's interval against the truth, through the real SQL: 1,000 campaigns a world, each looked
at after every period. With -s, this prints the figures of docs/lift.md."""

import numpy as np
import pytest
from msgspec import structs

from estimator.analysis.lift import estimate_lift
from estimator.analysis.sums import RECENT_SUMS
from estimator.pipeline.daily_sums import SUMS, daily_sums, unkept_periods
from estimator.storage import reading
from tests.analysis.campaigns import play, play_learned, revenue, store

pytestmark = pytest.mark.slow

SLOTS = 1000
REVENUE = {"source": {"clicks": None, "reward": "r"}}
NORMAL = REVENUE | {"model": {"family": "normal"}}
SHORT = {"periods": 15, "ctr": 0.2, "traffic": 500}
ALIKE = {"holdout": 0.05, "unequal": 0, "traffic": 30_000}


def normal_rewards(rng, views, mean):
    total = views * mean + np.sqrt(views) * rng.normal(size=views.shape)
    return total, rng.gamma(np.maximum(views - 1, 0) / 2, 2)


def shifted_by(offset):
    def shift(campaigns):
        campaigns.rewards += offset * campaigns.views
        campaigns.held[:, 1] += offset * campaigns.held[:, 0]
        campaigns.means = campaigns.means + offset

    return shift


def with_a_wrong_model(campaigns):
    campaigns.means = campaigns.means[:, ::-1] ** 2


def with_bots_in_the_holdout(campaigns):
    rng, shape = np.random.default_rng(1), campaigns.held.shape
    clicks = (rng.random((shape[0], *shape[2:])) < 0.005) * 40
    campaigns.held[:, :2] += clicks[:, None]


def with_unmarked_clicks(campaigns):
    campaigns.held[:, 1] = 0


def with_returning_keys(campaigns):
    """Each arm has 150 held-out keys that come every period. Their rates are exponential."""
    rng, views = np.random.default_rng(1), campaigns.held[:, 0].astype(int)
    campaigns.held[:, 1] = rng.binomial(views, 0.02 * rng.gamma(150, 1 / 150, views.shape[1:]))


# The arguments of the campaigns, the settings, and what is then done to the logs.
WORLDS = {
    "default model": ({}, {}, None),
    "default model, equal arms": ({"unequal": 0}, {}, None),
    "default model, holdout": ({"holdout": 0.05}, {}, None),
    "default model, holdout, equal arms": ({"holdout": 0.05, "unequal": 0}, {}, None),
    "steady": ({}, {}, None),
    "equal arms": ({"unequal": 0}, {}, None),
    "equal arms, wrong model": ({"unequal": 0, "explore": 0.002}, {}, with_a_wrong_model),
    "two arms": ({"arms": 2, "explore": 0.005}, {}, None),
    "very unequal arms": ({"unequal": 1.5, "ctr": 0.005, "explore": 0.005}, {}, None),
    "drift": ({"drift": 0.1}, {}, None),
    "positions": ({"factors": (1, 0.5), "periods": 15}, {"source": {"position": "p"}}, None),
    "high rates": ({"ctr": 0.3, "traffic": 300}, {"model": {"family": "beta_binomial"}}, None),
    "five views a period": ({"ctr": 0.3, "traffic": 5, "explore": 0.2, "arms": 3}, {}, None),
    "revenue": ({"outcome": revenue, "traffic": 2000}, REVENUE, None),
    "revenue, holdout": ({"outcome": revenue, "traffic": 2000, "holdout": 0.1}, REVENUE, None),
    "normal near 0": (SHORT | {"outcome": normal_rewards}, NORMAL, shifted_by(-0.3)),
    "normal near 1e9": (SHORT | {"outcome": normal_rewards}, NORMAL, shifted_by(1e9)),
    "normal near 1e9, holdout": (
        SHORT | {"outcome": normal_rewards, "holdout": 0.1}, NORMAL, shifted_by(1e9),
    ),
    "thin holdout, drift": ({"holdout": 0.05, "traffic": 100, "ctr": 0.2, "drift": 0.1}, {}, None),
    "bots in the holdout, equal arms": (ALIKE, {}, with_bots_in_the_holdout),
    "holdout's clicks unmarked, equal arms": (ALIKE, {}, with_unmarked_clicks),
    "returning keys, equal arms": (ALIKE, {}, with_returning_keys),
}  # fmt: skip


def looks(project):
    """[periods, slots] of what `evaluate` would have found by the end of each period."""
    settings = structs.replace(project.settings, period="1d")  # so that each is summed apart
    with reading(settings) as db, daily_sums(db, settings, unkept_periods(db)) as query:
        rows = db.arrow(query).to_pandas()
    rows = rows[rows.basis == rows.basis.min()]  # "holdout" comes before "shares"
    assert not rows.off_plan_views.any()
    running = rows.set_index(["day", "slot"])[list(SUMS)].astype(float).unstack().fillna(0).cumsum()
    recent, signed = {f"recent_{name}": 0 for name in RECENT_SUMS}, settings.model.takes_rewards
    kind = {"counts_clicks": not settings.sums_rewards, "signed": signed}
    sums = running.to_numpy().reshape(len(running), len(SUMS), SLOTS).swapaxes(1, 2).tolist()
    return [
        [estimate_lift(dict(zip(SUMS, slot, strict=True)) | recent, 1, **kind) for slot in period]
        for period in sums
    ]


@pytest.mark.parametrize("world", WORLDS)
def test_the_interval_holds_the_truth_at_every_look(duckdb_project, world):
    arguments, settings, spoil = WORLDS[world]
    campaigns = (play_learned if "default" in world else play)(slots=SLOTS, seed=400, **arguments)
    if spoil:
        spoil(campaigns)
    duckdb_project.configure(**settings)
    store(duckdb_project, campaigns)
    found = looks(duckdb_project)

    def column(name, kind=float):
        return np.array([[getattr(lift, name) for lift in period] for period in found], kind)

    earned, even = campaigns.running_truth()
    truth, name = (earned - even, "gain") if "normal" in world else (earned / even - 1, "lift")
    missed = (truth < column(f"{name}_low")) | (truth > column(f"{name}_high"))
    covered, verdict = 1 - missed.any(axis=0).mean(), column("verdict", str)
    ever = np.isin(verdict, ["lift", "loss"]).any(axis=0).mean()
    proved = np.mean(verdict[-1] == "lift")
    print(f"\n{world}: held {covered:.1%}, ever a lift or loss {ever:.1%}, a lift {proved:.1%}")
    assert covered >= 0.95
    if "equal arms" in world.split(", "):
        assert ever <= 0.05
    if world == "default model, holdout":
        assert proved >= 0.9
    if not spoil or spoil is with_a_wrong_model:
        assert column("even_reward")[-1].sum() == pytest.approx(even[-1].sum(), rel=0.04)
