"""Deleting what is past its retention."""

from datetime import datetime

from estimator.errors import SettingsError
from estimator.pipeline.job import Job
from estimator.pipeline.runs import HISTORY_TABLES, delete_history, find_run
from estimator.rollup import COUNT_TABLES
from estimator.settings.durations import parse_duration
from estimator.storage.state import change_state, read_state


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
            protected.append(database.row("publish/step_base", as_of=live.as_of).run_id)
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
        from estimator.analysis import keep_daily_sums

        keep_daily_sums(database, job.settings, expired)
        delete_history(database, expired)
        database.execute("publish/mark_pruned", runs=expired)
    database.execute(
        "storage/vacuum",
        tables=[
            database.table(name)
            for name in (*HISTORY_TABLES, "evidence", "checkpoints", "sightings")
        ],
    )
    job.summary.notes.append(f"Pruned the history of {len(expired):,} runs.")


def prune_counts(job: Job, before: datetime, *, force: bool = False) -> None:
    """The next run sums the evidence afresh, so that it still matches `counts`."""
    database = job.database
    with database.transaction():
        state = read_state(database)
        if state.closed_before is None:
            return
        period = min(job.settings.calendar.period_at(before), state.closed_before)
        newest = database.row("ledger/newest_period", before=state.closed_before).period
        if newest is not None and period > newest and not force:
            raise SettingsError(
                f"--counts-before {before:%Y-%m-%d %H:%M} would delete every count, since the "
                f"newest period starts at {job.as_of(newest):%Y-%m-%d %H:%M} UTC. Nothing was "
                "deleted. Check the time, or add --force."
            )
        period = max(period, state.pruned_before or period)
        for table in COUNT_TABLES:
            database.execute("ledger/delete_before", table=database.table(table), before=period)
        change_state(
            database, state, pruned_before=period, recompute=True, revision=state.revision + 1
        )
    job.summary.notes.append(f"Pruned the counts before {job.as_of(period):%Y-%m-%d %H:%M} UTC.")
