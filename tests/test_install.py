"""The package as users get it: built, and installed away from the checkout."""

import ast
import re
import shutil
import socket
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import httpx
import openpyxl
import pyarrow as pa
import pytest
from deltalake import write_deltalake
from sqlalchemy import NullPool, create_engine

from tests.installing import Environment, call
from tests.project import COLUMNS, TABLE, Project
from tests.servers.airflow import Airflow
from tests.servers.estimator import listening
from tests.servers.mariadb import mariadb_server
from tests.servers.twins import assert_same_tables, hourly_counts

ROOT = Path(__file__).parent.parent
FOLDERS = {"estimator": "estimator", "sql": "estimator/sql", "dags": "estimator/dags"}
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = {
    name: group
    for name, group in PROJECT["optional-dependencies"].items()
    if name not in ("dev", "benchmarks")
}
EVENTS = hourly_counts(range(4))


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


@pytest.mark.slow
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
    declared = {
        re.match(r"[\w-]+", requirement)[0]
        for group in (PROJECT["dependencies"], *EXTRAS.values())
        for requirement in group
    }
    modules = {name for file in (ROOT / "estimator").rglob("*.py") for name in imports(file)}
    modules -= {"estimator", "airflow", *sys.stdlib_module_names}
    distributions = packages_distributions()
    imported = {distributions[module][0].lower().replace("_", "-") for module in modules}
    # SQLAlchemy loads the drivers, uvicorn its parser and its loop, and zoneinfo the zones.
    drivers = {"duckdb", "duckdb-sqlalchemy", "httptools", "psycopg", "trino", "uvloop"}
    drivers |= {"clickhouse-connect", "pymysql"}
    assert declared == imported | drivers | {"tzdata", "apache-airflow"}


def test_only_the_dag_factory_imports_airflow():
    files = [file for file in (ROOT / "estimator").rglob("*.py") if "airflow" in imports(file)]
    assert files == [ROOT / "estimator/airflow.py"]


@pytest.fixture(autouse=True)
def _away_from_the_checkout(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def twin(tmp_path_factory):
    """The checkout's result."""
    twin = Project(tmp_path_factory.mktemp("twin"))
    twin.write("events/all.csv", EVENTS)
    twin.run()
    return twin


@pytest.mark.slow
def test_a_copy_from_git_is_the_wheel_and_runs_the_demo(repository, wheel, tmp_path):
    """The only one whose dependencies are downloaded."""
    identity = "-c", "user.name=test", "-c", "user.email=test@example.com"
    for words in (["init"], ["add", "."], [*identity, "commit", "--message", "Test"]):
        call("git", *words, cwd=repository)
    copy = Environment(tmp_path / "venv")
    copy.install(f"git+file://localhost{repository.as_posix()}")  # older pips need the host

    with zipfile.ZipFile(wheel) as archive:  # its metadata too, so the extras are the same
        for name in archive.namelist():
            if not name.endswith(("RECORD", "WHEEL")):
                assert (copy.packages / name).read_bytes() == archive.read(name), name
    call(copy.estimator, "demo")
    assert (tmp_path / "estimator-demo/report.html").stat().st_size


def installed(folder, wheel, *extras):
    copy = Environment(folder / "venv")
    copy.link([*PROJECT["dependencies"], *(each for name in extras for each in EXTRAS[name])])
    copy.install("--no-index", f"{wheel}[{','.join(extras)}]" if extras else wheel)
    return copy


@pytest.fixture(scope="module")
def plain(wheel, tmp_path_factory):
    return installed(tmp_path_factory.mktemp("plain"), wheel)


@pytest.fixture
def each_way(plain, wheel, tmp_path):
    """Gives a function that sees a command ask for an extra, and gives a copy that has it."""

    def check(extra, *words):
        result = subprocess.run([plain.estimator, *words], capture_output=True, text=True)
        assert (result.returncode, f"[{extra}]" in result.stderr) == (2, True), result.stderr
        return installed(tmp_path, wheel, extra)

    return check


@pytest.mark.slow
def test_no_extra_is_needed_for_files(plain, duckdb_project, twin):
    duckdb_project.write("events/all.csv", EVENTS)
    duckdb_project.config.unlink()
    call(plain.estimator, "init", "events/*.csv")
    call(plain.estimator, "run")
    assert_same_tables(duckdb_project, twin)


@pytest.mark.slow
def test_the_airflow_extra(wheel, duckdb_project, twin, tmp_path):
    duckdb_project.write("events/all.csv", EVENTS)
    copy = installed(tmp_path, wheel, "airflow")
    airflow = Airflow(tmp_path / "airflow", python=copy.python)
    airflow.environment["AIRFLOW__CORE__DAGS_FOLDER"] = str(copy.packages / "estimator/dags")
    airflow.cli("db", "migrate")
    airflow.cli("dags", "test", "bandit_update", ESTIMATOR_CONFIG=duckdb_project.config)
    assert_same_tables(duckdb_project, twin)


@pytest.mark.slow
def test_the_excel_extra(each_way, duckdb_project, twin):
    book = openpyxl.Workbook()
    for row in [COLUMNS, *((time.isoformat(), *rest) for time, *rest in EVENTS)]:
        book.active.append(row)
    book.save("all.xlsx")
    duckdb_project.configure({"path": "all.xlsx"})
    call(each_way("excel", "run").estimator, "run")
    assert_same_tables(duckdb_project, twin)


@pytest.mark.slow
def test_the_lake_extra(each_way, duckdb_project, twin):
    for _ in range(2):
        rows = pa.table(list(zip(*EVENTS, strict=True)), names=COLUMNS)
        write_deltalake("events", rows, mode="overwrite")
    duckdb_project.configure({"path": "events"})
    call(each_way("lake", "run").estimator, "run")
    assert_same_tables(duckdb_project, twin)


@pytest.mark.slow
def test_the_mysql_extra(each_way, duckdb_project, twin):
    with mariadb_server() as url:
        engine = create_engine(url.replace("mysql:", "mysql+pymysql:"), poolclass=NullPool)
        with engine.begin() as shop:
            shop.exec_driver_sql(
                "CREATE TABLE events (ts DATETIME, slot TEXT, arm TEXT, views INT, clicks INT)"
            )
            shop.exec_driver_sql("INSERT INTO events VALUES (%s, %s, %s, %s, %s)", EVENTS)
        duckdb_project.configure(TABLE | {"database": url})
        call(each_way("mysql", "run").estimator, "run")
    assert_same_tables(duckdb_project, twin)


def test_the_postgres_extra(each_way, postgres_url, twin, tmp_path):
    project = Project(tmp_path, postgres_url)
    project.write("events/all.csv", EVENTS)
    call(each_way("postgres", "run").estimator, "run")
    assert_same_tables(project, twin)


@pytest.mark.slow
def test_the_serve_extra(each_way, twin):
    words = "serve", "--port", "0", "--config", twin.config
    with listening(*words, program=each_way("serve", *words).estimator) as url:
        request = {"context": {"targetingKey": "someone"}}
        answer = httpx.post(f"{url}/ofrep/v1/evaluate/flags/slot 0", json=request, trust_env=False)
    assert ("slot 0", answer.json()["value"]) in twin.shares()


@pytest.mark.slow
@pytest.mark.parametrize("extra", ["clickhouse", "trino"])
def test_a_warehouses_extra_brings_its_driver(each_way, duckdb_project, extra):
    """Other tests run on the servers. Here the port is ours, and refuses."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"{extra}://me@127.0.0.1:{closed.getsockname()[1]}/shop"
        duckdb_project.configure(TABLE | {"table": "shop.events", "database": url})
        script = (
            "import estimator, estimator.storage.connecting as c; c.RETRY_SECONDS = 0\n"
            "try: estimator.run()\n"
            "except estimator.EstimatorError as error: print(error)"
        )
        assert "Cannot reach" in call(each_way(extra, "run").python, "-c", script)
