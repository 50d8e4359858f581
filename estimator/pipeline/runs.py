"""The `runs` table. At most one run is open, and whichever task comes next carries it on."""

from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, DateTime, Integer, Row, Text, column, func, or_, select

from estimator.pipeline.job import Job, now
from estimator.storage import Database

Run = Row[Any]
ALLOCATIONS, SLATES = ("allocation_rows", "fallback_rows"), ("slate_rows", "fallback_slate_rows")
SLOT_TABLES = ("posterior_rows", *ALLOCATIONS, *SLATES)
HISTORY_TABLES: tuple[str, ...] = (*SLOT_TABLES, "factor_rows", "plans", "delivery_rows")
HISTORY_TABLES += ("idle_rows", "conflict_rows")
WITHDRAWAL = "withdrawal"  # the `arms_digest` of a publication that only took arms out
ROLLED_BACK = "Rolled back to run "  # starts the `message` of a rollback
_RUN_ID, _STATUS = column("run_id", Integer), column("status", Text)


def _runs(database: Database, *where: ColumnElement[bool], most: int = 1) -> list[Run]:
    """Newest first."""
    query = select("*").select_from(database.core("runs")).where(*where)
    return list(database.rows(query.order_by(_RUN_ID.desc()).limit(most)))


def _newest(database: Database, *where: ColumnElement[bool]) -> Run | None:
    return next(iter(_runs(database, *where)), None)


def last_runs(database: Database, most: int) -> list[Run]:
    return _runs(database, most=most)


def find_run(database: Database, run_id: int | None) -> Run | None:
    return None if run_id is None else _newest(database, column("run_id") == run_id)


def open_run(database: Database) -> Run | None:
    return _newest(database, _STATUS == "running")


def last_publications(database: Database, live_run: int, most: int) -> list[Run]:
    return _runs(database, _STATUS == "published", live_run >= _RUN_ID, most=most)


def previous_publication(database: Database, run_id: int) -> int | None:
    """The last before a run, of those whose history is kept."""
    return _last_kept(database, run_id > _RUN_ID)


def step_base(database: Database, as_of: datetime | None) -> int | None:
    """The publication from which `max_step` is measured: the last with an earlier as_of."""
    earlier = column("as_of", DateTime)
    return _last_kept(database, or_(earlier < as_of, earlier.is_(None))) if as_of else None


def _last_kept(database: Database, where: ColumnElement[bool]) -> int | None:
    run = _newest(database, _STATUS == "published", column("history_rows") > 0, where)
    return run.run_id if run else None


def idle_time(database: Database, since: datetime, until: datetime) -> timedelta:
    """For how long in between no arm was to be served, so that no event could be expected."""
    runs = database.core("runs", "published_at", "idle_from").c
    following = func.lead(runs.published_at).over(order_by=runs.published_at).label("following")
    spans = select(runs.idle_from, following).where(runs.published_at.is_not(None)).subquery()
    rows = database.rows(select(spans).where(spans.c.idle_from.is_not(None)))
    idle = (min(row.following or until, until) - max(row.idle_from, since) for row in rows)
    return sum((max(span, timedelta()) for span in idle), timedelta())


def ensure_run(job: Job) -> Run:
    database = job.database
    if not (run := open_run(database)):
        (last,) = database.row(select(func.max(_RUN_ID)).select_from(database.core("runs")))
        row = {"run_id": (last or 0) + 1, "status": "running", "started_at": job.started_at}
        row |= dict.fromkeys(["rows_read", "rows_rejected", "periods_applied", "history_rows"], 0)
        database.insert_rows(database.table("runs"), [row])
        run = open_run(database)
    assert run
    return run


def change_run(database: Database, run: Run, **changes: object) -> None:
    database.update("runs", changes, run_id=run.run_id)


def delete_history(database: Database, run_ids: list[int]) -> None:
    for table in (*HISTORY_TABLES, "drawn_shards"):
        database.delete(table, run_id=run_ids)


def end_unpublished(job: Job, status: str, message: str, **changes: object) -> Run:
    with job.database.transaction():
        run = ensure_run(job)
        delete_history(job.database, [run.run_id])
        change_run(job.database, run, status=status, message=message, finished_at=now(), **changes)
    return run
