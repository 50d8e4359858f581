"""Which arms are live, and their limits, through whole runs."""

from collections import defaultdict

import pytest

from estimator import EstimatorError, HeldError
from tests.pipeline.reference import assert_tiled
from tests.project import TABLE, hour

TEXTBOOK = {"method": "textbook", "discount": 0.99, "prior": {"alpha": 1, "gamma": 100}}
CLICKS = {"a": 60, "b": 30, "c": 10}


def traffic(hours, clicks=CLICKS, slot="x", views=1000):
    return [(hour(at), slot, arm, views, clicks[arm]) for at in hours for arm in clicks]


def list_arms(project, *rows, **settings):
    """Each row is a dict, or just an arm for every slot."""
    rows = [{"arm": row} if isinstance(row, str) else row for row in rows]
    columns = sorted({"slot"}.union(*rows))
    project.write("arms.csv", [[row.get(name) for name in columns] for row in rows], columns)
    project.configure(**{"model": TEXTBOOK, "arms": {"path": "arms.csv"}} | settings)


def arms(project, slot="x"):
    return "".join(arm for where, arm in project.shares() if where == slot)


@pytest.mark.parametrize("source", ["no file", "header", "table"])
def test_listed_arms_are_served_before_any_data(project, source):
    rows = [{"slot": "x", "arm": arm} for arm in "abcdef"]
    list_arms(project, *rows, model={}, source=TABLE if source == "table" else None)
    if source == "header":
        project.write("events/empty.csv", [])
    project.load([])
    assert project.run().status == "published"
    assert project.shares() == pytest.approx({("x", arm): 1 / 6 for arm in "abcdef"})
    assert_tiled(project.rows("allocation", "slot", "position", "share_from", "share_to"))
    assert project.run().status == "unchanged"


@pytest.mark.parametrize(
    "leaving", [[], [{"arm": "a", "active": False}]], ids=["removed", "paused"]
)
def test_an_arm_leaves_with_no_new_period_and_returns_with_its_evidence(project, leaving):
    project.write("events/1.csv", traffic(range(3)))
    list_arms(project, *"abc")
    project.run()
    shares, alpha = project.shares(), project.posterior("alpha")
    list_arms(project, *"bc", *leaving)
    project.run()
    assert arms(project) == "bc"
    assert (project.posterior("alpha"), project.posterior("prob_best")["x", "a"]) == (alpha, 0)
    list_arms(project, *"abc")
    project.run()
    assert project.shares() == shares


def test_start_and_end_follow_the_wall_clock(project, set_clock):
    project.write("events/1.csv", traffic(range(3)))
    list_arms(
        project, {"arm": "a", "ends_at": hour(900)}, "b", {"arm": "c", "starts_at": hour(900)}
    )
    for at, expected in ((899.9, "ab"), (900, "bc")):
        set_clock(hour(at))
        project.run(until=hour(3))
        assert arms(project) == expected


def test_a_row_with_no_slot_applies_everywhere_unless_a_slot_has_its_own(project):
    project.write("events/1.csv", traffic([0]) + traffic([0], slot="y"))
    own = [{"slot": "y", "arm": "a", "active": False}, {"slot": "z", "arm": "n"}]
    list_arms(project, *own, *"ab")
    project.run()
    assert [arms(project, slot) for slot in "xyz"] == ["ab", "b", "abn"]


def test_a_list_in_a_table(project):
    project.write("events/1.csv", traffic([0]))
    project.load(
        [("x", "a", False), ("x", "b", True)], "ads", "slot TEXT, arm TEXT, active BOOLEAN"
    )
    project.configure(arms={"table": "ads"})
    project.run()
    assert project.shares() == {("x", "b"): 1}


def test_an_empty_list_keeps_the_allocation_but_pausing_all_empties_it(project):
    project.write("events/1.csv", traffic([0]))
    list_arms(project, *"ab")
    project.run()
    project.write("arms.csv", [], ("slot", "arm"))
    with pytest.raises(EstimatorError, match="lists no arms"):
        project.run()
    assert arms(project) == "ab"
    list_arms(project, {"arm": "a", "active": False})
    project.run()
    assert project.shares() == {("x", None): 1}


@pytest.mark.parametrize("method", ["textbook", "learned"])
def test_a_paused_arm_leaves_while_a_guard_holds_new_evidence_back(project, method):
    project.write("events/1.csv", traffic(range(9)))
    list_arms(project, *"abc", model={"method": method})
    project.run()
    gamma = project.posterior("gamma")
    project.write("events/2.csv", traffic([9], dict.fromkeys("abc", 0)))
    list_arms(project, *"bcn", model={"method": method})
    for _ in range(2):
        with pytest.raises(HeldError, match="click feed"):
            project.run()
        assert arms(project) == "bcn"
        assert project.posterior("gamma") == gamma | {("x", "n"): 0}
    assert [row[1] for row in project.rows("runs", "run_id", "status")].count("published") == 2
    project.write("events/2.csv", traffic([9]))
    assert project.run().as_of == hour(10)


def test_without_a_list_an_arm_retires_after_a_week_unseen_and_can_return(project):
    project.configure(model=TEXTBOOK)
    rest = traffic(range(1, 200), {"b": 30, "c": 10})
    project.write("events/1.csv", traffic([0]) + traffic([0], slot="quiet") + rest)
    for at, expected in ((1, "abc"), (100, "abc"), (168, "abc"), (169, "bc"), (200, "bc")):
        project.run(until=hour(at))
        assert (arms(project), arms(project, "quiet")) == (expected, "abc")
    project.write("events/2.csv", traffic([200]))
    project.run()
    assert arms(project) == "abc"


def test_a_small_share_alone_retires_nothing(project):
    project.configure(model=TEXTBOOK | {"discount": 1})
    project.write("events/1.csv", traffic(range(3), {"a": 300, "b": 1}))
    project.run()
    project.write("events/2.csv", traffic(range(3, 400), {"a": 1}, views=3))
    project.run()
    assert arms(project) == "ab"


def test_a_first_run_retires_what_stopped_but_not_what_was_always_rare(project):
    project.configure(model=TEXTBOOK)
    rare = traffic([0, 300], {"rare": 0}, views=1)
    project.write(
        "events/1.csv", traffic(range(600), {"a": 30}) + traffic(range(300), {"old": 9}) + rare
    )
    project.run()
    assert list(project.shares()) == [("x", "a"), ("x", "rare")]


def test_bids_rank_arms(project):
    project.write("events/1.csv", traffic(range(20)))
    list_arms(project, "a", {"arm": "b", "bid": 1.5}, {"arm": "c", "bid": 10})
    project.run()
    assert project.posterior("prob_best")["x", "c"] > 0.99
    assert project.shares()["x", "c"] > 0.98


def test_limits_hold_and_a_conflict_stops_no_other_slot(project):
    project.write("events/1.csv", traffic(range(9)) + traffic(range(9), slot="y"))
    fine = [{"arm": "a", "max_share": 0.5}, "b", {"arm": "c", "min_share": 0.1, "max_share": 0.1}]
    list_arms(project, *fine, *({"slot": "y", "arm": arm, "min_share": 0.6} for arm in "ab"))
    result = project.cli("run")
    assert (result.exit_code, "Slot y: " in result.stderr) == (0, True)
    assert "min_share" in result.stderr
    assert [project.shares()["x", arm] for arm in "abc"] == pytest.approx([0.5, 0.4, 0.1])
    assert_tiled(project.rows("allocation", "slot", "position", "share_from", "share_to"))


def test_max_step_is_per_period_and_yields_to_retirement(project):
    even = traffic([0], dict.fromkeys("abc", 20))
    project.write("events/1.csv", even + traffic(range(1, 4), {"a": 200, "b": 10, "c": 10}))
    list_arms(project, *"abc", allocation={"max_step": 0.1})
    for step in range(3):
        project.run(until=hour(1 + step))
        project.cli("restate", "--from", "2024-03-01", "--until", hour(1 + step))
        assert project.shares()["x", "a"] == pytest.approx(1 / 3 + 0.1 * step)
    list_arms(project, *"bc", allocation={"max_step": 0.1})
    assert project.run(until=hour(3)).notes == []
    assert project.shares() == pytest.approx({("x", "b"): 0.5, ("x", "c"): 0.5})


def test_slates_repeat_no_arm_and_add_up_to_the_allocation(project):
    close = {"a": 33, "b": 30, "c": 27, "d": 20}
    project.write("events/1.csv", traffic([0], close) + traffic([0], {"a": 3, "b": 2}, "short"))
    project.configure(model=TEXTBOOK, allocation={"positions": 3})
    project.run()
    pages, shares = defaultdict(list), defaultdict(float)
    columns = "slot", "slate", "position", "arm", "share_from", "share_to"
    for slot, slate, position, arm, start, end in (rows := project.rows("slates", *columns)):
        pages[slot, slate].append(arm)
        shares[position, slot, arm] += end - start
    assert_tiled([(row[0], row[2], *row[4:]) for row in rows])
    assert {(slot, len(set(page))) for (slot, _), page in pages.items()} == {("x", 3), ("short", 2)}
    for *key, share in project.rows("allocation", "position", "slot", "arm", "share"):
        assert shares[tuple(key)] == pytest.approx(share, abs=1e-9)
    project.configure(model=TEXTBOOK)
    project.run()
    assert project.rows("slates", "slot") == []
    assert not (project.folder / "published/bandit/slates.parquet").exists()
