"""The moment of publication, and what is recorded about it."""

from __future__ import annotations

import json
from dataclasses import asdict
from datetime import datetime
from typing import TYPE_CHECKING

from msgspec import Struct, structs, to_builtins

from estimator.pipeline.check import SWITCHED_OFF, Check, not_made
from estimator.pipeline.digests import digest
from estimator.pipeline.job import Job, Move, now
from estimator.pipeline.runs import Run, change_run
from estimator.storage.state import State, change_state
from estimator.wording import counted, moment, roughly

if TYPE_CHECKING:
    import pyarrow as pa

SHARES_ADD_UP = Check("shares_tile", True, "The shares of each slot add up to 100%.")
_MOVES_SHOWN = 5
_CONFLICTS_SHOWN = 10


class Basis(Struct, frozen=True):
    """All that a publication is drawn from. A new one is due when this changes."""

    as_of: datetime | None
    revision: int | None
    parameters: str | None
    settings_digest: str | None
    arms_digest: str | None

    @classmethod
    def of(cls, run: Run) -> Basis:
        return cls(*(getattr(run, field) for field in cls.__struct_fields__))


def record_checks(job: Job, run: Run, checks: list[Check]) -> None:
    rows = [{"run_id": run.run_id} | asdict(check) for check in checks]
    job.database.insert_rows(job.database.table("checks"), rows)


def record_conflicts(job: Job, run: Run, conflicts: list[str]) -> None:
    """Each reads "Slot NAME: CONFLICT", and only the name can hold another colon."""
    parts = (conflict.removeprefix("Slot ").rpartition(": ") for conflict in conflicts)
    rows = [{"run_id": run.run_id, "slot": slot, "conflict": text} for slot, _, text in parts]
    job.database.insert_rows(job.database.table("conflict_rows"), rows)


def share_checks(conflicts: list[str]) -> list[Check]:
    detail = " ".join(conflicts[:_CONFLICTS_SHOWN]) or "Every limit holds."
    if len(conflicts) > _CONFLICTS_SHOWN:
        detail += f" {len(conflicts) - _CONFLICTS_SHOWN:,} more slots have conflicts."
    return [SHARES_ADD_UP, Check("share_limits", not conflicts, detail)]


def tracking_check(job: Job, run: Run) -> Check:
    if not job.settings.checks.click_feed:
        return not_made("tracking", SWITCHED_OFF)
    if not job.settings.model.pools:
        return not_made("tracking", "only the default model watches each slot and arm")
    rows = job.database.rows("publish/untracked", run_id=run.run_id, most=_CONFLICTS_SHOWN)
    if not rows:
        return Check("tracking", True, "No slot or arm is known to have lost its clicks.")
    places = [
        f'slot "{row.slot}"' + (f' for arm "{row.arm}"' if row.silent_arms == 1 < row.arms else "")
        for row in rows
    ]
    more = f" and {rows[0].slots - len(rows):,} more slots" if rows[0].slots > len(rows) else ""
    return Check(
        "tracking",
        False,
        f"Views go on but clicks have stopped in {', '.join(places)}{more}. Shares there stay as "
        "they were. Repair the tracking, pause the arm, or set checks.click_feed = false if this "
        "is right.",
    )


def delivery_checks(job: Job, run_id: int) -> list[Check]:
    """Empty for a run with no budget or goal."""
    rows = job.database.rows(
        "pacing/concerns", run_id=run_id, now=job.started_at, most=_CONFLICTS_SHOWN
    )
    if not rows:
        return []
    zone = job.settings.calendar.zone
    concerns = [
        f'Campaign "{row.campaign}" stopped at {moment(row.served_until, zone)}, for want of a '
        "newer run."
        if row.stopped
        else f'Campaign "{row.campaign}" will get about {roughly(row.projected)} of its '
        f"{counted(row.amount, 'view')} by {moment(row.ends_at, zone)}. Give it more slots, time, "
        "budget or max_share, or lower its view_goal."
        for row in rows
        if row.stopped or row.state == "short"
    ]
    detail = " ".join(concerns) or "No goal is at risk, and no campaign waits for a newer run."
    return [Check("delivery", not concerns, detail)]


def go_live(
    job: Job,
    state: State,
    run: Run,
    basis: Basis,
    pairs: int,
    message: str | None = None,
    *,
    listed: pa.Table | None = None,
) -> None:
    """Point readers at the run's rows. Call this in the transaction that wrote them."""
    parameters, ended = json.loads(basis.parameters or "{}"), now()
    idle_from = None
    if job.settings.arms:
        rows = job.database.row("publish/idle_from", run_id=run.run_id)
        idle_from = None if rows.endless else max(rows.last_end or ended, ended)
    if listed is not None:
        from estimator.pipeline.idle_arms import write_idle_arms

        write_idle_arms(job.database, run.run_id, listed, job.started_at)
    settings = {"model": job.settings.model, "allocation": job.settings.allocation}
    counts = state.layout and digest(state.layout, state.pruned_before)
    change_run(
        job.database,
        run,
        status="published",
        idle_from=idle_from,
        published_at=ended,
        finished_at=ended,
        history_rows=pairs,
        message=message,
        settings=json.dumps(to_builtins(settings) | {"counts": counts}),
        discount=parameters.get("discount"),
        fatigue_rate=parameters.get("fatigue_rate"),
        **structs.asdict(basis),
    )
    change_state(job.database, state, live_run=run.run_id)


def summarise(job: Job, run: Run, status: str, as_of: datetime | None) -> None:
    summary = job.summary
    summary.status, summary.run_id, summary.as_of = status, run.run_id, as_of
    summary.rows_read, summary.rows_rejected = run.rows_read, run.rows_rejected
    summary.periods_applied = run.periods_applied


def note_moves(job: Job, earlier: int | None, later: int) -> None:
    rows = job.database.rows(
        "publish/largest_moves", earlier=earlier or 0, later=later, most=_MOVES_SHOWN
    )
    job.summary.moves = [Move(**row._asdict()) for row in rows]
