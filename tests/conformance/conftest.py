import os

import pytest

from tests.conformance.places import Delta, Files, Folder, Iceberg, Table
from tests.conformance.warehouses import *  # noqa: F403
from tests.scale.conftest import trino  # noqa: F401
from tests.servers.s3 import Bucket, Relay, environment, s3_server

QUICK = ["files", "duckdb", "postgresql", "delta", "iceberg", "sqlite"]
SLOW = ["trino", "mariadb", "clickhouse", "s3", "delta_on_s3", "iceberg_on_s3"]
PLACES = [*QUICK, *(pytest.param(name, marks=pytest.mark.slow) for name in SLOW)]


@pytest.fixture(params=PLACES)
def place(request):
    return request.getfixturevalue(f"{request.param}_place")


@pytest.fixture(autouse=True)
def _no_cloud(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("AWS_", "PYICEBERG_"))]:
        monkeypatch.delenv(name)
    for name, value in environment(port=1).items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="session")
def s3():
    with s3_server() as port:
        yield port


@pytest.fixture
def relay(s3, monkeypatch):
    """What the product reaches as its endpoint."""
    with Relay(s3) as relay:
        monkeypatch.setenv("AWS_ENDPOINT_URL", environment(relay.port)["AWS_ENDPOINT_URL"])
        yield relay
        relay.shutdown()


@pytest.fixture
def bucket(s3, relay):
    return Bucket(s3)


@pytest.fixture
def files_place(tmp_path):
    return Files(Folder(tmp_path / "events"))


@pytest.fixture
def duckdb_place(tmp_path):
    return Table(f"duckdb:///{tmp_path}/events.duckdb")


@pytest.fixture
def postgresql_place(postgres_url):
    return Table(postgres_url)


@pytest.fixture
def trino_place(trino):  # noqa: F811
    return Table(trino.url)


@pytest.fixture
def s3_place(bucket):
    return Files(bucket)


@pytest.fixture
def delta_place(tmp_path):
    return Delta(tmp_path / "events", partition_by=["page"])


@pytest.fixture
def delta_on_s3_place(bucket):
    return Delta(f"{bucket.url}/events")


@pytest.fixture
def iceberg_place(tmp_path):
    return Iceberg(tmp_path / "events", tmp_path, partition_by=["page"])


@pytest.fixture
def iceberg_on_s3_place(bucket, tmp_path):
    return Iceberg(f"{bucket.url}/events", tmp_path)
