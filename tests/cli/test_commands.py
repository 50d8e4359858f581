"""Exit statuses, and what goes to which stream in which format."""

import csv
import io
import json

import pytest

from tests.project import TABLE, hour

ARMS = ["=1+1", "広告", "bell\a", 'a,"b"']


@pytest.fixture
def project(duckdb_project):
    duckdb_project.write("events/1.csv", [(hour(0), "x", arm, 10, 1) for arm in ARMS])
    return duckdb_project


def test_a_run_prints_its_summary_as_the_result_and_its_progress_as_messages(project):
    result = project.cli("run")
    assert "Rows read: 4 (0 rejected). Periods applied: 1." in result.stdout
    assert "0.0% ->  25.0%  x / 広告" in result.stdout
    assert "Reading 1 file" in result.stderr
    assert project.cli("run").stdout.startswith("Nothing is due. Run 1 is live")


@pytest.mark.parametrize(
    "command",
    ["run", "nightly", "rebuild", "restate --from 2024-01-01", "show", "show runs", "status"],
)
def test_every_format_is_clean(project, command):
    project.run()
    results = {
        name: project.cli(*command.split(), "--format", name) for name in ("json", "csv", "table")
    }
    assert {result.exit_code for result in results.values()} == {0}
    assert json.loads(results["json"].stdout)
    header, *rows = csv.reader(io.StringIO(results["csv"].stdout))
    assert {len(row) for row in rows} == {len(header)}
    assert not any("\a" in result.output for result in results.values())


def test_show_keeps_names_exact_in_json_and_harmless_in_csv(project):
    project.run()
    rows = json.loads(project.cli("show", "counts", "--format", "json").stdout)
    assert {row["arm"] for row in rows} == set(ARMS)
    assert rows[0]["period_start"] == "2024-03-01T00:00:00+00:00"
    assert ",'=1+1," in project.cli("show", "--format", "csv").stdout
    result = project.cli("show", "--slot", "y", "--format", "json")
    assert (json.loads(result.stdout), result.stderr) == (
        [],
        "allocation has no rows for slot y.\n",
    )


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run --until soon", "is not a time"),
        ("run --format xml", "--format"),
        ("restate", "--from"),
        ("show posterir", "Did you mean posterior"),
        ("show runs --slot x", "has no slots"),
        ("rollback 1 --release", "not both"),
    ],
)
def test_wrong_usage_exits_with_2(project, command, message):
    project.run()
    result = project.cli(*command.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.parametrize(
    ("settings", "status", "message"),
    [
        ({"source": {"path": "nothing/*.csv"}}, 1, "No file matches"),
        ({"source": {"arm": "arms"}}, 2, "arms"),
        ({"airflow": {"connection": "ads"}}, 2, "Set ESTIMATOR_DATABASE_URL"),
        ({"airflow": {"source_connection": "ads"}, "source": TABLE}, 2, "Set source.database"),
        ({"database": "duckdb:///:memory:"}, 2, "PostgreSQL or a DuckDB file"),
        ({"database": "duckdb:///estimator.toml"}, 1, "not a valid DuckDB database"),
    ],
)
def test_a_run_that_cannot_start_says_why(project, settings, status, message):
    project.configure(**settings)
    result = project.cli("run")
    assert (result.exit_code, message in result.stderr) == (status, True), result.stderr


def test_a_missing_settings_file_points_to_init(project):
    project.config.unlink()
    result = project.cli("run")
    assert (result.exit_code, "estimator init" in result.stderr) == (2, True)
