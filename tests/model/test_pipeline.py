"""The learned model in the database: the same as in memory, and right whatever the route."""

from dataclasses import replace
from datetime import UTC, datetime

import msgspec
import numpy as np
import pytest

import estimator
from estimator.model.online import OnlineModel
from estimator.simulation.loop import play
from estimator.simulation.worlds import Size, daily_cycle, drift, positions, revenue
from tests.project import COLUMNS, hour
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
    twin = OnlineModel(project.settings.model, world.period, world.slot, world.arm)
    for period, batch in enumerate(batches):
        project.run(until=hour(period + 1))
        reward = batch.clicks if batch.revenue is None else batch.revenue
        twin.observe(batch.pair, batch.views, reward, batch.position, batch.repeat, batch.spread)

    published = posterior(project)
    for name, expected in twin.beliefs(world.live[0]).columns.items():
        assert published[name] == pytest.approx(expected, rel=1e-5, abs=1e-9), name
    assert published["discount"][0] == twin.parameters.discount
    assert (twin.parameters.period_factor != 1) == (build is daily_cycle)


def test_every_sum_equals_its_closed_form_after_late_rows(project):
    world, batches = campaign(daily_cycle)
    write(project, world, batches[:30])
    project.run()
    project.write("events/late.csv", [(hour(28), "s01", "a2", 50, 9, 1, 0, 0, 0)], COLUMNS + EXTRA)
    write(project, world, batches[30:], "more", start=30)
    project.run()

    published = posterior(project)
    cells = project.sql(
        "SELECT slot, arm, period_start, views, clicks, factor "
        "FROM bandit.counts JOIN bandit.period_factors USING (period_start)"
    )
    expected = {}
    for slot, arm, start, views, clicks, factor in cells:
        age = (hour(33) - start).total_seconds() / 3600
        weight = published["discount"][0] ** age
        terms = [weight * clicks, weight * views, weight * views * factor]
        terms += [(5 / 6) ** age * clicks, (5 / 6) ** age * views * factor]
        expected[slot, arm] = expected.get((slot, arm), 0) + np.array(terms)
    names = ("alpha", "gamma", "effective_gamma", "clicks_6", "views_6")
    sums = np.array([published[name] for name in names]).T
    assert sums == pytest.approx(np.array([expected[key] for key in sorted(expected)]), rel=1e-9)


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
    assert any(note.startswith("Learned half-life") for note in summary.notes)
    backfilled = posterior(project)
    project.cli("rebuild")
    assert backfilled["mean"] == pytest.approx(posterior(project)["mean"], rel=1e-6)


def test_learning_waits_until_it_is_due(duckdb_project):
    world, batches = campaign(drift, periods=60)
    write(duckdb_project, world, batches)
    learned = []
    for period in (1, 2, 3, 4, 7, 8, 32, 55, 56):
        duckdb_project.run(until=hour(period))
        (stored,) = duckdb_project.sql("SELECT parameters FROM bandit.state")[0]
        learned.append(msgspec.json.decode(stored)["learned_from"][2])
    assert learned == [1, 2, 2, 4, 4, 8, 32, 32, 56]
