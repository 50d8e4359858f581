import pytest

from estimator.keys import fallbacks_of, join_key, split_key
from tests.project import hour

COLUMNS = ("ts", "page", "device", "arm", "views", "clicks")
SOURCE = {"slot": ["page", "device"]}


def log(project, slots, name="events/a.csv", hours=range(3)):
    """`slots` gives each (page, device) its arms' views and clicks in an hour."""
    rows = [
        (hour(at), *slot, arm, *counts)
        for at in hours
        for slot, arms in slots.items()
        for arm, counts in arms.items()
    ]
    project.write(name, rows, COLUMNS)


def served(project, table):
    arms = {}
    for slot, arm, share in project.rows(table, "slot", "arm", "share"):
        if arm is not None:
            arms.setdefault(slot, {})[arm] = share
    return arms


def arms_of(project, table):
    return {slot: "".join(arms) for slot, arms in served(project, table).items()}


AB = {"a": (1000, 40), "b": (1000, 10)}


@pytest.mark.parametrize(
    "parts", [["a", "b"], ["a|b", "\\", ""], ["", "x\ny", "*"], ["日本", "\\|"]]
)
def test_a_key_splits_into_its_parts(parts):
    assert split_key(join_key(parts)) == parts


def test_fallbacks_run_from_the_longest_start():
    assert fallbacks_of("a\\|b|c|d") == ["a\\|b|c|*", "a\\|b|*|*", "*|*|*"]


@pytest.mark.parametrize("model", [{}, {"method": "textbook"}, {"family": "beta_binomial"}])
def test_a_fallback_prefers_what_its_slots_do(project, model):
    project.configure(SOURCE, model=model)
    log(project, {(page, device): AB for page in ("home", "a|b") for device in "xyz"})
    project.run()
    fallbacks = served(project, "fallback_allocation")
    assert set(fallbacks) == {"home|*", "a\\|b|*", "*|*"}
    for shares in fallbacks.values():
        assert shares["a"] > 0.9
        assert sum(shares.values()) == pytest.approx(1)
    assert len(served(project, "allocation")) == 6
    assert len(project.posterior("mean")) == 12


def test_a_plain_slot_has_no_fallback(duckdb_project):
    duckdb_project.write("events/a.csv", [(hour(0), "a|*", "a", 10, 1)])
    duckdb_project.run()
    assert served(duckdb_project, "fallback_allocation") == {}
    assert arms_of(duckdb_project, "allocation") == {"a|*": "a"}


def test_with_no_list_an_arm_stays_out_of_where_it_does_not_run(duckdb_project):
    project = duckdb_project
    project.configure(SOURCE)
    slots = {("home", device): AB for device in "uvw"}
    slots["home", "u"] = AB | {"c": (90_000, 9000)}
    slots["home", "strict"] = {"a": AB["a"]}
    slots["home", "thin"] = {"b": (1, 0)}
    slots["home", "other"] = {"d": (1, 0)}
    slots["side", "u"] = {"e": AB["a"]}
    log(project, slots)
    project.run()
    assert arms_of(project, "fallback_allocation") == {"home|*": "ab", "side|*": "e", "*|*": "ab"}
    arms = arms_of(project, "allocation")
    assert [arms[f"home|{x}"] for x in ("v", "strict", "thin", "other")] == ["ab", "a", "ab", "d"]
    assert served(project, "allocation")["home|thin"]["a"] > 0.8


@pytest.mark.parametrize("home", ["home", "home|*"])
def test_a_list_names_a_placement_once(project, home):
    project.configure(SOURCE, arms={"path": "arms.csv"})
    log(project, {(page, device): AB for page in ("home", "homely") for device in "xy"})
    listed = [("", "a", ""), (home, "b", ""), ("home|y", "b", "no"), ("new", "c", "")]
    project.write(
        "arms.csv", [*listed, ("homely", "a", "no"), ("homely", "d", "")], ("slot", "arm", "active")
    )
    project.run()
    assert arms_of(project, "allocation") == {
        "home|x": "ab", "home|y": "a", "homely|x": "d", "homely|y": "d",
    }  # fmt: skip
    assert arms_of(project, "fallback_allocation") == {
        "home|*": "ab", "homely|*": "d", "new|*": "ac", "*|*": "a",
    }  # fmt: skip


def test_fallbacks_have_slates(duckdb_project):
    duckdb_project.configure(SOURCE, allocation={"positions": 2})
    log(duckdb_project, {("home", device): AB for device in "xy"})
    duckdb_project.run()
    assert {slot for (slot,) in duckdb_project.rows("fallback_slates", "slot")} == {"home|*", "*|*"}
    assert {slot for (slot,) in duckdb_project.rows("slates", "slot")} == {"home|x", "home|y"}


def test_a_rollback_takes_the_fallbacks_back_less_the_paused(project):
    project.configure(SOURCE, arms={"path": "arms.csv"})
    project.write("arms.csv", [(arm, "yes") for arm in "abc"], ("arm", "active"))
    log(project, {("home", device): AB | {"c": (1000, 5)} for device in "xy"})
    project.run()
    turned = {"a": (9000, 9), "b": (9000, 400)}
    log(project, {("home", device): turned for device in "xy"}, "events/b.csv", range(3, 12))
    project.write("arms.csv", [("a", "yes"), ("b", "yes"), ("c", "no")], ("arm", "active"))
    project.run()
    assert served(project, "fallback_allocation")["home|*"]["b"] > 0.9
    assert project.cli("rollback").exit_code == 0
    back = served(project, "fallback_allocation")["home|*"]
    assert set(back) == {"a", "b"}
    assert back["a"] > 0.9
