import shutil

import pytest

from scripts.trino_cluster import trino_cluster
from tests.servers.postgres import missing


@pytest.fixture(scope="module")
def trino():
    if not shutil.which("trino-server"):
        missing("Trino")
    # The optimising compiler would cost these short queries more than it saves.
    with trino_cluster("-XX:TieredStopAtLevel=1") as cluster:
        yield cluster
