"""The examples of docs/airflow.md."""

import os
import subprocess
import sys
from pathlib import Path

from tests.doc_examples import code_blocks
from tests.project import TABLE, hour
from tests.servers.airflow import Airflow

PAGE = "docs/airflow.md"
EVENTS = [(hour(0), "home", "a", 1000, 10), (hour(0), "home", "b", 1000, 40)]
LEADER = "SELECT arm FROM bandit.allocation WHERE share > 0.9"


def test_the_set_up(duckdb_project, tmp_path):
    duckdb_project.write("events/all.csv", EVENTS)
    environment = Airflow(tmp_path / "airflow").environment
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
    (commands,) = code_blocks(PAGE, "sh")
    subprocess.run(["bash", "-ec", commands], cwd=tmp_path, env=environment, check=True)
    assert duckdb_project.sql(LEADER) == [("b",)]


def test_own_dag_files_with_connections(airflow, duckdb_project, tmp_path):
    project = duckdb_project
    project.load(EVENTS)
    project.configure(TABLE)
    project.config.write_text(project.config.read_text() + code_blocks(PAGE, "toml")[0])
    for number, code in enumerate(code_blocks(PAGE, "python")):
        (tmp_path / f"example_{number}.py").write_text(code)
    environment = {
        "AIRFLOW__CORE__DAGS_FOLDER": tmp_path,
        "AIRFLOW_CONN_BANDIT_DB": f"duckdb:///{tmp_path}/estimator.duckdb",
        "AIRFLOW_CONN_WAREHOUSE": '{"conn_type": "duckdb", "host": "estimator.duckdb"}',
    }

    airflow.cli("dags", "test", "bandit_update", **environment)
    environment["ESTIMATOR_DATABASE_URL"] = environment["AIRFLOW_CONN_BANDIT_DB"]
    reader = airflow.cli(
        "dags", "test", "refresh_cache", ESTIMATOR_CONFIG=project.config, **environment
    )

    assert project.sql(LEADER) == [("b",)]
    assert "Serving run 1" in reader.stdout
    dag = "SELECT owners, timetable_summary FROM dag WHERE dag_id = 'bandit_update'"
    assert airflow.sql(dag) == [("ads", "10 * * * *")]
    assert airflow.sql(
        "SELECT dag_id FROM dag_schedule_asset_reference WHERE asset_id IN"
        " (SELECT asset_id FROM asset_event WHERE source_dag_id = 'bandit_update')"
    ) == [("refresh_cache",)]
