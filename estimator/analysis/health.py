"""How a bandit is doing now, whether or not anything has run lately."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import func, select

from estimator.analysis.serving import serving_check
from estimator.pipeline.checks import Check, check_feed
from estimator.pipeline.commit import delivery_checks
from estimator.pipeline.job import Job, Summary
from estimator.pipeline.runs import WITHDRAWAL, Run, find_run, last_runs
from estimator.settings import Settings
from estimator.storage import Database, reading
from estimator.storage.state import read_state

_RUNS_SHOWN = 5
_RUN_COLUMNS = (
    *("run_id", "status", "as_of", "started_at", "finished_at"),
    *("rows_read", "rows_rejected", "message"),
)
_JUDGED_NOW = ("fresh_source", "kept_counts")
_STUCK_AFTER = timedelta(hours=1)


@dataclass(frozen=True)
class Health:
    live_run: int | None
    as_of: datetime | None
    checks: list[Check]
    runs: list[dict[str, object]]

    @property
    def healthy(self) -> bool:
        return all(check.passed for check in self.checks)


def read_health(settings: Settings) -> Health:
    with reading(settings) as database:
        return health_of(database, settings)


def health_of(database: Database, settings: Settings) -> Health:
    job = Job(database, settings, None, lambda step: None, Summary())
    state = read_state(database)
    live = find_run(database, state.live_run)
    runs, checks = last_runs(database, _RUNS_SHOWN), _last_checks(database)
    # Time passes between runs, so a scheduler that has stopped shows here as a stale source.
    feed = check_feed(job, state)
    checks |= {check.name: check for check in feed.checks if check.name in _JUDGED_NOW}
    tried = [run for run in runs if run.arms_digest != WITHDRAWAL]
    first = [_publication(live, state.pinned_run), *(_last_run(job, run) for run in tried[:1])]
    followed, detail = serving_check(database, settings)
    # Replayed history was never served from these shares.
    checks["serving"] = Check("serving", followed or not feed.fresh, detail)
    checks |= {check.name: check for check in delivery_checks(job, state.live_run or 0)}
    return Health(
        state.live_run,
        live.as_of if live else None,
        [*first, *checks.values()],
        [{name: getattr(run, name) for name in _RUN_COLUMNS} for run in runs],
    )


def _last_checks(database: Database) -> dict[str, Check]:
    checks = database.core("checks", "run_id", "name", "passed", "detail")
    (last,) = database.row(select(func.max(checks.c.run_id)))
    rows = database.rows(checks.select().where(checks.c.run_id == last).order_by(checks.c.name))
    return {row.name: Check(row.name, row.passed, row.detail) for row in rows}


def _publication(live: Run | None, pinned_run: int | None) -> Check:
    if live is None:
        return Check("publication", False, "Nothing has been published yet.")
    detail = f"Run {live.run_id} is live"
    if live.as_of:
        detail += f", as of {live.as_of:%Y-%m-%d %H:%M} UTC"
    if pinned_run:
        return Check("publication", False, f"{detail}: a rollback holds run {pinned_run}.")
    return Check("publication", True, f"{detail}.")


def _last_run(job: Job, run: Run) -> Check:
    if run.status == "running":
        detail = f"Run {run.run_id} has been open since {run.started_at:%Y-%m-%d %H:%M} UTC."
        return Check("last_run", job.started_at - run.started_at < _STUCK_AFTER, detail)
    detail = f"Run {run.run_id}: {run.status}. {run.message or ''}".strip()
    return Check("last_run", run.status == "published", detail)
