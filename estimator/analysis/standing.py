"""All that one publication knew of one arm."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Row, select

from estimator.storage import Database


@dataclass(frozen=True)
class Standing:
    run: Row[Any]
    belief: Mapping[str, Any]  # the arm's row of `posterior`, and its top share
    rivals: Sequence[Mapping[str, Any]]  # the same for the slot's other live arms, best first
    shares: Sequence[Row[Any]]  # by position
    bounds: Collection[str | None]  # all that bind an arm of the slot
    views: int
    clicks: float


def slot_beliefs(db: Database, run_id: int, slots: Sequence[str]) -> list[dict[str, Any]]:
    return [row._asdict() for row in db.rows("analysis/slot_beliefs", run_id=run_id, slots=slots)]


def read_standing(db: Database, run: Row[Any], slot: str, arm: str) -> Standing | None:
    """None if the run did not know the arm, or its history is gone."""
    beliefs = {row["arm"]: row for row in slot_beliefs(db, run.run_id, [slot])}
    if (belief := beliefs.pop(arm, None)) is None:
        return None
    counts = db.row("analysis/arm_counts", slot=slot, arm=arm, as_of=run.as_of)
    key = {"run_id": run.run_id, "slot": slot, "arm": arm}
    plan = db.core("allocation_rows", *key, "position", "thompson_share", "share", "bound_by")
    shares = db.rows(plan.select().filter_by(**key).order_by(plan.c.position))
    rivals = [row for row in beliefs.values() if row["live"]]
    binding = select(plan.c.bound_by).distinct().filter_by(run_id=run.run_id, slot=slot)
    bounds = {row.bound_by for row in db.rows(binding)}
    return Standing(run, belief, rivals, shares, bounds, counts.views, counts.clicks)
