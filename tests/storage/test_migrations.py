import pytest

from estimator import EstimatorError
from estimator.storage import Sql, migrations
from tests.project import hour


@pytest.fixture(autouse=True)
def _events(project):
    project.write("events/1.csv", [(hour(0), "x", "a", 10, 1)])


def tables(project):
    query = "SELECT table_name FROM information_schema.tables WHERE table_schema = 'bandit'"
    return {name for (name,) in project.sql(query)}


def test_a_failure_at_the_end_of_the_first_migration_leaves_nothing(project, monkeypatch):
    versions = migrations._versions()
    with monkeypatch.context() as patch:
        patch.setattr(migrations, "_versions", lambda: {1: [*versions[1], Sql("oops")]})
        with pytest.raises(EstimatorError, match="oops"):
            project.run()
    assert tables(project) == set()
    assert project.run().status == "published"


def test_an_upgrade_is_all_or_nothing_and_keeps_the_state(project, monkeypatch):
    project.run()
    versions, steps = migrations._versions(), [Sql("CREATE TABLE added (n INTEGER)"), Sql("oops")]
    monkeypatch.setattr(migrations, "_versions", lambda: versions | {max(versions) + 1: steps})
    assert "earlier release" in project.cli("show").stderr
    assert project.cli("run").exit_code == 1
    assert "added" not in tables(project)
    steps.pop()
    assert project.run().status == "unchanged"
    assert "added" in tables(project)


@pytest.mark.parametrize("command", ["run", "show"])
def test_a_newer_schema_is_refused(project, command):
    project.run()
    project.sql("INSERT INTO bandit.schema_version VALUES (99)")
    project.write("events/2.csv", [(hour(1), "x", "a", 10, 1)])
    result = project.cli(command)
    assert (result.exit_code, "Upgrade ctr-estimator" in result.stderr) == (1, True)
    assert project.rows("runs", "run_id") == [(1,)]


def test_a_schema_with_the_users_own_tables_is_left_alone(project):
    project.sql("CREATE SCHEMA bandit; CREATE TABLE bandit.runs AS SELECT 7 AS miles")
    result = project.cli("run")
    assert (result.exit_code, "Set schema" in result.stderr) == (2, True)
    assert (tables(project), project.rows("runs", "miles")) == ({"runs"}, [(7,)])
