"""The index of slots: which are listed, and which of those have tables and charts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from estimator.analysis.evaluation import Evaluation
from estimator.analysis.health import Health
from estimator.storage import Database
from estimator.text import plain

MOST_LISTED = 50_000
MOST_CHARTED = 1_000
MOST_ARMS = 200  # of one slot; the rest are summed
_CHARTED_ARMS = 12_000  # of all slots

Slot = dict[str, Any]  # a row of sql/report/slots.sql, with its flags and its lift


@dataclass(frozen=True)
class Index:
    listed: list[Slot]  # those in trouble first, then the largest
    charted: list[Slot]  # the most important first
    named: bool  # whether the user chose the slots
    # Over all slots, or all that were named.
    slots: int
    views: int
    clicks: float
    decided: int


def read_index(
    db: Database,
    window: range,
    health: Health,
    evaluation: Evaluation,
    named: Sequence[str],
    top: int | None,
) -> Index:
    table = db.arrow("report/slots", first=window.start, stop=window.stop, only=named)
    flagged = pc.is_in(table["slot"], pa.array(list(health.slots), pa.string()))
    troubled = table.filter(flagged)[:MOST_LISTED].to_pylist()
    largest = table[: MOST_LISTED if named else min(top or MOST_LISTED, MOST_LISTED)].to_pylist()
    # Taken in turns, so that neither kind crowds the other out.
    turns = {row["slot"]: row for row in chain(*zip_longest(troubled, largest)) if row}
    kept = list(turns.values())[:MOST_LISTED]
    lifts = _lifts(evaluation, {row["slot"] for row in kept})
    for row in kept:
        row["flags"] = list(map(plain, health.slots.get(row["slot"], ())))
        row["lift"] = lifts.get(row["slot"], [])
    views, clicks, decided = (
        pc.sum(table[column]).as_py() or 0 for column in ("views", "clicks", "decided")
    )
    listed = sorted(kept, key=lambda row: (not row["flags"], -row["views"]))
    return Index(listed, list(_charted(kept)), bool(named), len(table), views, clicks, decided)


def _lifts(evaluation: Evaluation, slots: set[str]) -> dict[str, list[float | None]]:
    """Each slot's lift and its interval, in what the bandit seeks, where the data is enough."""
    by = "bid_" if evaluation.bid_lift else ""
    return {
        row["slot"]: [row[by + name] for name in ("lift", "lift_low", "lift_high")]
        for row in (evaluation.slot_rows(slots) if evaluation.lift else ())
        if row[by + "verdict"] in ("lift", "loss", "no_difference")
    }


def _charted(slots: Sequence[Slot]) -> Iterator[Slot]:
    arms = 0
    for slot in slots[:MOST_CHARTED]:
        if (arms := arms + min(slot["arms"], MOST_ARMS)) > _CHARTED_ARMS:
            return
        yield slot
