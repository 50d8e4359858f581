"""Pacing and withdrawals under `airflow dags test`."""

import pytest

from tests.dags.test_tasks import run_dag
from tests.pipeline.test_arms import list_arms, traffic
from tests.project import Project


def test_mapped_draws_share_prices_and_a_failed_run_still_withdraws(
    airflow, tmp_path, postgres_url
):
    project = Project(tmp_path, postgres_url)
    settings = {"schema": "paced", "airflow": {"draw_tasks": 2}}
    shares = "SELECT arm, avg(share) FROM paced.allocation GROUP BY arm"
    project.write("events/1.csv", traffic(range(3)) + traffic(range(3), slot="y"))
    list_arms(project, {"arm": "a", "daily_budget": 1000}, *"bc", **settings)
    assert run_dag(airflow, project).states["price"] == "success"
    # 640 are left, for the 21 hours' 6,000 requests at 6%, less the last runs' taper.
    assert dict(map(tuple, project.sql(shares)))["a"] == pytest.approx(0.093, rel=0.05)

    list_arms(project, *"bc", period="2h", **settings)
    assert run_dag(airflow, project, check=False).returncode == 1
    assert {row.arm for row in project.sql(shares)} == {"b", "c"}
