import gc
import multiprocessing
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest
from sqlalchemy import make_url

from estimator.errors import EstimatorError
from estimator.serving import Allocations
from estimator.storage import connecting
from tests.project import Project, hour


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_threads_see_whole_runs_while_the_background_refreshes(project, publish):
    project.configure(allocation={"positions": 2})
    client = Allocations.load(publish(project).config, refresh_seconds=0.01)
    done = threading.Event()

    def serve():
        seen = set()
        while not done.wait(0.001):
            choice, slate = client.choose("home"), client.choose_slate("home")
            seen |= {(choice.run_id, choice.arm, choice.probability)}
            seen |= {(slate.run_id, slate.arms[0], slate.probabilities[0])}
        return seen

    with client, ThreadPoolExecutor(3) as pool:
        servers = [pool.submit(serve) for _ in range(3)]
        try:
            for number in 1, 2:
                publish(project, number, {"a": 10, "b": 50, "c": 60, "d": 60, "e": 90})
            eventually(lambda: client.run_id == 3)
        finally:
            done.set()
    history = "SELECT run_id, arm, share FROM bandit.allocation_history WHERE position = 1"
    published = {row[:2]: row[2] for row in project.sql(history + " AND slot = 'home'")}
    for run, arm, probability in set.union(*(server.result() for server in servers)):
        assert probability == pytest.approx(published[run, arm])


def test_refresh_says_whether_there_was_news(project, publish):
    client = Allocations.load(publish(project).config, refresh_seconds=None)
    assert not client.refresh()
    publish(project, 1)
    assert client.refresh()
    assert (client.run_id, client.last_error) == (2, None)


def test_serving_outlasts_the_database(postgres, postgres_url, tmp_path, publish, caplog):
    url = make_url(postgres_url).set(password="sesame")
    project = publish(Project(tmp_path, url.render_as_string(hide_password=False)))
    client = Allocations.load(project.config, refresh_seconds=None)
    (tmp_path / "admin").mkdir()
    admin = Project(tmp_path / "admin", postgres)
    admin.sql(f"ALTER DATABASE {url.database} ALLOW_CONNECTIONS false")
    assert not client.refresh()
    assert not client.refresh()
    assert client.choose("home").run_id == 1
    assert "not currently accepting connections" in client.last_error
    assert caplog.text.count("Still serving run 1") == 1
    assert "sesame" not in caplog.text
    admin.sql(f"ALTER DATABASE {url.database} ALLOW_CONNECTIONS true")
    publish(project, 1)
    assert client.refresh()
    assert client.last_error is None


def test_a_copy_in_progress_is_never_served(duckdb_project, publish, tmp_path):
    duckdb_project.configure(allocation={"positions": 2})
    source, copy = publish(duckdb_project).folder / "published/bandit", tmp_path / "copy"
    client = Allocations.from_parquet(shutil.copytree(source, copy), refresh_seconds=None)
    publish(duckdb_project, 1)
    for step in (
        lambda: (copy / "allocation.parquet").unlink(),
        lambda: (copy / "allocation.parquet").write_bytes(b"PAR1 and then nothing"),
        lambda: shutil.copy(source / "allocation.parquet", copy),
    ):
        step()
        assert not client.refresh()
        assert client.choose("home").run_id == client.choose_slate("home").run_id == 1
    assert "different runs" in client.last_error
    shutil.copy(source / "slates.parquet", copy)
    assert client.refresh()
    assert client.choose_slate("home").run_id == 2


def test_the_duckdb_file_is_never_opened(duckdb_project, publish):
    with duckdb.connect(publish(duckdb_project).folder / "estimator.duckdb"):
        assert Allocations.load(duckdb_project.config).choose("home").run_id == 1


def test_paused_arms_leave_even_when_none_remains(project):
    project.configure(arms={"path": "arms.csv"})
    project.write("events/0.csv", [(hour(0), "home", "a", 100, 5)])
    client = None
    for active, expected in ("true", "a"), ("false", None), ("true", "a"):
        project.write("arms.csv", [("home", "a", active)], ("slot", "arm", "active"))
        project.run(until=hour(1))
        client = client or Allocations.load(project.config, refresh_seconds=None)
        client.refresh()
        assert getattr(client.choose("home"), "arm", None) == expected


def test_loading_before_the_first_run_names_the_remedy(project, monkeypatch):
    monkeypatch.setattr(connecting, "RETRY_SECONDS", 0)
    with pytest.raises(EstimatorError, match="estimator run"):
        Allocations.load(project.config)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_worker_refreshes_by_itself(duckdb_project, publish):
    with Allocations.load(publish(duckdb_project).config, refresh_seconds=0.05) as client:
        wait = multiprocessing.get_context("fork").Process(
            target=eventually, args=[lambda: client.run_id == 2]
        )
        wait.start()
        publish(duckdb_project, 1)
        wait.join()
    assert wait.exitcode == 0


def test_a_dropped_client_ends_its_thread(duckdb_project, publish):
    Allocations.load(publish(duckdb_project).config)
    gc.collect()
    eventually(lambda: "estimator-refresh" not in {t.name for t in threading.enumerate()})
