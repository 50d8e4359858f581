"""A bandit that the first release stored, with its old events purged, opens whole."""

import uuid

import pytest

import estimator
from tests import released
from tests.model.feeding import assert_mean_follows_from_its_columns
from tests.pipeline.reference import assert_sums, count
from tests.project import hour

HISTORY = {
    "counts": ("period_start", "slot", "arm", "views", "clicks"),
    "allocation_history": ("run_id", "slot", "arm", "share", "share_from", "share_to", "as_of"),
    "posterior_history": (
        *("run_id", "slot", "arm", "live", "alpha", "gamma", "discount", "mean", "mean_low"),
        *("prob_best", "effective_gamma", "slot_mean", "arm_lift", "prob_jumped", "sharpening"),
    ),
    "arm_history": ("run_id", "slot", "arm", "mean", "share"),
}


def traffic(hours):
    clicks = {"a": 30, "b": 27, "c": 10}
    return [
        (hour(at), slot, arm, 1000, clicks[arm] + at % 3)
        for at in hours
        for slot in "xy"
        for arm in clicks
    ]


@pytest.fixture(scope="module")
def first_release(tmp_path_factory):
    return released.unpack(released.FORMAT_1, tmp_path_factory.mktemp("release"))


def store(project, first_release, **settings):
    project.configure(**settings)
    purged = project.write("events/old.csv", traffic(range(10)))
    first_release(project, "run")
    purged.unlink()
    project.write("events/new.csv", traffic(range(10, 14)))
    first_release(project, "run")
    assert project.rows("schema_version", "version") == [(1,)]


@pytest.mark.parametrize("model", [{}, {"discount": 0.9}], ids=["learned", "set discount"])
def test_counts_history_and_rollback_carry_on(project, first_release, model):
    store(project, first_release, model=model)
    before = {table: project.rows(table, *columns) for table, columns in HISTORY.items()}
    project.write("events/newer.csv", traffic([14]))
    assert project.run().status == "published"
    assert_sums(project, count(traffic(range(15))))
    assert project.shares()["x", "a"] > 0.8
    for table, columns in HISTORY.items():
        assert set(before[table]) < set(project.rows(table, *columns)), table
    assert_mean_follows_from_its_columns(
        estimator.read("posterior_history", project.config).to_pydict()
    )

    assert project.cli("rollback", 1).exit_code == 0
    assert project.shares() == {
        row[1:3]: row[3] for row in before["allocation_history"] if row[0] == 1
    }
    assert project.cli("explain", "--slot", "x").exit_code == 0


def test_a_rollback_can_be_the_first_thing_that_the_new_release_does(project, first_release):
    store(project, first_release)
    earlier = project.sql("SELECT slot, arm, share FROM bandit.allocation_history WHERE run_id = 1")
    assert project.cli("rollback").exit_code == 0
    assert project.shares() == {row[:2]: row[2] for row in earlier}


@pytest.mark.parametrize("project", ["postgresql"], indirect=True)
@pytest.mark.parametrize("own_view", [False, True])
def test_grants_and_an_analysts_view_outlast_it(project, first_release, own_view):
    store(project, first_release)
    reader = f"reader_{uuid.uuid4().hex}"
    project.sql(f"CREATE ROLE {reader}; GRANT SELECT ON bandit.posterior TO {reader}")
    if own_view:
        project.sql("CREATE VIEW mine AS SELECT * FROM bandit.posterior")
    run_id = project.run().run_id
    assert project.sql(f"SELECT has_table_privilege('{reader}', 'bandit.posterior', 'SELECT')") == [
        (True,)
    ]
    old_views = project.sql("SELECT viewname FROM pg_views WHERE viewname LIKE 'posterior%v1'")
    assert len(old_views) == 2 * own_view
    if own_view:
        assert project.sql("SELECT DISTINCT run_id FROM mine") == [(run_id,)]
