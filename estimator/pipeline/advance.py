"""Step 2: bring the evidence up to the clock."""

import msgspec

from estimator.pipeline.checks import check_feed
from estimator.pipeline.digests import digest
from estimator.pipeline.job import Job
from estimator.pipeline.runs import change_run, ensure_run
from estimator.rollup.counted import oldest_period
from estimator.rollup.layout import refuse_changed_layout
from estimator.storage.state import State, change_state, read_state


def evidence_digest(job: Job, state: State) -> str:
    """What `state.applied` holds once the evidence is up to date."""
    settings = job.settings
    features = settings.arms.feature_names if settings.arms else ()
    return digest(state.revision, settings.model, settings.checks.click_feed, *features)


def advance(job: Job) -> State:
    database = job.database
    state = read_state(database)
    refuse_changed_layout(state.layout, job.settings)
    wanted = evidence_digest(job, state)
    if state.closed_before is None or (state.applied == wanted and not state.recompute):
        return state
    # NumPy and the model load only when there is work for them.
    from estimator.pipeline.update import update_evidence

    job.progress("Updating the posteriors")
    with database.transaction():
        run = ensure_run(job)
        healthy = not check_feed(job, state).failures
        _unsettle_charges(job, state)
        parameters = update_evidence(job, state, state.closed_before, may_learn=healthy)
        first = state.applied_before
        if first is None:
            first = oldest_period(database)
        applied = 0 if first is None else max(state.closed_before - first, 0)
        restated = filter(None, (run.restated_from, job.as_of(state.restated_from)))
        change_run(
            database,
            run,
            periods_applied=run.periods_applied + applied,
            restated_from=min(restated, default=None),
        )
        return change_state(
            database,
            state,
            applied_before=state.closed_before,
            applied=wanted,
            recompute=False,
            restated_from=None,
            rearrived_from=None,
            parameters=msgspec.json.encode(parameters).decode(),
        )


def _unsettle_charges(job: Job, state: State) -> None:
    """What pacing has summed of periods that have changed, it must sum again."""
    if state.recompute:
        job.database.delete("charged")
        job.database.delete("traffic")
    elif (since := state.restated_from) is not None:
        charged = job.database.core("charged", "before")
        job.database.execute(charged.update().where(charged.c.before > since).values(before=since))
