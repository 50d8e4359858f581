"""The package as users get it: built, and installed away from the checkout."""

import ast
import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

from tests.project import Project
from tests.servers.airflow import Airflow
from tests.servers.twins import assert_same_tables, hourly_counts

ROOT = Path(__file__).parent.parent
FOLDERS = {"estimator": "estimator", "sql": "estimator/sql", "dags": "estimator/dags"}


def call(*command, cwd=None):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    copy = tmp_path_factory.mktemp("repository")
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / file, copy)
    return copy


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    call(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, repository)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_module_and_data_file(repository, wheel):
    expected = {
        f"{packaged}/{file.relative_to(repository / folder).as_posix()}"
        for folder, packaged in FOLDERS.items()
        for file in (repository / folder).rglob("*")
        if file.is_file()
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


def imports(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_the_dependencies_are_what_the_code_imports():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    names = ("airflow", "excel", "postgres", "serve", "trino")
    extras = [project["optional-dependencies"][name] for name in names]
    declared = {
        re.match(r"[\w-]+", requirement)[0]
        for group in (project["dependencies"], *extras)
        for requirement in group
    }
    modules = {name for file in (ROOT / "estimator").rglob("*.py") for name in imports(file)}
    modules -= {"estimator", "airflow", *sys.stdlib_module_names}
    distributions = packages_distributions()
    imported = {distributions[module][0].lower().replace("_", "-") for module in modules}
    # SQLAlchemy loads the drivers, uvicorn its parser and its loop, and zoneinfo the zones.
    drivers = {"duckdb", "duckdb-sqlalchemy", "httptools", "psycopg", "trino", "uvloop"}
    assert declared == imported | drivers | {"tzdata", "apache-airflow"}


def test_only_the_dag_factory_imports_airflow():
    files = [file for file in (ROOT / "estimator").rglob("*.py") if "airflow" in imports(file)]
    assert files == [ROOT / "estimator/airflow.py"]


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    call(sys.executable, "-m", "venv", folder)
    return folder / "bin"


@pytest.mark.skipif(not os.environ.get("CI"), reason="installs everything again; set CI=true")
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_runs_the_demo_and_the_dag(programs, repository, wheel, tmp_path, origin):
    url = wheel.as_uri()
    if origin == "git":
        identity = "-c", "user.name=test", "-c", "user.email=test@example.com"
        for words in (["init"], ["add", "."], [*identity, "commit", "--message", "Test"]):
            call("git", *words, cwd=repository)
        url = f"git+file://localhost{repository.as_posix()}"  # older pips need the host
    pip = programs / "pip", "--quiet"
    call(*pip, "uninstall", "--yes", "ctr-estimator")

    call(*pip, "install", f"ctr-estimator @ {url}")  # the first time, this is all there is
    call(programs / "estimator", "demo", cwd=tmp_path)
    assert (tmp_path / "estimator-demo/report.html").stat().st_size

    call(*pip, "install", f"ctr-estimator[airflow] @ {url}")
    (tmp_path / "twin").mkdir()
    project, twin = Project(tmp_path), Project(tmp_path / "twin")
    for each in (project, twin):
        each.write("events/all.csv", hourly_counts(range(4)))
    airflow = Airflow(tmp_path / "airflow", python=programs / "python")
    (dags,) = programs.parent.glob("lib/*/site-packages/estimator/dags")
    airflow.environment["AIRFLOW__CORE__DAGS_FOLDER"] = str(dags)
    airflow.cli("db", "migrate")
    airflow.cli("dags", "test", "bandit_update", ESTIMATOR_CONFIG=project.config)
    twin.run()
    assert_same_tables(project, twin)
