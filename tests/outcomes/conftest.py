import pytest

from tests.outcomes.shop import Shop


@pytest.fixture(params=["files", "table"])
def shop(request, project):
    """From files and from tables, on each engine."""
    return Shop(project, request.param)


@pytest.fixture
def file_shop(duckdb_project):
    return Shop(duckdb_project, "files")


@pytest.fixture(params=["files", "table"])
def duckdb_shop(request, duckdb_project):
    return Shop(duckdb_project, request.param)
