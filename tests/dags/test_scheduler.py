"""The DAGs under a real scheduler, on loopback."""

from sqlalchemy import make_url

from tests.project import Project
from tests.servers.airflow import Airflow, wait_for
from tests.servers.twins import assert_same_tables, hourly_counts


def test_scheduled_runs_and_backfills_with_mapped_draws_give_the_commands_tables(
    postgres_url, tmp_path, twin
):
    project = Project(tmp_path, postgres_url)
    options = {"period": "1d", "allocation": {"positions": 2}}
    project.configure(airflow={"connection": "state", "draw_tasks": 3}, **options)
    twin.configure(**options)
    # The DAG's settings name no database, so only the connection can lead to PostgreSQL.
    dag_settings = tmp_path / "dag.toml"
    dag_settings.write_text(project.config.read_text().partition("\n")[2])
    state = make_url(postgres_url).set(drivername="postgres", password="s3cret-word")
    airflow = Airflow(tmp_path / "airflow", postgres_url)
    airflow.environment |= {
        "ESTIMATOR_CONFIG": str(dag_settings),
        "AIRFLOW_CONN_STATE": state.render_as_string(hide_password=False),
        "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "false",
    }
    airflow.cli("db", "migrate")

    def deliver(name, hours):
        for each in (project, twin):
            each.write(f"events/{name}.csv", hourly_counts(hours))
        assert twin.cli("run").exit_code == 0

    def finished(kind, count):
        states = airflow.sql("SELECT state FROM dag_run WHERE run_type = :kind", kind=kind)
        return len(states) >= count and {*states} <= {("success",), ("failed",)}

    deliver("first", range(0, 96, 12))
    with airflow.running():
        wait_for(lambda: finished("scheduled", 2), "both DAGs to run, side by side")
        assert_same_tables(project, twin, ("counts", "posterior", "allocation", "slates"))

        deliver("second", [5, 100, 130])  # a late hour, and two more days
        dates = "--from-date", "2024-03-05", "--to-date", "2024-03-06"
        order = "--run-backwards", "--max-active-runs", "2"
        airflow.cli("backfill", "create", "--dag-id", "bandit_update", *dates, *order)
        wait_for(lambda: finished("backfill", 2), "the backfills")

    assert airflow.sql("SELECT DISTINCT state FROM dag_run") == [("success",)]
    assert airflow.sql("SELECT max(try_number) FROM task_instance") == [(1,)]
    assert_same_tables(project, twin, ("counts", "posterior", "allocation", "slates"))
    runs = project.sql("SELECT run_id, status FROM bandit.runs ORDER BY 1")
    assert runs == [(1, "published"), (2, "published")]
    assert airflow.announced_runs("bandit.allocation") == [1, 2]
    drawn = project.sql("SELECT count(*) FROM bandit.drawn_shards WHERE history_rows > 0")
    assert drawn == [(6,)]  # publish used the mapped tasks' rows, and did not draw again
    logs = "".join(file.read_text() for file in airflow.home.rglob("*.log"))
    assert "Run 2 published" in logs
    assert "s3cret" not in logs
