"""What Airflow sees before any task runs."""

import json
from datetime import UTC, datetime, timedelta
from itertools import product
from math import ceil
from pathlib import Path
from zoneinfo import ZoneInfo

from tests.project import Project
from tests.servers.airflow import PROJECT_DAGS

PERIODS = ("45s", "90s", "15m", "40m", "1h", "90m", "2h", "8h", "1d")
CLOCK_CHANGES = [
    ("UTC", "2027-03-01"),
    ("Asia/Kathmandu", "2027-03-01"),
    ("America/New_York", "2027-03-14"),
    ("America/New_York", "2027-11-07"),
    ("Europe/Berlin", "2027-10-31"),
    ("America/Havana", "2027-03-14"),  # midnight is skipped
    ("America/Havana", "2027-11-07"),  # midnight comes twice
    ("Australia/Lord_Howe", "2027-04-04"),  # by half an hour
    ("Australia/Lord_Howe", "2027-10-03"),
]


def test_a_run_starts_as_each_period_ends(airflow, tmp_path):
    cases, expected = [], {}
    for period, (zone, day) in product(PERIODS, CLOCK_CHANGES):
        if period.endswith("s") and zone != "UTC":
            continue
        (folder := tmp_path / str(len(cases))).mkdir()
        project = Project(folder)
        project.configure(period=period, timezone=zone)
        calendar = project.settings.calendar
        start = datetime.fromisoformat(day).replace(tzinfo=UTC) - timedelta(hours=14, seconds=1)
        end = start + timedelta(days=1.5)
        periods = range(calendar.period_at(start) + 1, calendar.period_at(end) + 1)
        ends = {ceil(calendar.start(number).timestamp() / 60) * 60 for number in periods}
        expected[period, zone, day] = sorted(at for at in ends if at <= end.timestamp())
        cases.append([str(project.config), start.isoformat(), end.isoformat()])

    output = airflow.run(Path(__file__).with_name("fire_times.py"), json.dumps(cases)).stdout

    for case, found in zip(expected, json.loads(output.splitlines()[-1]), strict=True):
        zone = ZoneInfo(case[1])

        def steady(times, zone=zone):
            """Those more than an hour from a clock change."""
            offset = lambda at: datetime.fromtimestamp(at, zone).utcoffset()  # noqa: E731
            return [at for at in times if offset(at - 3601) == offset(at + 3600)]

        assert steady(found) == steady(expected[case]), case
        # Of a time that comes twice, Airflow takes the second.
        assert all(any(0 <= at - end <= 3600 for at in found) for end in expected[case]), case


def test_parsing_loads_no_engine_and_touches_no_database(airflow, duckdb_project):
    duckdb_project.configure(airflow={"connection": "absent", "draw_tasks": 4})
    script = (
        "import runpy, sys, airflow.sdk; before = set(sys.modules);"
        f"dags = runpy.run_path({str(PROJECT_DAGS / 'bandit_dags.py')!r});"
        "print(*dags['update'].task_ids, *dags['nightly'].task_ids, *set(sys.modules) - before)"
    )
    words = set(airflow.run("-c", script, ESTIMATOR_CONFIG=duckdb_project.config).stdout.split())

    assert words >= {"roll_up", "update", "draw", "publish", "reconcile", "prune_history"}
    assert not words & {"duckdb", "numpy", "pyarrow", "estimator.pipeline", "estimator.storage"}
    assert [file.name for file in duckdb_project.folder.iterdir()] == ["estimator.toml"]


def test_every_task_has_a_timeout(airflow, duckdb_project):
    duckdb_project.configure(airflow={"draw_tasks": 4})
    script = (
        "from estimator.airflow import build_dags;"
        "print(*{task.execution_timeout for dag in build_dags() for task in dag.tasks})"
    )
    for environment, expected in [
        ({}, "2:00:00"),
        ({"AIRFLOW__CORE__DEFAULT_TASK_EXECUTION_TIMEOUT": 60}, "0:01:00"),
    ]:
        result = airflow.run("-c", script, ESTIMATOR_CONFIG=duckdb_project.config, **environment)
        assert result.stdout.splitlines()[-1] == expected


def test_a_duckdb_connection_must_name_a_file(airflow):
    unusable = [{}, {"host": ":memory:"}, {"schema": "cloud", "password": "token"}]
    environment = {
        f"AIRFLOW_CONN_C{number}": json.dumps({"conn_type": "duckdb", **fields})
        for number, fields in enumerate(unusable)
    }
    script = (
        "from estimator.airflow import _url, SettingsError\n"
        "for name in ('c0', 'c1', 'c2'):\n"
        "    try: _url(name, 'airflow.connection')\n"
        "    except SettingsError as error: print(error)"
    )
    assert airflow.run("-c", script, **environment).stdout.count("names no DuckDB file") == 3
