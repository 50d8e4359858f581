"""What the model made of each period: its common factor, and the counts that surprised it."""

from typing import Any

import numpy as np

from estimator.model.interface import Counts
from estimator.model.surprises import Kind
from estimator.pipeline.job import Job
from estimator.pipeline.pairs import Pairs
from estimator.wording import surprise_text

_KEPT = 100  # surprises of one period
_SHOWN = 3


class Journal:
    def __init__(self, job: Job, first: int) -> None:
        """It replaces whatever was written of the periods from `first` on."""
        self._job, self._first = job, first
        self._factors: list[dict[str, Any]] = []
        self._surprises: list[dict[str, Any]] = []

    def note(self, pairs: Pairs, counts: Counts) -> None:
        state, clicks = pairs.state, counts.more.get("outcomes", counts.clicks)  # never revenue
        shown = (counts.effective_views > 0) | (clicks > 0)
        if "period_factor" not in state.columns or not counts.effective_views.any():
            return
        self._factors.append({"period": counts.period, "factor": float(state["period_factor"][0])})
        rows = np.flatnonzero((state["surprise"] != Kind.USUAL) & shown)
        gap = np.abs(clicks[rows] - state["due"][rows])
        self._surprises += [
            {
                "period": counts.period,
                "slot": pairs.slot_names[pairs.slot[row]].as_py(),
                "arm": pairs.arm_names[pairs.arm[row]].as_py(),
                "kind": Kind(state["surprise"][row]).name.lower(),
                "views": int(counts.views[row]),
                "clicks": float(clicks[row]),
                "clicks_due": float(state["due"][row]),
            }
            for row in rows[np.argsort(-gap, kind="stable")[:_KEPT]]
        ]

    def write(self) -> None:
        database = self._job.database
        for name, rows in (
            ("factors_by_period", self._factors),
            ("surprise_rows", self._surprises),
        ):
            table = database.core(name, "period")
            database.execute(table.delete().where(table.c.period >= self._first))
            database.insert_rows(database.table(name), rows)

    def report(self, since: int) -> None:
        """Name the newest and largest. Silences are left to the check on tracking."""
        rows = [
            row for row in self._surprises if row["period"] >= since and row["kind"] != "silent"
        ]
        rows.sort(key=lambda row: -row["period"])
        notes = self._job.summary.notes
        for row in rows[:_SHOWN]:
            text = surprise_text(row, self._job.when(row["period"]))
            notes.append(f'Slot "{row["slot"]}", arm "{row["arm"]}": {text}')
        if len(rows) > _SHOWN:
            notes.append(f"`estimator show surprises` lists these and {len(rows) - _SHOWN:,} more.")
