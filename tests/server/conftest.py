from types import SimpleNamespace

import httpx
import pytest

from estimator.serving import Allocations
from tests.project import Project, hour
from tests.servers.estimator import serving
from tests.serving.published import segments

SLOTS = [
    "home",
    "a|b",
    "news/top",
    "/",
    "/shop/",
    "https://shop.example/a",
    "top banner",
    "トップ/記事 1",
    "50% off?#\\",
]


def started(project, *options, **environment):
    client = Allocations.load(project.config, refresh_seconds=None)
    with (
        serving(project, *options, **environment) as url,
        httpx.Client(base_url=url, trust_env=False) as http,
    ):
        yield SimpleNamespace(project=project, url=url, http=http, client=client)


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """Slots of one part, with awkward names."""
    project = Project(tmp_path_factory.mktemp("site"))
    project.configure(allocation={"positions": 2})
    clicks = {"a": 52, "b": 50, "c": 48, "広告": 47}
    rows = [(hour(0), slot, arm, 1000, n) for slot in SLOTS for arm, n in clicks.items()]
    project.write("events/0.csv", rows)
    project.run(until=hour(1))
    yield from started(project)


@pytest.fixture(scope="session")
def guarded(tmp_path_factory):
    """Composite slots, behind a token."""
    project = segments(Project(tmp_path_factory.mktemp("guarded")))
    options = "--allow-origin", "https://shop.example"
    for server in started(project, *options, ESTIMATOR_TOKEN="sesame"):
        server.http.headers["Authorization"] = "Bearer sesame"
        yield server
