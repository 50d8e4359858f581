"""How a bandit is doing now, whether or not anything has run lately."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo

from sqlalchemy import func, select

from estimator.analysis.serving import serving_check
from estimator.pipeline.check import Check, not_made
from estimator.pipeline.checks import check_feed
from estimator.pipeline.commit import SHARES_ADD_UP, delivery_checks
from estimator.pipeline.job import Job, Summary
from estimator.pipeline.runs import WITHDRAWAL, Run, find_run, last_runs
from estimator.settings import Settings
from estimator.storage import Database, reading
from estimator.storage.state import read_state
from estimator.wording import duration, moment

_RUNS_SHOWN = 5
_RUN_COLUMNS = (
    *("run_id", "status", "as_of", "started_at", "finished_at"),
    *("rows_read", "rows_rejected", "message"),
)
_JUDGED_NOW = ("fresh_source", "kept_counts")
_JUDGED_ON_PUBLISHING = ("shares_tile", "share_limits", "tracking")
_STUCK_AFTER = timedelta(hours=1)


@dataclass(frozen=True)
class Health:
    live_run: int | None
    as_of: datetime | None
    checks: list[Check]
    runs: list[dict[str, object]]
    slots: dict[str, list[str]]  # those in which a check failed, and what is wrong in each

    @property
    def healthy(self) -> bool:
        return all(check.passed for check in self.checks)


def read_health(settings: Settings) -> Health:
    with reading(settings) as database:
        return health_of(database, settings)


def health_of(database: Database, settings: Settings) -> Health:
    job = Job(database, settings, None, lambda step: None, Summary())
    state = read_state(database)
    live, runs = find_run(database, state.live_run), last_runs(database, _RUNS_SHOWN)
    checked_run, checks = _last_checks(database)
    # Time passes between runs, so a scheduler that has stopped shows here as a stale source.
    feed = check_feed(job, state)
    checks |= {check.name: check for check in feed.checks if check.name in _JUDGED_NOW}
    if "shares_tile" in checks:  # it is stored only when it passes, in its release's words
        checks["shares_tile"] = SHARES_ADD_UP
    by_runs = [check.name for check in feed.checks] + list(_JUDGED_ON_PUBLISHING)
    for name in by_runs + ["listed_arms"] * bool(settings.arms):
        checks.setdefault(name, not_made(name, "the last run did not get this far"))
    checks["serving"], strayed = serving_check(database, settings, live=feed.fresh)
    checks |= {check.name: check for check in delivery_checks(job, state.live_run or 0)}
    tried = [run for run in runs if run.arms_digest != WITHDRAWAL]
    first = [_publication(live, state.pinned_run, settings.calendar.zone)]
    first += [_last_run(job, run) for run in tried[:1]]
    return Health(
        state.live_run,
        live.as_of if live else None,
        [*first, *checks.values()],
        [{name: getattr(run, name) for name in _RUN_COLUMNS} for run in runs],
        _flagged_slots(database, checked_run, checks, strayed),
    )


def _last_checks(database: Database) -> tuple[int | None, dict[str, Check]]:
    checks = database.core("checks", "run_id", "name", "passed", "detail", "made")
    (last,) = database.row(select(func.max(checks.c.run_id)))
    rows = database.rows(checks.select().where(checks.c.run_id == last).order_by(checks.c.name))
    return last, {row.name: Check(row.name, row.passed, row.detail, row.made) for row in rows}


def _flagged_slots(
    database: Database, run_id: int | None, checks: dict[str, Check], strayed: list[str]
) -> dict[str, list[str]]:
    slots: dict[str, list[str]] = defaultdict(list)
    if not checks["tracking"].passed:
        for row in database.rows("publish/untracked", run_id=run_id, most=None):
            slots[row.slot].append("Clicks have stopped")
    if not checks["share_limits"].passed:
        rows = database.core("conflict_rows", "run_id", "slot", "conflict")
        for row in database.rows(rows.select().filter_by(run_id=run_id).order_by(*rows.c)):
            slots[row.slot].append(f"Its limits conflict: {row.conflict}")
    for slot in strayed:
        slots[slot].append("Views do not follow the allocation")
    return dict(slots)


def _publication(live: Run | None, pinned_run: int | None, zone: tzinfo) -> Check:
    if live is None:
        return Check("publication", False, "Nothing has been published yet.")
    detail = f"Run {live.run_id} is live"
    if live.as_of:
        detail += f", as of {moment(live.as_of, zone)}"
    if pinned_run:
        return Check("publication", False, f"{detail}: a rollback holds run {pinned_run}.")
    return Check("publication", True, f"{detail}.")


def _last_run(job: Job, run: Run) -> Check:
    if run.status == "running":
        age = job.started_at - run.started_at
        detail = f"Run {run.run_id} began {duration(age)} ago, and has not finished."
        return Check("last_run", age < _STUCK_AFTER, detail)
    detail = f"Run {run.run_id}, {duration(job.started_at - run.finished_at)} ago: {run.status}."
    return Check("last_run", run.status == "published", f"{detail} {run.message or ''}".strip())
