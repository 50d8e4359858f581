"""Deleting what is past its retention."""

from datetime import datetime

from estimator.errors import SettingsError
from estimator.pipeline.daily_sums import keep_daily_sums
from estimator.pipeline.job import Job
from estimator.pipeline.runs import HISTORY_TABLES, delete_history, find_run, step_base
from estimator.rollup import COUNT_TABLES
from estimator.rollup.counted import newest_period
from estimator.settings.durations import parse_duration
from estimator.storage.state import change_state, read_state
from estimator.wording import moment


def prune_history(job: Job) -> None:
    """Never the live run, the run that a rollback holds, or the one that `max_step` needs."""
    database, history = job.database, job.settings.history
    with database.transaction():
        state = read_state(database)
        live = find_run(database, state.live_run)
        if live is None:
            return
        protected = [live.run_id, state.pinned_run]
        if job.settings.allocation.max_step:
            protected.append(step_base(database, live.as_of))
        expired = [
            row.run_id
            for row in database.rows(
                "publish/expired_runs",
                cutoff=job.started_at - parse_duration(history.keep, "history.keep"),
                max_rows=history.max_rows,
                protected=[run_id for run_id in protected if run_id],
            )
        ]
        if not expired:
            return
        keep_daily_sums(database, job.settings, expired)
        delete_history(database, expired)
        runs = database.core("runs", "run_id", "history_rows", "parameters")
        pruned = runs.update().where(runs.c.run_id.in_(expired))
        database.execute(pruned.values(history_rows=0, parameters=None))
    database.reclaim_space([*HISTORY_TABLES, "evidence", "checkpoints", "sightings"])
    job.summary.notes.append(f"Pruned the history of {len(expired):,} runs.")


def prune_counts(job: Job, before: datetime, *, force: bool = False) -> None:
    """The next run sums the evidence afresh, so that it still matches `counts`."""
    database = job.database
    with database.transaction():
        state = read_state(database)
        if state.closed_before is None:
            return
        period = min(job.settings.calendar.period_at(before), state.closed_before)
        newest = newest_period(database, state.closed_before)
        if newest is not None and period > newest and not force:
            asked = moment(before, job.settings.calendar.zone)
            raise SettingsError(
                f"--counts-before {asked} would delete every count, since the "
                f"newest period starts at {job.when(newest)}. Nothing was "
                "deleted. Check the time, or add --force."
            )
        period = max(period, state.pruned_before or period)
        for table in COUNT_TABLES:
            rows = database.core(table, "period")
            database.execute(rows.delete().where(rows.c.period < period))
        change_state(
            database, state, pruned_before=period, recompute=True, revision=state.revision + 1
        )
    job.summary.notes.append(f"Pruned the counts before {job.when(period)}.")
