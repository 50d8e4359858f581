import gc
import os
import uuid
from pathlib import Path
from types import SimpleNamespace

import pytest
from sqlalchemy import NullPool, create_engine, make_url

from tests.migrated import copy_new_files_from
from tests.project import Project
from tests.servers.postgres import postgres_server

pytest_plugins = ["tests.slow"]
pytest.register_assert_rewrite("tests.pipeline.reference", "tests.pipeline.machine")
gc.set_threshold(50_000)  # as the command does


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch):
    monkeypatch.delenv("ESTIMATOR_CONFIG", raising=False)
    monkeypatch.delenv("ESTIMATOR_DATABASE_URL", raising=False)


@pytest.fixture(scope="session", autouse=True)
def _head_start(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        copy_new_files_from(tmp_path_factory.mktemp("migrated"), patch)
        yield


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as url:
        yield url


@pytest.fixture
def postgres_url(postgres):
    """A new, empty database."""
    name = f"test_{uuid.uuid4().hex}"
    engine = create_engine(postgres, poolclass=NullPool, isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
        yield make_url(postgres).set(database=name).render_as_string()
        connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=["duckdb", "postgresql"])
def project(request, tmp_path):
    """An empty bandit, once on each engine."""
    if request.param == "duckdb":
        return Project(tmp_path)
    return Project(tmp_path, request.getfixturevalue("postgres_url"))


@pytest.fixture
def duckdb_project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def real_data():
    if not (folder := os.environ.get("ESTIMATOR_TEST_DATA")):
        pytest.skip("ESTIMATOR_TEST_DATA does not name the folder of public click data")
    return Path(folder).resolve()


@pytest.fixture
def set_clock(monkeypatch):
    """Gives a function that stops the pipeline's wall clock at a moment."""

    def stop_at(moment):
        monkeypatch.setattr(
            "estimator.pipeline.job.datetime", SimpleNamespace(now=lambda _: moment)
        )

    return stop_at
