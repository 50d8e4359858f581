"""Scenarios in which one thing is changed, so that the true cause is known."""

import numpy as np
import pytest
from scipy import integrate, stats

from estimator.analysis import explain
from estimator.analysis.causes import short_causes
from estimator.storage import reading
from estimator.storage.database import Database
from tests.doc_examples import code_blocks
from tests.project import hour

TEXTBOOK = {"method": "textbook", "discount": 0.9, "prior": {"alpha": 1.0, "gamma": 100.0}}
LIST = ("arm", "active", "bid", "max_share", "daily_budget")
USUAL = {"a": (2000, 42), "b": (2000, 40), "c": (2000, 30)}


def add(project, hours, counts=USUAL, slot="s", name=None):
    rows = [(hour(n), slot, arm, *figures) for n in hours for arm, figures in counts.items()]
    project.write(f"events/{name or f'{slot}{hours[0]}'}.csv", rows)


def relist(project, **rows):
    rows = {arm: {} for arm in "abc"} | rows
    values = [(arm, *(row.get(key, "") for key in LIST[1:])) for arm, row in rows.items()]
    project.write("arms.csv", values, LIST)


def cause(project, arm="a", slot="s", least=0.05):
    """Of the live run, once the move is seen to be large, and mostly that cause's."""
    found = explain(slot, arm, project.config)
    change, main = found.share - found.previous_share, found.parts[0]
    assert found.share == project.shares().get((slot, arm), 0)
    assert sum(part.change for part in found.parts) == pytest.approx(change, abs=1e-12)
    assert abs(change) > least
    assert main.change / change > 0.7
    assert main.cause in found.summary.split(". ")[0] or main.arm == arm
    return main.kind, main.arm


@pytest.mark.parametrize(
    ("project", "model"), [("duckdb", {}), ("postgresql", TEXTBOOK)], indirect=["project"]
)
def test_each_cause_is_found(project, model):
    def run(**settings):
        project.configure(**{"model": model, "arms": {"path": "arms.csv"}} | settings)
        project.run()

    relist(project)
    add(project, range(8))
    run()
    add(project, [8], USUAL | {"b": (2000, 62)})
    run()
    assert cause(project) == ("counts", "b")
    add(project, [9], USUAL | {"a": (2000, 66)})
    run()
    assert cause(project) == ("counts", "a")
    add(project, [7], {"b": (1, 22)}, name="late")
    add(project, [10])
    run()
    assert cause(project) == ("late", "b")
    relist(project, a={"bid": 1.5})
    run()
    assert cause(project) == cause(project, "b") == ("bid", "a")
    relist(project, a={"bid": 1.5, "max_share": 0.4})
    add(project, [11], USUAL | {"a": (2000, 50)})
    run()
    assert cause(project) == cause(project, "b") == ("max_share", "a")
    relist(project, a={"bid": 1.5, "max_share": 0.4}, b={"active": False})
    run()
    assert cause(project, "c") == cause(project, "b") == ("left", "b")
    relist(project, a={"bid": 1.5, "max_share": 0.4})
    run()
    assert cause(project, "c") == cause(project, "b") == ("joined", "b")
    run(allocation={"explore": 0.6})
    assert cause(project, "c") == ("settings", None)
    project.cli("rollback", 2)
    assert cause(project, "c") == ("rollback", None)
    project.cli("rollback", "--release")
    project.run()
    assert cause(project, "c") == ("release", None)

    moves = {
        (2, "s", "a"): 'the new counts of "b"', (3, "s", "a"): "its own new counts",
        (4, "s", "a"): 'the late clicks of "b"', (5, "s", "a"): "its bid",
        (6, "s", "b"): 'the max_share of "a"', (7, "s", "c"): '"b" leaving the slot',
        (9, "s", "c"): "a change of settings", (10, "s", "c"): "a rollback",
    }  # fmt: skip
    with reading(project.settings) as db:
        assert short_causes(db, project.settings, [(1, "s", "a"), *moves]) == moves


def test_parts_are_the_shapley_values_of_the_exact_shares(duckdb_project):
    project = duckdb_project
    project.configure(model=TEXTBOOK | {"discount": 1}, allocation={"explore": 0})
    add(project, [0], {"a": (1000, 20), "b": (1000, 20)})
    project.run()
    add(project, [1], {"a": (1000, 24), "b": (1000, 10)})
    project.run()

    def share(a, b):
        a, b = (stats.gamma(1 + clicks, scale=1 / (100 + views)) for views, clicks in (a, b))
        return integrate.quad(lambda x: a.pdf(x) * b.cdf(x), 0, 0.1)[0]

    old, a, b = (1000, 20), (2000, 44), (2000, 30)
    own = (share(a, old) - share(old, old) + share(a, b) - share(old, b)) / 2
    parts = {part.arm: part.change for part in explain("s", "a", project.config).parts}
    assert parts == pytest.approx({"a": own, "b": share(a, b) - 0.5 - own}, abs=0.002)


def test_a_mean_that_rises_with_the_hour_while_its_share_falls(duckdb_project):
    project = duckdb_project

    def counts(n, b=1.0):
        level = np.exp(0.5 * np.sin(2 * np.pi * n / 24))
        return {"a": (8000, round(160 * level)), "b": (8000, round(158 * level * b))}

    for n in range(72):
        add(project, [n], counts(n))
    project.run()
    add(project, [72], counts(72, 1.27))
    project.run()
    assert cause(project) == ("counts", "b")
    found = explain("s", "a", project.config)
    assert "with the hour of day, which moves no share" in found.summary
    assert "the mean rose" in found.changes[0]


def test_the_night_drags_down_the_arm_that_is_shown_in_it(duckdb_project):
    project = duckdb_project
    project.configure(model=TEXTBOOK | {"discount": 0.7})
    for n in range(48):
        night = n % 24 == 23
        add(project, [n], {"a": (40_000, 420), "b": (1000, 10)} if night else {})
        add(project, [n], {} if night else {"a": (10_000, 210), "b": (10_000, 200)}, name=f"d{n}")
    project.run(until=hour(47))
    project.run()
    assert cause(project) == ("hour", None)


def test_a_burst_and_a_sudden_change(duckdb_project):
    project = duckdb_project
    add(project, range(30), USUAL | {"a": (2000, 60)})
    project.run()
    add(project, [30], USUAL | {"a": (2000, 60), "c": (2000, 900)})
    project.run()
    assert 'a burst in the counts of "c" was set aside' in explain("s", "a", project.config).summary
    add(project, range(31, 40), USUAL | {"a": (2000, 60)})
    add(project, [40, 41], USUAL | {"a": (2000, 60), "c": (2000, 80)})
    project.run(until=hour(40))
    project.run()
    assert cause(project) == ("counts", "c")
    assert 'a sudden change in the counts of "c"' in explain("s", "a", project.config).summary


def test_counts_in_another_slot(duckdb_project):
    project = duckdb_project
    add(project, range(8), {"a": (50, 1), "b": (50, 1)})
    for slot in "tuv":
        add(project, range(8), {"a": (500, 10), "b": (500, 10)}, slot)
    project.run()
    add(project, [8], {"a": (50, 1), "b": (50, 1)})
    for slot in "tuv":
        add(project, [8], {"a": (500, 10), "b": (500, 19)}, slot)
    project.run()
    assert cause(project) == ("elsewhere", "b")


def test_a_budget_and_a_step_limit(duckdb_project):
    project = duckdb_project
    project.configure(arms={"path": "arms.csv"})
    relist(project, a={"bid": 2, "daily_budget": 3000})
    add(project, range(32))
    project.run(until=hour(31))
    relist(project, a={"bid": 2, "daily_budget": 1000})
    project.run(until=hour(32))
    assert cause(project) == cause(project, "b") == ("daily_budget", "a")
    project.configure(arms={"path": "arms.csv"}, allocation={"max_step": 0.1})
    relist(project, a={"bid": 2})
    for n in (32, 33):
        add(project, [n])
        project.run()
    assert cause(project) == ("max_step", "a")


def test_rewards_that_may_be_negative(duckdb_project):
    project = duckdb_project
    project.configure(source={"clicks": None, "reward": "clicks"}, model={"family": "normal"})
    rng = np.random.default_rng(0)
    for n, b in enumerate((-1.1, -1.1, -0.5)):
        rows = [
            (hour(n), "s", arm, 1, x)
            for arm, m in (("a", -1), ("b", b))
            for x in rng.normal(m, 1, 200)
        ]
        project.write(f"events/{n}.csv", rows)
        if n:
            project.run()
    assert cause(project) == ("counts", "b")


def test_a_new_model_and_a_new_mapping(duckdb_project):
    project = duckdb_project
    add(project, range(8), USUAL | {"b": (2000, 30)})
    add(project, [8], USUAL | {"b": (2000, 50)})
    project.configure(model=TEXTBOOK)
    project.run()
    project.configure(model=TEXTBOOK | {"discount": 0.1})
    project.run()
    assert cause(project) == ("settings", None)
    halved = {"sql": "CASE WHEN arm = 'b' THEN clicks / 2 ELSE clicks END"}
    project.configure(model=TEXTBOOK | {"discount": 0.1}, source={"clicks": halved})
    project.cli("rebuild")
    assert cause(project) == ("rebuild", None)


def test_orders_that_come_late(duckdb_project):
    project, columns = duckdb_project, ("ts", "slot", "arm", "seen", "value")
    orders = {"path": "orders/*.csv", "time": "ts", "slot": "slot", "arm": "arm", "reward": "value"}
    project.configure(source={"clicks": None}, outcomes=orders | {"viewed_at": "seen"})

    def order(name, rows):
        rows = [
            (hour(at + 0.5), "s", arm, hour(seen), 20 + n) for n, (at, arm, seen) in enumerate(rows)
        ]
        project.write(f"orders/{name}.csv", rows, columns)

    add(project, range(9))
    order("prompt", [(n, arm, n) for n in range(9) for arm in "abc" * 4])
    project.run(until=hour(8))
    order("late", [(8, "b", n) for n in range(2, 8)])
    project.run()
    assert cause(project, "b") == ("late", "b")


def test_the_example_in_the_docs(duckdb_project):
    project = duckdb_project
    project.configure(model=TEXTBOOK)
    add(project, range(8), {"spring": (2000, 42), "autumn": (2000, 40)}, "home")
    project.run()
    add(project, [8], {"spring": (2000, 46), "autumn": (2000, 71)}, "home")
    project.run()
    printed = project.cli("explain", "--arm", "spring").stdout
    (example,) = code_blocks("docs/explain.md", "text")
    assert " ".join(printed.split()).startswith(" ".join(example.split()))


def test_many_moves_take_no_more_queries_than_one(duckdb_project, monkeypatch):
    project, slots, sent = duckdb_project, [f"it's {n}" for n in range(20)], []
    for n in range(3):
        for slot in slots:
            add(project, [n], USUAL | {"c": (2000, 30 + 15 * n)}, slot)
        project.run()
    result = Database.result
    with reading(project.settings) as db:
        monkeypatch.setattr(Database, "result", lambda *a, **k: sent.append(1) or result(*a, **k))
        moves = [(run, slot, arm) for run in (2, 3) for slot in slots for arm in "abc"]
        assert len(short_causes(db, project.settings, moves)) == 120
    assert len(sent) <= 6
