import os
import subprocess
import sys

from tests.project import hour


def test_results_are_utf_8_whatever_the_locale(duckdb_project):
    duckdb_project.write("events/a.csv", [(hour(0), "s", "春", 100, 3)])
    duckdb_project.run()
    shown = subprocess.run(
        [sys.executable, "-m", "estimator", "show", "--format", "csv"],
        cwd=duckdb_project.folder,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
        check=True,
    )
    assert ",春,1," in shown.stdout.decode()
