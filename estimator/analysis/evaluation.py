"""Is the bandit earning anything? Lift over an even split, with its window and its caveats."""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import TYPE_CHECKING, Any

from estimator.analysis.comparison import MEASURES, Comparison, Sums
from estimator.analysis.lift import Lift
from estimator.analysis.lift_text import describe
from estimator.analysis.sums import newest_within, slot_sums
from estimator.pipeline.daily_sums import unkept_periods
from estimator.settings import Settings
from estimator.storage import Database
from estimator.wording import counted, moment

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class Evaluation:
    """The answer for some slots together, and the means to get it for each of them."""

    lift: Lift | None  # None where no period was served by this bandit
    bid_lift: Lift | None  # in bid × reward, where there are bids
    click_lift: Lift | None  # in clicks, where `lift` is in outcomes or revenue
    summary: str
    notes: list[str]
    _whole: Comparison

    def row(self) -> dict[str, Any]:
        return self._whole.row(self._whole.measures)

    def slot_rows(self, only: Container[str] | None = None) -> list[dict[str, Any]]:
        whole = self._whole
        return [
            {"slot": slot, **Comparison(list(sums), whole.settings).row(whole.measures)}
            for slot, sums in groupby(whole.sums, key=lambda sums: sums["slot"])
            if only is None or slot in only
        ]

    def to_arrow(self, *, by_slot: bool = False) -> pa.Table:
        import pyarrow as pa

        return pa.Table.from_pylist(self.slot_rows() if by_slot else [self.row()])

    def of_slot(self, slot: str) -> Evaluation:
        sums = [sums for sums in self._whole.sums if sums["slot"] == slot]
        return _evaluation(sums, self._whole.settings)

    def __repr__(self) -> str:
        return "\n".join([self.summary, *self.notes])


def evaluate_in(
    db: Database,
    settings: Settings,
    start: datetime | None = None,
    until: datetime | None = None,
    *,
    history_rows: int | None = None,
) -> Evaluation:
    """With `history_rows`, read no more of the history than that, and skip its older periods."""
    periods = unkept_periods(db)
    read = periods if history_rows is None else newest_within(periods, history_rows)
    found = _evaluation(slot_sums(db, settings, read, start, until).to_pylist(), settings)
    if skipped := len(periods) - len(read):
        found.notes.append(
            f"To be quick, this skips {counted(skipped, 'period')} before "
            f"{moment(read[0].period_start, settings.calendar.zone)}. "
            "`estimator evaluate` reads them all."
        )
    return found


def _evaluation(sums: Sequence[Sums], settings: Settings) -> Evaluation:
    whole = Comparison(sums, settings)
    lift, bid_lift, click_lift = map(whole.lifts.get, MEASURES)
    return Evaluation(lift, bid_lift, click_lift, *describe(whole), whole)
