"""A published table, by slot. It stays in Arrow until a slot's rows are asked for."""

from collections.abc import Collection
from itertools import repeat
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from estimator.errors import EstimatorError

_ALLOCATION = ["run_id", "slot", "position", "arm", "share", "thompson_share", "bound_by"]
_SLATES = ["run_id", "slot", "position", "arm", "share_from", "share_to"]
_REQUIRED = {
    "allocation": _ALLOCATION,
    "slates": _SLATES,
    "fallback_allocation": _ALLOCATION,
    "fallback_slates": _SLATES,
    "posterior": ["run_id", "slot", "arm", "mean", "bid", "min_share", "max_share", "fatigue_rate"],
}
TABLES = list(_REQUIRED)
# What older versions did not publish.
_NEWER = [
    "ends_at",
    "rank",
    "min_share",
    "max_share",
    "explore",
    "draw_mean",
    "draw_sd",
    "draw_skew",
    "holdout",
    "holdout_share",
]


def columns_to_read(name: str, present: Collection[str]) -> list[str]:
    if missing := [column for column in _REQUIRED[name] if column not in present]:
        raise EstimatorError(
            f"The published {name} lacks {', '.join(missing)}. `estimator run` writes it whole."
        )
    return _REQUIRED[name] + [c for c in _NEWER if c in present and name.endswith("allocation")]


class Rows:
    def __init__(self, table: pa.Table) -> None:
        slots = table["slot"].cast(pa.large_string()).combine_chunks().dictionary_encode()
        order = pc.sort_indices(slots.indices)
        table = table.drop_columns(["run_id", "slot"])
        self._columns = {
            name: column.take(order).combine_chunks()
            for name, column in zip(table.column_names, table.columns, strict=True)
            if column.null_count < len(column)
        }
        if "ends_at" in self._columns:  # as seconds, like the clock
            ticks = self._columns["ends_at"].cast(pa.timestamp("us", "UTC")).cast(pa.int64())
            self._columns["ends_at"] = pc.divide(ticks.cast(pa.float64(), safe=False), 1e6)
        ends = pc.run_end_encode(slots.indices.take(order)).run_ends.to_pylist()
        spans = zip([0, *ends], ends, strict=False)
        self.spans = dict(zip(slots.dictionary.to_pylist(), spans, strict=True))

    def of(self, slot: str, *names: str) -> list[tuple[Any, ...]]:
        """Sorted as far as `arm`, so that the order of stored rows cannot change a choice."""
        start, end = self.spans.get(slot, (0, 0))
        columns = (
            self._columns[name][start:end].to_pylist()
            if name in self._columns
            else repeat(None, end - start)
            for name in names
        )
        at = names.index("arm")
        return sorted(zip(*columns, strict=True), key=lambda row: (row[:at], row[at] or ""))
