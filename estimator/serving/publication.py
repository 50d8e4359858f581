"""One run's rows. They stay in Arrow, and a slot becomes Python objects when first asked for."""

from collections.abc import Hashable
from itertools import groupby
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from estimator.errors import EstimatorError
from estimator.serving.fatigue import Fatigue
from estimator.serving.slots import Arms, Pages

COLUMNS = {
    "allocation": ["run_id", "slot", "position", "arm", "share"],
    "slates": ["run_id", "slot", "slate", "position", "arm", "share_from", "share_to"],
    "posterior": ["run_id", "slot", "arm", "mean", "bid", "min_share", "max_share", "fatigue_rate"],
}


def has_slates(allocation: pa.Table) -> bool:
    return bool((pc.max(allocation["position"]).as_py() or 0) > 1)


class _BySlot:
    def __init__(self, name: str, table: pa.Table) -> None:
        if missing := [column for column in COLUMNS[name] if column not in table.column_names]:
            raise EstimatorError(
                f"The published {name} lacks {', '.join(missing)}. `estimator run` writes it whole."
            )
        slots = table["slot"].cast(pa.large_string()).combine_chunks().dictionary_encode()
        order = pc.sort_indices(slots.indices)
        self._table = table.drop_columns(["run_id", "slot"]).take(order)
        ends = pc.run_end_encode(slots.indices.take(order)).run_ends.to_pylist()
        spans = zip([0, *ends], ends, strict=False)
        self.spans = dict(zip(slots.dictionary.to_pylist(), spans, strict=True))

    def rows(self, slot: str, *columns: str) -> list[tuple[Any, ...]]:
        """Sorted, so that the order of stored rows cannot change a choice."""
        start, end = self.spans.get(slot, (0, 0))
        part = self._table.slice(start, end - start)
        return sorted(zip(*(part[column].to_pylist() for column in columns), strict=True))


class Publication:
    """Never changes, but for caches that any thread may fill, so readers need no lock."""

    def __init__(
        self,
        version: Hashable,
        allocation: pa.Table,
        slates: pa.Table | None,
        posterior: pa.Table | None,
    ) -> None:
        self._allocation = _BySlot("allocation", allocation)
        self._slates = _BySlot("slates", slates) if slates else None
        self._posterior = _BySlot("posterior", posterior) if posterior else None
        self.version = version
        self.run_id: int = allocation["run_id"][0].as_py() if allocation else 0
        self.slots = self._allocation.spans.keys()
        self._arms: dict[str, Arms] = {}
        self._pages: dict[str, Pages] = {}
        self._fatigue: dict[str, Fatigue] = {}

    def arms(self, slot: str) -> Arms | None:
        if slot not in self._arms and slot in self.slots:
            rows = self._allocation.rows(slot, "position", "arm", "share")
            self._arms[slot] = Arms(
                {arm: share for at, arm, share in rows if at == 1 and share > 0}
            )
        return self._arms.get(slot)

    def pages(self, slot: str) -> Pages | None:
        if slot not in self._pages and (arms := self.arms(slot)):
            weights: dict[tuple[str, ...], float] = {}
            if self._slates:
                rows = self._slates.rows(slot, "share_from", "share_to", "position", "arm")
                for (start, end), places in groupby(rows, key=lambda row: row[:2]):
                    weights[tuple(row[3] for row in places)] = end - start
            self._pages[slot] = Pages(weights or {(a,): share for a, share in arms.shares.items()})
        return self._pages.get(slot)

    def fatigue(self, slot: str) -> Fatigue | None:
        if slot not in self._fatigue and self._posterior:
            columns = ("arm", "mean", "bid", "min_share", "max_share", "fatigue_rate")
            rows = self._posterior.rows(slot, *columns)
            self._fatigue[slot] = Fatigue(
                rate=rows[0][5] or 0.0,
                worth={arm: mean * (1 if bid is None else bid) for arm, mean, bid, *_ in rows},
                floored={row[0] for row in rows if row[3]},
                capped={row[0] for row in rows if row[4] is not None and row[4] < 1},
            )
        return self._fatigue.get(slot)
