import pytest

from tests.project import Project
from tests.servers.airflow import Airflow


@pytest.fixture(scope="session")
def airflow(tmp_path_factory):
    """Without servers, for `airflow dags test`. Tests keep apart by their bandits' schemas."""
    airflow = Airflow(tmp_path_factory.mktemp("airflow"))
    airflow.cli("db", "migrate")
    return airflow


@pytest.fixture
def twin(tmp_path_factory):
    """A second bandit, for the command to run."""
    return Project(tmp_path_factory.mktemp("twin"))
