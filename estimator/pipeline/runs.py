"""The `runs` table. At most one run is open, and whichever task comes next carries it on."""

from typing import Any

from sqlalchemy import Row

from estimator.pipeline.job import Job, now
from estimator.storage import Database

Run = Row[Any]
HISTORY_TABLES = ("posterior_rows", "allocation_rows", "slate_rows")


def find_run(database: Database, run_id: int | None) -> Run | None:
    if run_id is None:
        return None
    return next(iter(database.rows("ledger/run", run_id=run_id)), None)


def open_run(database: Database) -> Run | None:
    return next(iter(database.rows("ledger/run")), None)


def ensure_run(job: Job) -> Run:
    if run := open_run(job.database):
        return run
    job.database.execute("ledger/open_run", started_at=job.started_at)
    return job.database.row("ledger/run")


def change_run(database: Database, run: Run, **changes: object) -> None:
    table, where = database.table("runs"), {"run_id": run.run_id}
    database.execute("storage/set_columns", table=table, changes=changes, where=where)


def delete_history(database: Database, run_ids: list[int]) -> None:
    for table in (*HISTORY_TABLES, "drawn_shards"):
        database.execute("ledger/delete_runs_rows", table=database.table(table), runs=run_ids)


def end_unpublished(job: Job, status: str, message: str, **changes: object) -> Run:
    with job.database.transaction():
        run = ensure_run(job)
        delete_history(job.database, [run.run_id])
        change_run(job.database, run, status=status, message=message, finished_at=now(), **changes)
    return run
