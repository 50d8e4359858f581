import pyarrow.parquet as pq
import pytest

from estimator import HeldError
from tests.pipeline.reference import assert_tiled
from tests.pipeline.test_arms import arms, list_arms, traffic
from tests.project import hour

CLOSE = {"a": 33, "b": 30, "c": 27, "d": 25}


def published(project):
    """Every published number, without the run's own id and time."""
    tables = {}
    for table in ("allocation", "slates", "posterior"):
        rows = (row._asdict() for row in project.sql(f"SELECT * FROM bandit.{table}"))
        own = {"run_id": None, "published_at": None}
        tables[table] = sorted(repr(row | own) for row in rows)
    return tables


def two_runs(project, **settings):
    list_arms(project, *"abcd", **settings)
    project.write("events/1.csv", traffic([0], CLOSE) + traffic([0], CLOSE, "y"))
    project.run()
    first = project.shares()
    project.write("events/2.csv", traffic([1], {"d": 300}) + traffic([1], CLOSE, "new"))
    project.run()
    return first


@pytest.mark.parametrize("positions", [1, 3])
def test_a_rollback_is_exact_and_holds_until_released(project, positions):
    list_arms(project, *"abcd", allocation={"positions": positions}, model={})
    project.write("events/1.csv", traffic([0], CLOSE))
    project.run()
    first = published(project)
    project.write("events/2.csv", traffic([1], {"d": 300}))
    project.run()
    assert published(project) != first
    assert project.cli("rollback").exit_code == 0
    assert published(project) == first
    if (copy := project.folder / "published/bandit/allocation.parquet").exists():
        assert set(pq.read_table(copy)["run_id"].to_pylist()) == {3}

    project.write("events/3.csv", traffic([2], CLOSE))
    with pytest.raises(HeldError, match="rollback --release"):
        project.run()
    assert published(project) == first
    assert set(project.rows("allocation", "run_id")) == {(3,)}
    assert project.cli("status").exit_code == 1
    assert project.cli("rollback", "--release").exit_code == 0
    assert set(project.posterior("as_of").values()) == {hour(3)}
    assert project.cli("status").exit_code == 0


def test_arms_that_retire_before_or_during_a_rollback_are_left_out(project):
    shares = two_runs(project)
    list_arms(project, *"abcd", {"slot": "x", "arm": "a", "active": False})
    project.cli("rollback", 1)
    now, left = project.shares(), 1 - shares["x", "a"]
    assert [now["x", arm] for arm in "bcd"] == pytest.approx(
        [shares["x", arm] / left for arm in "bcd"]
    )
    assert [now["y", arm] for arm in "abcd"] == [shares["y", arm] for arm in "abcd"]
    list_arms(project, *"cd", "n")
    assert project.cli("run").exit_code == 1
    assert (arms(project), arms(project, "y")) == ("cd", "cd")
    best = project.posterior("prob_best")
    assert (best["x", "a"], best["x", "c"] + best["x", "d"]) == (0, pytest.approx(1))


@pytest.mark.parametrize(("positions", "model"), [(1, {"method": "textbook"}), (2, {})])
def test_slots_that_the_earlier_run_cannot_fill_are_still_served(project, positions, model):
    settings = {"allocation": {"positions": positions}, "model": model}
    two_runs(project, **settings)
    swapped = [{"slot": "x", "arm": arm, "active": False} for arm in "abcd"]
    swapped += [
        {"slot": "x", "arm": "m", "max_share": 0.2},
        *({"slot": "x", "arm": arm} for arm in "no"),
    ]
    list_arms(project, *"abcd", *swapped, **settings)
    assert project.cli("rollback", 1).exit_code == 0
    assert [arms(project, slot) for slot in ("x", "y", "new")] == ["mno", "abcd", "abcd"]
    assert [project.shares()["x", arm] for arm in "mno"] == pytest.approx([0.2, 0.4, 0.4], abs=1e-6)
    assert project.posterior("gamma")["new", "a"] == 0
    pairs = project.rows("posterior", "slot", "arm")
    assert len(pairs) == len(set(pairs)) == 15
    for table in ["allocation", "slates"][:positions]:
        assert_tiled(project.rows(table, "slot", "position", "share_from", "share_to"))
    project.cli("run")
    assert set(project.rows("allocation", "run_id")) == {(3,)}


def test_a_second_rollback_goes_further_back(project):
    project.write("events/1.csv", traffic(range(3), CLOSE))
    for at in (1, 2, 3):
        project.run(until=hour(at))
    for at in (2, 1):
        project.cli("rollback")
        assert set(project.posterior("as_of").values()) == {hour(at)}
    result = project.cli("rollback")
    assert (result.exit_code, "no earlier allocation" in result.stderr) == (1, True)


@pytest.mark.parametrize("arguments", [[], [7]])
def test_nothing_to_go_back_to(duckdb_project, arguments):
    result = duckdb_project.cli("rollback", *arguments)
    assert (result.exit_code, "estimator show runs" in result.stderr) == (1, True)
