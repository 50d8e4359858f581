"""The DAGs under `airflow dags test`."""

import json
import subprocess

import pytest
from sqlalchemy import make_url

import estimator
from tests.conformance.warehouses import WarehousePlace
from tests.project import REAL_FILES, Project, hour
from tests.servers.mariadb import mariadb_server
from tests.servers.twins import assert_same_tables, hourly_counts

PASSWORD = "s3cr@t/p%ss word"


def run_dag(airflow, project, name="update", **options):
    dag_id = f"{project.settings.schema}_{name}"
    result = airflow.cli("dags", "test", dag_id, ESTIMATOR_CONFIG=project.config, **options)
    result.states = airflow.task_states(dag_id)
    return result


def tries(airflow, dag_id):
    return airflow.sql("SELECT max(try_number) FROM task_instance WHERE dag_id = :dag", dag=dag_id)


def test_the_dag_gives_the_commands_tables_and_announces_each_publication_once(
    airflow, duckdb_project, twin
):
    project = duckdb_project
    project.configure(schema="plain")
    for each in (project, twin):
        each.write("events/first.csv", hourly_counts(range(6)))
    first = run_dag(airflow, project)
    assert twin.cli("run").exit_code == 0

    assert first.states == dict.fromkeys(["roll_up", "update", "publish", "announce"], "success")
    assert_same_tables(project, twin)
    for line in ("Reading 1 file", "Run 1 published", "Rows read: 168", "Periods applied: 6"):
        assert line in first.stdout

    again = run_dag(airflow, project)
    assert "Nothing is due" in again.stdout
    assert again.states["announce"] == "skipped"
    assert airflow.announced_runs("plain.allocation") == [1]


@pytest.mark.parametrize("file", REAL_FILES)
def test_both_dags_run_on_the_real_files(airflow, duckdb_project, twin, real_data, file):
    source = {"path": str(real_data / file), **REAL_FILES[file]}
    duckdb_project.configure(source, period="1d", schema=file.split("_")[0])
    twin.configure(source, period="1d")
    twin.run()
    for name in ("update", "nightly"):
        assert run_dag(airflow, duckdb_project, name).states["publish"] == "success"
        ours, theirs = (estimator.read("allocation", x.config) for x in (duckdb_project, twin))
        assert ours["share"].to_pylist() == pytest.approx(theirs["share"].to_pylist(), abs=1e-6)


def test_a_hold_fails_at_once_and_the_night_still_prunes(airflow, duckdb_project):
    project = duckdb_project
    project.configure(schema="held", history={"max_rows": 1})
    for number in range(3):
        project.write(f"events/{number}.csv", hourly_counts([number]))
        project.run()
    project.write("events/broken.csv", [(hour(3), "slot 0", "", 100_000, 5), *hourly_counts([3])])

    night = run_dag(airflow, project, "nightly", check=False)

    assert night.returncode == 1
    assert night.states["publish"] == "failed"
    assert "The last good allocation stays" in night.stdout
    assert tries(airflow, "held_nightly") == [(1,)]
    assert project.sql("SELECT DISTINCT run_id FROM held.allocation_history") == [(3,)]
    assert airflow.announced_runs("held.allocation") == [3]  # the command's, not the held run


def test_a_rollback_skips_publishing_and_is_announced(airflow, duckdb_project):
    project = duckdb_project
    project.configure(schema="pinned")
    for number in range(2):
        project.write(f"events/{number}.csv", hourly_counts([number]))
        project.run()
    assert project.cli("rollback").exit_code == 0
    ((live,),) = project.sql("SELECT DISTINCT run_id FROM pinned.allocation")
    project.write("events/2.csv", hourly_counts([2]))

    result = run_dag(airflow, project)

    assert (result.states["update"], result.states["publish"]) == ("success", "skipped")
    assert airflow.announced_runs("pinned.allocation") == [live]


def test_an_unknown_connection_fails_at_once_and_names_the_setting(airflow, duckdb_project):
    duckdb_project.configure(schema="unknown", airflow={"connection": "absent"})
    result = run_dag(airflow, duckdb_project, check=False)
    assert result.returncode == 1
    assert 'airflow.connection = "absent" is not an Airflow connection' in result.stdout
    assert tries(airflow, "unknown_update") == [(1,)]
    assert not list(duckdb_project.folder.glob("*.duckdb"))


def test_the_night_restates_an_old_row_of_a_table_behind_a_connection(
    airflow, postgres_url, tmp_path, twin
):
    project, events = Project(tmp_path), Project(tmp_path, postgres_url)
    events.sql(
        "CREATE TABLE events AS SELECT timestamptz '2024-03-01Z' + n * interval '1h' AS ts,"
        " 'home' AS slot, arm, 400 AS views, 3 + n % 5 AS clicks"
        " FROM generate_series(0, 119) AS n, unnest(ARRAY['a', 'b']) AS arm"
    )
    source, model = {"path": None, "table": "events"}, {"method": "textbook", "discount": 0.99}
    project.configure(source | {"database": postgres_url}, schema="night", model=model)
    project.run()
    events.sql("UPDATE events SET clicks = 90 WHERE arm = 'b' AND ts = '2024-03-01 05:00Z'")
    project.configure(source, schema="night", model=model, airflow={"source_connection": "ads"})
    url = make_url(postgres_url)
    connection = {"conn_type": "postgres", "host": url.host, "port": url.port}
    connection |= {"login": url.username, "password": PASSWORD, "schema": url.database}
    connection["extra"] = {"sslmode": "prefer", "cursor": "dictcursor", "connect_timeout": 20}

    night = run_dag(airflow, project, "nightly", AIRFLOW_CONN_ADS=json.dumps(connection))

    twin.configure(source | {"database": postgres_url}, model=model)
    twin.run()
    assert_same_tables(project, twin)
    assert "Restated the period that starts at 2024-03-01 05:00 UTC" in night.stdout
    assert "s3cr" not in night.stdout


@pytest.mark.slow
def test_a_warehouse_behind_a_connection(airflow, duckdb_project):
    with mariadb_server() as text:
        place, url = WarehousePlace(text), make_url(text)
        place.insert([(hour(0), "home", "a", None, 400, 3)])
        source = place.source | {"database": None, "slot": "page", "arm": "ad"}
        duckdb_project.configure(source, schema="maria", airflow={"source_connection": "ads"})
        connection = {"conn_type": "mysql", "host": url.host, "port": url.port, "schema": "shop"}
        connection |= {"login": url.username, "password": url.password}
        result = run_dag(airflow, duckdb_project, AIRFLOW_CONN_ADS=json.dumps(connection))
    assert duckdb_project.sql("SELECT arm, views FROM maria.counts") == [("a", 400)]
    assert url.password not in result.stdout


@pytest.mark.parametrize("through", ["connection", "settings"])
def test_a_refused_login_is_retried_and_logs_no_password(
    airflow, postgres, duckdb_project, tmp_path, through
):
    url = make_url(postgres).set(drivername="postgresql", username="nobody", password=PASSWORD)
    secret = url.render_as_string(hide_password=False)
    named = {"database": secret} if through == "settings" else {"airflow": {"connection": "own"}}
    duckdb_project.configure(schema=f"refused_{through}", **named)
    (tmp_path / "dags").mkdir()
    (tmp_path / "dags/own.py").write_text(
        "from estimator.airflow import build_dags\n"
        "update, nightly = build_dags(default_args={'retries': 1, 'retry_delay': 0})\n"
    )
    environment = {"AIRFLOW_CONN_OWN": secret, "AIRFLOW__CORE__DAGS_FOLDER": tmp_path / "dags"}

    result = run_dag(airflow, duckdb_project, check=False, **environment)

    assert result.returncode == 1
    assert "refused the login" in result.stdout
    assert "s3cr" not in result.stdout
    assert tries(airflow, f"refused_{through}_update") == [(2,)]
    assert not airflow.sql("SELECT 1 FROM serialized_dag WHERE data LIKE '%s3cr%'")


def test_a_git_bundle_refuses_a_database_in_its_checkout(airflow, tmp_path):
    (repository := tmp_path / "repository").mkdir()
    project, outside = Project(repository), tmp_path / "kept/state.duckdb"
    project.configure(schema="bundled", airflow={"connection": "state"})
    project.write("events/all.csv", hourly_counts(range(2)))
    (repository / "own.py").write_text(
        "from pathlib import Path\nfrom estimator.airflow import build_dags\n"
        "update, nightly = build_dags(Path(__file__).with_name('estimator.toml'))\n"
    )
    identity = "-c", "user.name=test", "-c", "user.email=test@example.com"
    for words in (["init", "-b", "main"], ["add", "."], [*identity, "commit", "-m", "Test"]):
        subprocess.run(["git", *words], cwd=repository, check=True, capture_output=True)
    bundle = {"name": "git", "classpath": "airflow.providers.git.bundles.git.GitDagBundle"}
    bundle["kwargs"] = {"repo_url": str(repository), "tracking_ref": "main"}
    environment = {
        "AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST": json.dumps([bundle]),
        "AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_STORAGE_PATH": tmp_path / "bundles",
    }

    def run_with(**connection):
        state = json.dumps({"conn_type": "duckdb", **connection})
        arguments = "dags", "test", "bundled_update", "--bundle-name", "git"
        return airflow.cli(*arguments, check=False, AIRFLOW_CONN_STATE=state, **environment)

    assert "each version of the bundle would start" in run_with(host="estimator.duckdb").stdout
    assert tries(airflow, "bundled_update") == [(1,)]
    assert not list(tmp_path.rglob("*.duckdb*"))

    # As in the DuckDB provider, the extra comes before the host.
    assert run_with(host="estimator.duckdb", extra={"database": str(outside)}).returncode == 0
    assert list(tmp_path.rglob("*.duckdb")) == [outside]
    assert (outside.parent / "published/bundled/allocation.parquet").exists()
