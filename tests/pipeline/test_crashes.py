"""Kills, runs at once, locks, lost connections and full disks."""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pyarrow.parquet as pq
import pytest

from estimator import EstimatorError
from estimator.errors import UnavailableError
from estimator.pipeline import RUN, perform
from tests.doc_examples import ROOT
from tests.pipeline.crashing import batch
from tests.pipeline.reference import assert_sums, assert_tiled, count
from tests.project import hour

ESTIMATOR = [sys.executable, "-m", "estimator"]
COLUMNS = ["run_id", "slot", "position", "share_from", "share_to"]


def watch(project, process):
    """Read the allocation as a server would, until the process ends. Returns the runs seen."""
    seen = []

    def read_until_the_end(read):
        while process.poll() is None:
            time.sleep(0.01)
            if (rows := read()) or seen:
                assert len(rows) == 6
                assert_tiled([row[1:] for row in rows])
                ((run_id),) = {row[0] for row in rows}
                assert run_id >= max(seen, default=0)
                seen.append(run_id)

    def from_parquet():
        if not (path := project.folder / "published/bandit/allocation.parquet").exists():
            return []
        with path.open("rb") as file:
            return [tuple(row.values()) for row in pq.read_table(file, columns=COLUMNS).to_pylist()]

    def from_postgres():
        query = database.connection.exec_driver_sql
        if not query("SELECT to_regclass('bandit.allocation')").scalar():
            return []
        return query(f"SELECT {', '.join(COLUMNS)} FROM bandit.allocation").all()

    if project.database.startswith("duckdb"):
        read_until_the_end(from_parquet)
    else:
        with project.connect() as database:
            read_until_the_end(from_postgres)
    return set(seen)


def test_100_kills_lose_nothing_and_readers_see_only_whole_allocations(project):
    command = [sys.executable, "-m", "tests.pipeline.crashing", project.folder, project.database]
    with subprocess.Popen([*command, "100"], cwd=ROOT, stdout=subprocess.PIPE) as killer:
        seen = watch(project, killer)
        assert killer.returncode == 0
        report = json.load(killer.stdout)
    assert report["kills"] >= 100
    assert len(seen) >= 5
    project.run()
    assert_sums(project, count(row for number in range(report["batches"]) for row in batch(number)))
    assert set(project.rows("runs", "status")) == {("published",)}
    assert sum(rows for (rows,) in project.rows("runs", "rows_read")) == 12 * report["batches"]


def test_processes_at_once_converge_even_on_a_new_database(project):
    project.write("events/1.csv", rows := [row for number in range(5) for row in batch(number)])
    untils = [[], ["--until", hour(2).isoformat()], []]
    runs = [subprocess.Popen([*ESTIMATOR, "run", *until], cwd=project.folder) for until in untils]
    assert [run.wait() for run in runs] == [0, 0, 0]
    assert_sums(project, count(rows))


def test_threads_that_interleave_their_steps_converge(project):
    project.write("events/1.csv", rows := [row for number in range(5) for row in batch(number)])

    def backfill(at):
        for step in RUN:
            perform(project.settings, [step], until=hour(at))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(backfill, [3, 1, 4, 2, 6, 5]))
    assert_sums(project, count(rows))
    published = [row[1] for row in project.rows("allocation_history", "run_id", "as_of")]
    assert published == sorted(published)


def test_a_locked_file_is_retried_for_a_bounded_time(duckdb_project, monkeypatch):
    project = duckdb_project
    project.write("events/1.csv", batch(0))
    script = "import duckdb; held = duckdb.connect('estimator.duckdb'); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": project.folder}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as holder:
        holder.stdout.readline()
        with monkeypatch.context() as patch:
            patch.setattr("estimator.storage.connecting.RETRY_SECONDS", 0)
            for command in ("run", "show"):
                result = project.cli(command)
                assert (result.exit_code, "locked by another" in result.stderr) == (1, True)
        with ThreadPoolExecutor(1) as pool:
            waiting = pool.submit(project.run)
            time.sleep(0.3)
            holder.communicate(b"\n")
            assert waiting.result().status == "published"


def test_waiting_for_another_run_is_bounded(project, monkeypatch):
    project.write("events/1.csv", batch(0))
    monkeypatch.setattr("estimator.storage.sessions.LOCK_WAIT_SECONDS", 1)

    def run_meanwhile(job):
        with ThreadPoolExecutor(1) as pool, pytest.raises(EstimatorError, match="Another run"):
            pool.submit(project.run).result()

    perform(project.settings, [run_meanwhile])


@pytest.mark.parametrize("project", ["postgresql"], indirect=True)
def test_a_dropped_connection_is_retried_at_each_step(project):
    project.write("events/1.csv", batch(0))
    dropped_at = set()

    def drop_once(step):
        if step not in dropped_at:
            dropped_at.add(step)
            project.sql(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
                "WHERE datname = current_database() AND pid <> pg_backend_pid()"
            )

    assert perform(project.settings, RUN, progress=drop_once).status == "published"
    assert len(dropped_at) >= 3
    assert_sums(project, count(batch(0)))


def test_a_server_that_is_down_is_a_clear_error(duckdb_project, monkeypatch):
    monkeypatch.setattr("estimator.storage.connecting.RETRY_SECONDS", 0)
    duckdb_project.configure(database=f"postgresql://me@/shop?host={duckdb_project.folder}")
    with pytest.raises(UnavailableError, match="Cannot reach postgresql"):
        duckdb_project.run()


@pytest.mark.parametrize("room", [100, 20_000])
def test_a_full_disk_is_a_clear_error_and_loses_nothing(duckdb_project, room):
    """A limit on the size of a file fails writes as a full disk does."""
    project = duckdb_project
    project.write("events/1.csv", batch(0))
    project.run()
    more = [(hour(2), f"slot {number}", "a", 9, 1) for number in range(3000)]
    project.write("events/2.csv", more)
    script = (
        f"import resource, runpy; resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}));"
        "runpy.run_module('estimator', run_name='__main__')"
    )
    command = [sys.executable, "-B", "-c", script, "run"]
    result = subprocess.run(command, cwd=project.folder, capture_output=True, text=True)
    assert result.returncode == 1
    assert "is full" in result.stderr
    assert "Traceback" not in result.stderr
    assert pq.read_table(project.folder / "published/bandit/allocation.parquet").num_rows == 6
    project.run()
    assert_sums(project, count(batch(0) + more))


@pytest.mark.parametrize("project", ["postgresql"], indirect=True)
def test_a_server_that_reports_a_full_disk_in_mid_publication_loses_nothing(project):
    project.write("events/1.csv", batch(0))
    project.run()
    project.sql(
        "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS "
        "$$ BEGIN RAISE disk_full; END $$;"
        "CREATE TRIGGER no_room BEFORE INSERT ON bandit.posterior_rows EXECUTE FUNCTION no_room()"
    )
    project.write("events/2.csv", batch(1))
    with pytest.raises(EstimatorError, match="is full"):
        project.run()
    assert set(project.rows("allocation_rows", "run_id")) == {(1,)}
    project.sql("DROP FUNCTION no_room CASCADE")
    project.run()
    assert_sums(project, count(batch(0) + batch(1)))


def test_parquet_copies_that_are_lost_or_damaged_are_written_again(duckdb_project):
    duckdb_project.write("events/1.csv", batch(0))
    duckdb_project.run()
    folder = duckdb_project.folder / "published/bandit"
    whole = pq.read_table(folder / "allocation.parquet")
    for damage in (lambda path: path.unlink(), lambda path: path.write_bytes(b"PAR1")):
        damage(folder / "allocation.parquet")
        assert duckdb_project.run().status == "unchanged"
        assert pq.read_table(folder / "allocation.parquet") == whole
    assert {path.name for path in folder.iterdir()} == {"allocation.parquet", "posterior.parquet"}


def test_a_folder_that_cannot_take_the_copies_is_a_clear_error(duckdb_project):
    duckdb_project.write("events/1.csv", batch(0))
    (duckdb_project.folder / "published").write_text("in the way")
    with pytest.raises(EstimatorError, match="Cannot write the Parquet copies"):
        duckdb_project.run()


@pytest.mark.parametrize("written", [0, 4096, 8192])
def test_a_kill_while_the_file_is_created_does_not_block_the_next_run(duckdb_project, written):
    duckdb_project.write("events/1.csv", batch(0))
    duckdb_project.sql("SELECT 1")
    os.truncate(duckdb_project.folder / "estimator.duckdb", written)
    assert duckdb_project.run().status == "published"
