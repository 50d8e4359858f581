"""Step 3: check the feed, draw, and publish; or keep the last good allocation and say why."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from msgspec import structs
from sqlalchemy import Row, select

from estimator.errors import HeldError, PinnedError
from estimator.pipeline.advance import advance, evidence_digest
from estimator.pipeline.checks import Feed, check_feed
from estimator.pipeline.commit import (
    Basis,
    delivery_checks,
    go_live,
    note_moves,
    record_checks,
    record_conflicts,
    share_checks,
    summarise,
    tracking_check,
)
from estimator.pipeline.digests import digest
from estimator.pipeline.export import export_parquet
from estimator.pipeline.job import Job
from estimator.pipeline.runs import (
    Run,
    delete_history,
    end_unpublished,
    ensure_run,
    find_run,
    last_runs,
    open_run,
)
from estimator.storage.state import State, change_state, read_state

if TYPE_CHECKING:
    import pyarrow as pa

    from estimator.pipeline.draw import Drawn

_PRICES = -1  # in `drawn_shards`, in place of a shard


def current_basis(job: Job, state: State) -> tuple[Basis, pa.Table | None]:
    """With the `[arms]` list, if there is one."""
    settings, listed, arms_digest = job.settings, None, None
    settings_digest = digest(settings.model, settings.allocation)
    if settings.arms:
        from estimator.pipeline.arms import list_arms

        arms = list_arms(job)
        listed, arms_digest = arms.rows, arms.digest
    if _is_paced(listed):  # time passes for a budget, with events or without
        from estimator.pipeline.pacing import pacing_time

        period = settings.calendar.period_at(pacing_time(job, state))
        settings_digest = digest(settings_digest, period)
    as_of = job.as_of(state.applied_before)
    return Basis(as_of, state.revision, state.parameters, settings_digest, arms_digest), listed


def _is_paced(listed: pa.Table | None) -> bool:
    return listed is not None and "campaign" in listed.column_names


def publish(job: Job) -> None:
    database = job.database
    state = advance(job)  # another DAG run may have counted more since this one's update
    feed = check_feed(job, state)
    if feed.fresh and not state.seen_fresh:
        state = change_state(database, state, seen_fresh=True)
    basis, listed = current_basis(job, state)
    live = find_run(database, state.live_run)
    if feed.failures or state.pinned_run:
        held = _hold(job, state, feed, basis, listed, live)
        export_parquet(job)
        raise held
    recovered = live and last_runs(database, 1)[0].status != "published"
    if live and Basis.of(live) == basis and not recovered:
        job.summary.run_id, job.summary.as_of = live.run_id, live.as_of
    elif listed is None and not _has_evidence(job, state):
        _wait_for_events(job)
    else:
        _publish_new_evidence(job, state, feed, basis, listed)
    export_parquet(job)


def _has_evidence(job: Job, state: State) -> bool:
    any_row = select(job.database.core("evidence", "pair")).limit(1)
    return state.applied_before is not None and bool(job.database.rows(any_row))


def _wait_for_events(job: Job) -> None:
    message = "No finished period has an event yet, so there is nothing to publish."
    job.summary.notes.append(message)
    if open_run(job.database):
        summarise(job, end_unpublished(job, "held", message), "unchanged", None)


def _publish_new_evidence(
    job: Job, state: State, feed: Feed, basis: Basis, listed: pa.Table | None
) -> None:
    from estimator.pipeline.arms import listing_check
    from estimator.pipeline.draw import Drawn, current_pairs, draw

    database = job.database
    job.progress("Drawing and publishing")
    with database.transaction():
        run = ensure_run(job)
        stored = _drawn_shards(job, run)
        shards = [shard for shard in stored if shard.shard != _PRICES]
        if shards and {shard.ticket for shard in shards} == {digest(basis, len(shards))}:
            conflicts = [conflict for shard in shards for conflict in json.loads(shard.conflicts)]
            drawn = Drawn(sum(shard.history_rows for shard in shards), sorted(conflicts))
        else:
            if stored:
                delete_history(database, [run.run_id])
            drawn = draw(job, run.run_id, current_pairs(job, listed), basis.parameters, basis.as_of)
        checks = [*share_checks(drawn.conflicts), tracking_check(job, run)]
        checks += [] if listed is None else [listing_check(job, listed)]
        checks += delivery_checks(job, run.run_id)
        record_checks(job, run, feed.checks + checks)
        record_conflicts(job, run, drawn.conflicts)
        change_state(database, state, checked_totals=feed.memory)
        go_live(job, state, run, basis, drawn.pairs, listed=listed)
    summarise(job, run, "published", basis.as_of)
    job.summary.notes += [check.detail for check in checks if not check.passed]
    note_moves(job, state.live_run, run.run_id)


def _drawn_shards(job: Job, run: Run) -> Sequence[Row[Any]]:
    shards = job.database.core(
        "drawn_shards", "run_id", "shard", "ticket", "history_rows", "conflicts"
    )
    return job.database.rows(shards.select().where(shards.c.run_id == run.run_id))


def price_campaigns(job: Job) -> None:
    """Find the prices of budgets and goals, which are all that `draw_shard`'s slots share."""
    from estimator.pipeline.draw import current_pairs, draw

    database = job.database
    with database.transaction():
        if not job.settings.arms or not (run := _run_to_draw(job)):
            return
        basis, listed = current_basis(job, read_state(database))
        if _is_paced(listed) and not _is_priced(job, run, basis):
            delete_history(database, [run.run_id])
            pairs = current_pairs(job, listed)
            drawn = draw(job, run.run_id, pairs, basis.parameters, basis.as_of, prices="find only")
            _record_shard(job, run, _PRICES, digest(basis), drawn)


def draw_shard(job: Job, shard: int, shards: int) -> None:
    """Draw some of the slots ahead of `publish`, which uses the rows if they are still current."""
    from estimator.pipeline.draw import current_pairs, draw

    database = job.database
    with database.transaction():
        run = _run_to_draw(job)
        if run is None or any(row.shard == shard for row in _drawn_shards(job, run)):
            return
        basis, listed = current_basis(job, read_state(database))
        if _is_paced(listed) and not _is_priced(job, run, basis):
            return
        pairs = current_pairs(job, listed)
        mine = pairs.slot % shards == shard
        drawn = draw(
            job,
            run.run_id,
            pairs,
            basis.parameters,
            basis.as_of,
            mine,
            prices="stored",
            first_part=not shard,
        )
        _record_shard(job, run, shard, digest(basis, shards), drawn)


def _run_to_draw(job: Job) -> Run | None:
    state = read_state(job.database)
    ready = _has_evidence(job, state) and state.applied == evidence_digest(job, state)
    return open_run(job.database) if ready and not state.pinned_run else None


def _is_priced(job: Job, run: Run, basis: Basis) -> bool:
    return any(row.ticket == digest(basis) for row in _drawn_shards(job, run))


def _record_shard(job: Job, run: Run, shard: int, ticket: str, drawn: Drawn) -> None:
    record = {"run_id": run.run_id, "shard": shard, "ticket": ticket}
    record |= {"history_rows": drawn.pairs, "conflicts": json.dumps(drawn.conflicts)}
    job.database.insert_rows(job.database.table("drawn_shards"), [record])


def _hold(
    job: Job, state: State, feed: Feed, basis: Basis, listed: pa.Table | None, live: Run | None
) -> HeldError:
    """New evidence stays out, but changes to the arms still reach the allocation."""
    if feed.failures:
        kept = "The last good allocation stays." if live else "Nothing was published."
        held = HeldError(f"{feed.failures} {kept}")
    else:
        held = PinnedError(
            f"A rollback holds the allocation of run {state.pinned_run}. Release it with "
            "`estimator rollback --release`."
        )
    with job.database.transaction():
        run = end_unpublished(job, "held", str(held), as_of=basis.as_of)
        record_checks(job, run, feed.checks)
        change_state(job.database, state, checked_totals=feed.memory)
    summarise(job, run, "held", basis.as_of)
    if state.pinned_run:
        from estimator.pipeline.rollback import republish

        republish(job, state, state.pinned_run, listed, doubted=bool(feed.failures))
    elif live and listed is not None and live.arms_digest != basis.arms_digest:
        _publish_new_arms(job, state, live, basis, listed)
    return held


def _publish_new_arms(job: Job, state: State, live: Run, basis: Basis, listed: pa.Table) -> None:
    from estimator.pipeline.draw import draw, published_pairs

    with job.database.transaction():
        run, pairs = ensure_run(job), published_pairs(job, live, listed)
        drawn = draw(job, run.run_id, pairs, live.parameters, live.as_of, held_since=live.as_of)
        old_evidence = structs.replace(Basis.of(live), arms_digest=basis.arms_digest, revision=None)
        message = f"The arms changed; published from the evidence of run {live.run_id}."
        go_live(job, state, run, old_evidence, drawn.pairs, message, listed=listed)
    job.summary.notes += [message, *drawn.conflicts]
