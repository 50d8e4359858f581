"""The learned model in the database: the same as in memory, and right whatever the route."""

from dataclasses import replace
from datetime import UTC, datetime

import msgspec
import numpy as np
import pytest

import estimator
from estimator.model.factors import Layout
from estimator.model.online import OnlineModel
from estimator.pipeline.learn import learner_for
from estimator.simulation.loop import play
from estimator.simulation.worlds import Size, daily_cycle, drift, positions, revenue
from tests.model.feeding import assert_mean_follows_from_its_columns
from tests.project import COLUMNS, Project, hour
from tests.simulation.recorder import Recorder

EXTRA = ("position", "repeat", "revenue", "squares")
REWARDS = {"clicks": None, "reward": "revenue", "reward_squares": "squares"}


def campaign(build, slots=3, periods=34, traffic=5.0):
    rng = np.random.default_rng(7)
    world = build(rng, Size(slots=slots, arms=4, periods=periods, traffic=traffic))
    recorder = Recorder(world)
    play(world, recorder, rng)
    return world, recorder.batches


def rows_of(world, batches, start=0):
    for period, batch in enumerate(batches, start):
        for row, pair in enumerate(batch.pair):
            views = batch.views[row]
            reward = 0.0 if batch.revenue is None else batch.revenue[row]
            yield (
                hour(period),
                f"s{world.slot[pair]:02}",
                f"a{world.arm[pair]}",
                int(views),
                int(batch.clicks[row]),
                1 if batch.position is None else batch.position[row],
                0 if batch.repeat is None else batch.repeat[row],
                reward,
                0.0 if batch.spread is None else batch.spread[row] + reward**2 / views,
            )


def write(project, world, batches, name="all", start=0):
    project.write(f"events/{name}.csv", rows_of(world, batches, start), COLUMNS + EXTRA)


def posterior(project):
    table = estimator.read("posterior", project.config)
    return table.sort_by([("slot", "ascending"), ("arm", "ascending")]).to_pydict()


def tired(batch, rng):
    repeat = rng.integers(6, size=len(batch.pair))
    clicks = rng.binomial(batch.clicks.astype(int), np.exp(-0.2 * repeat))
    return replace(batch, repeat=repeat, clicks=clicks.astype(float))


@pytest.mark.parametrize(
    ("build", "slots", "periods", "source", "model"),
    [
        (daily_cycle, 34, 7, {}, {}),
        (positions, 2, 3, {"position": "position", "repeat": "repeat"}, {"discount": 0.9}),
        (revenue, 2, 3, REWARDS, {"family": "normal_unknown_variance"}),
    ],
    ids=["swings and more slots than are sampled", "positions and fatigue", "rewards"],
)
def test_the_pipeline_and_its_twin_believe_the_same(project, build, slots, periods, source, model):
    world, batches = campaign(build, slots, periods)
    if "repeat" in source:
        batches = [tired(batch, np.random.default_rng(at)) for at, batch in enumerate(batches)]
    project.configure(source=source, model=model)
    write(project, world, batches)
    twin = OnlineModel(learner_for(project.settings), Layout(world.slot, world.arm))
    for period, batch in enumerate(batches):
        project.run(until=hour(period + 1))
        reward = batch.clicks if batch.revenue is None else batch.revenue
        twin.observe(batch.pair, batch.views, reward, batch.position, batch.repeat, batch.spread)

    published = posterior(project)
    beliefs = twin.beliefs(world.live[0])
    for name, expected in (beliefs.columns | {"mean": beliefs.coming.mean()}).items():
        if name != "surprise":
            assert published[name] == pytest.approx(expected, rel=1e-5, abs=1e-9), name


def test_each_period_follows_the_recurrence_with_the_pairs_own_discount(project):
    world, batches = campaign(drift, periods=12, traffic=100)
    write(project, world, batches)
    sums = np.zeros((2, len(world.slot)))
    for period, batch in enumerate(batches):
        project.run(until=hour(period + 1))
        published = posterior(project)
        counts = [np.bincount(batch.pair, x) for x in (batch.clicks, batch.views)]
        sums = published["discount"] * sums + published["weight"] * np.array(counts)
        assert np.array([published["alpha"], published["gamma"]]) == pytest.approx(sums, rel=1e-12)
        assert_mean_follows_from_its_columns(published)
    assert len(set(published["discount"])) == len(world.slot)


@pytest.mark.parametrize(
    "model",
    [{"method": "textbook"}, {"discount": 0.9}, {"prior": {"alpha": 2, "gamma": 90}}],
    ids=str,
)
def test_the_mean_follows_from_its_columns_under_every_method(duckdb_project, model):
    duckdb_project.configure({"position": "position"}, model=model)
    write(duckdb_project, *campaign(positions, periods=5))
    duckdb_project.run()
    assert_mean_follows_from_its_columns(posterior(duckdb_project))


def test_the_shares_are_drawn_from_the_sums_that_sql_keeps(project):
    rows = [(hour(at), "x", arm, 5000, c) for at in range(4) for arm, c in (("a", 100), ("b", 50))]
    project.write("events/1.csv", rows)
    project.run(until=hour(3))
    assert project.shares()["x", "a"] > 0.99
    project.sql("UPDATE bandit.evidence SET alpha = 1200 WHERE arm = 'b'")
    project.configure(allocation={"explore": 0.001})
    project.run(until=hour(3))
    assert project.shares()["x", "b"] > 0.99


@pytest.mark.parametrize(("age", "stops"), [(0, [42]), (2, [42]), (11, [31, 33, 34, 40, 42])])
def test_late_and_corrected_rows_give_the_state_that_punctual_ones_would(
    project, tmp_path_factory, age, stops
):
    """Both bandits learn from the same 30 periods, and the next lesson is not due."""
    world, batches = campaign(drift, periods=42, traffic=30)
    late = (hour(41 - age), "s01", "a2", 400, 9, 1, 0, 0, 0)
    punctual = Project(tmp_path_factory.mktemp("punctual"))
    for bandit in (project, punctual):
        write(bandit, world, batches)
        bandit.run(until=hour(30))
    punctual.write("events/late.csv", [late], COLUMNS + EXTRA)
    punctual.run()
    for period in stops:
        project.run(until=hour(period))
    project.write("events/late.csv", [(*late[:4], 2, *late[5:])], COLUMNS + EXTRA)
    project.run()
    project.write("events/late.csv", [late], COLUMNS + EXTRA)
    project.run()
    found, expected = posterior(project), posterior(punctual)
    for name in ("alpha", "gamma", "discount", "weight", "factor", "mean", "prob_best"):
        assert found[name] == pytest.approx(expected[name], rel=1e-6, abs=1e-9), name


def test_checkpoints_stay_few(duckdb_project):
    duckdb_project.configure(model={"method": "textbook", "discount": 0.9})
    duckdb_project.write("events/1.csv", [(hour(at), "x", "a", 9, 1) for at in range(2000)])
    for until in (1000, 1001, 1005, 1500, 2000):
        duckdb_project.run(until=hour(until))
    ages = {
        hour(2000).timestamp() // 3600 - row[0]
        for row in duckdb_project.rows("checkpoints", "before")
    }
    assert len(ages) <= 15
    assert all(any(late <= age < 8 * late for age in ages) for late in range(1, 500))


def test_period_factors_follow_the_daily_cycle(project):
    world, batches = campaign(daily_cycle, periods=48, traffic=100)
    write(project, world, batches)
    project.run()
    factors = project.sql("SELECT factor FROM bandit.period_factors ORDER BY period_start")
    truth = np.log(world.ctr[:, 0]) - np.log(world.ctr[:, 0]).mean()
    assert np.log(factors).ravel() == pytest.approx(truth, abs=0.05)


def test_position_factors_and_fatigue_are_published(project):
    world, batches = campaign(positions, traffic=20)
    batches = [tired(batch, np.random.default_rng(at)) for at, batch in enumerate(batches)]
    project.configure(source={"position": "position", "repeat": "repeat"})
    write(project, world, batches)
    project.run()
    factors = dict(project.sql("SELECT position, factor FROM bandit.position_factors"))
    published = posterior(project)
    assert [factors[at] for at in (1, 2, 3)] == pytest.approx(world.position_factors, rel=0.05)
    assert published["fatigue_rate"][0] == pytest.approx(0.2, rel=0.05)
    assert published["mean"] == pytest.approx(world.ctr[0], rel=0.1)  # at the top, on first view


def test_a_stray_event_and_a_long_gap_change_little(project):
    world, batches = campaign(drift)
    write(project, world, batches)
    project.run()
    before = posterior(project)
    stray = (datetime(1970, 1, 1, tzinfo=UTC), "s00", "a0", 1, 1, 1, 0, 0, 0)
    project.write("events/stray.csv", [stray], COLUMNS + EXTRA)
    assert project.cli("rebuild").exit_code == 0
    assert posterior(project)["mean"] == pytest.approx(before["mean"], rel=0.03)

    write(project, world, batches[:1], "years later", start=20_000)
    project.run()
    assert posterior(project)["mean"][-4:] == pytest.approx(world.ctr[0, -4:], rel=0.3)


def test_learning_is_redone_when_its_counts_are_restated(project):
    world, batches = campaign(drift)
    write(project, world, batches[30:], "newest", start=30)
    project.run()
    write(project, world, batches[:30], "backfill")
    summary = project.run()
    assert any(note.startswith("Learned that") for note in summary.notes)
    backfilled = posterior(project)
    project.cli("rebuild")
    assert backfilled["mean"] == pytest.approx(posterior(project)["mean"], rel=1e-6)


def test_learning_waits_until_it_is_due(duckdb_project):
    world, batches = campaign(drift, periods=60)
    write(duckdb_project, world, batches)
    learned = []
    for period in (1, 2, 4, 5, 6, 32, 47, 48):
        duckdb_project.run(until=hour(period))
        (stored,) = duckdb_project.sql("SELECT parameters FROM bandit.state")[0]
        learned.append(msgspec.json.decode(stored)["learned_from"][2])
    assert learned == [1, 2, 4, 4, 6, 32, 32, 48]
