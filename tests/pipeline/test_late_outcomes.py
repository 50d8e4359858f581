"""The model on [outcomes], in the database: the same as in memory, whenever the runs happen."""

import numpy as np
import pytest

import estimator
from estimator.model.factors import Layout
from estimator.model.learned import Learned
from estimator.model.online import OnlineModel
from estimator.pipeline.learn import learner_for
from tests.model.feeding import assert_mean_follows_from_its_columns, codes
from tests.model.test_pipeline import posterior
from tests.project import Project, hour

PAIRS = [(slot, arm) for slot in "xy" for arm in "ab"]
VIEWS, CLICKS, RATES = 2000, np.array([80, 40, 90, 50]), np.array([6, 3, 6, 3])


def orders_of(periods, ages):
    """Rows of view period, age, pair and amount. Each pair's ages are drawn from its `ages`."""
    rng = np.random.default_rng(0)
    return [
        (at, rng.choice(ages[pair]), pair, round(rng.lognormal(3, 0.5), 2))
        for at in range(periods)
        for pair in np.arange(4).repeat(rng.poisson(RATES))
    ]


def set_up(project, periods, orders, *, reward=None, clicks=None, window="12h", **settings):
    mapped = {"time": "ts", "slot": "slot", "arm": "arm", "viewed_at": "seen", "reward": reward}
    outcomes = {"path": "orders/*.csv", "window": window} | mapped
    project.configure({"clicks": clicks}, outcomes=outcomes, **settings)
    rows = [(hour(at), *PAIRS[x], VIEWS, CLICKS[x]) for at in range(periods) for x in range(4)]
    project.write("events/1.csv", rows)
    write_orders(project, "1", orders)


def write_orders(project, name, orders):
    rows = [(hour(at + age + 0.5), *PAIRS[x], hour(at), amount) for at, age, x, amount in orders]
    project.write(f"orders/{name}.csv", rows, ("ts", "slot", "arm", "seen", "amount"))


def delays(project, arm=None):
    rows = estimator.read("delays", project.config).sort_by("age").to_pylist()
    return [row["share"] for row in rows if row["arm"] == arm]


def test_the_pipeline_and_its_twin_believe_the_same(project):
    orders = orders_of(14, [[0, 1, 9], [0, 4, 4, 4]] * 2)
    set_up(project, 14, orders, reward="amount", clicks="clicks")
    twin = OnlineModel(learner_for(project.settings), Layout(*codes(2, 2)))
    for now in range(14):
        project.run(until=hour(now + 1))
        at, _, pair, amount = np.array([x for x in orders if x[0] + x[1] == now]).T
        more = {"outcomes": 0 * at + 1, "log_values": np.log(amount)}
        more["log_squares"] = np.log(amount) ** 2
        twin.amend(at.astype(int), pair.astype(int), amount, more)
        twin.observe(np.arange(4), np.full(4, VIEWS), np.zeros(4), more={"early_clicks": CLICKS})
    published, beliefs = posterior(project), twin.beliefs(np.ones(4, dtype=bool))
    for name in ("alpha", "gamma", "outcomes", "order_value"):
        assert published[name] == pytest.approx(beliefs.columns[name], rel=1e-4), name
    assert published["mean"] == pytest.approx(beliefs.coming.mean(), rel=1e-4)
    assert_mean_follows_from_its_columns(published)


def test_the_delays_of_each_arm_are_published_from_the_first_run(project):
    set_up(project, 150, orders_of(150, [[0, 0, 0, 2], [0, 2, 2, 5]] * 2))
    project.run(until=hour(150))
    assert delays(project, "a") == pytest.approx([0.75, 0.75, 1, 1, 1, 1], abs=0.04)
    assert delays(project, "b") == pytest.approx([0.25, 0.25, 0.75, 0.75, 0.75, 1], abs=0.04)
    assert posterior(project)["mean"] == pytest.approx(RATES / VIEWS, rel=0.15)


def test_an_hour_takes_one_step_and_a_nightly_load_ends_the_same(
    duckdb_project, tmp_path_factory, monkeypatch
):
    """Both learn from the same 80 periods, and the next lesson is not due."""
    orders = orders_of(86, [[0, 3, 11]] * 4)
    hourly, nightly = duckdb_project, Project(tmp_path_factory.mktemp("nightly"))
    set_up(hourly, 86, orders)
    set_up(nightly, 86, [x for x in orders if x[0] + x[1] < 80])
    for bandit in (hourly, nightly):
        bandit.run(until=hour(80))
    stepped, step = [], Learned.step
    with monkeypatch.context() as patch:
        patch.setattr(Learned, "step", lambda *args: stepped.append(args) or step(*args))
        for now in range(81, 87):
            hourly.run(until=hour(now))
    assert len(stepped) == 6

    shares = nightly.shares()
    assert nightly.run(until=hour(85)).status == "published"
    assert nightly.shares() == pytest.approx(shares, abs=0.02)
    assert nightly.rows("surprises", "slot") == []
    write_orders(nightly, "2", [x for x in orders if x[0] + x[1] >= 80])
    nightly.run(until=hour(86))
    for name in ("alpha", "gamma", "mean"):
        assert posterior(nightly)[name] == pytest.approx(posterior(hourly)[name], rel=1e-5)


def test_orders_that_come_after_the_last_view_count(project):
    orders = orders_of(12, [[48]] * 4)
    set_up(project, 12, orders, window="7d")
    project.run()
    published = posterior(project)
    sold = np.bincount([pair for _, _, pair, _ in orders])
    assert np.divide(published["alpha"], published["gamma"]) == pytest.approx(sold / (12 * VIEWS))
    assert project.shares()["x", "a"] > 0.95


@pytest.mark.parametrize("model", [{"discount": 0.9}, {"method": "textbook", "discount": 0.9}])
def test_a_set_discount_goes_by_the_age_of_the_view(duckdb_project, model):
    orders = orders_of(10, [[0, 3]] * 4)
    set_up(duckdb_project, 10, orders, reward="amount", model=model)
    for now in (8, 10):
        duckdb_project.run(until=hour(now))
    alpha = np.zeros(4)
    for at, age, pair, amount in orders:
        alpha[pair] += 0.9 ** (9 - at) * amount * (at + age < 10)
    published = posterior(duckdb_project)
    assert published["alpha"] == pytest.approx(alpha)
    assert published["gamma"] == pytest.approx([VIEWS * (1 - 0.9**10) / 0.1] * 4)
    assert_mean_follows_from_its_columns(published)
    assert delays(duckdb_project) == pytest.approx([0.5, 0.5, 0.5, 1], abs=0.1)
