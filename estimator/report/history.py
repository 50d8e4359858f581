"""The figures of the charts. Periods are never merged here."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from estimator.analysis.causes import short_causes
from estimator.arrays import Floats
from estimator.report.slots import Slot
from estimator.settings import Settings
from estimator.storage import Database, Sql
from estimator.text import plain
from estimator.wording import moment

LARGE_MOVE = 0.1
_MOVES_A_SLOT, _MOVES, _ARMS_EXPLAINED = 10, 1_000, 100_000
_DIGITS = {"views": 15, "clicks": 12, "planned": 3, "served": 3, "estimate": 6}

Series = dict[str, dict[str, list[float | None]]]


def read_series(
    db: Database, periods: range, listed: Sql, arms: Mapping[str, int]
) -> dict[str, list[Series]]:
    """For each slot, its listed arms' series in order, and then that of the rest together."""
    slots = list(arms)
    rows = db.arrow(
        "report/series", slots=slots, listed=listed, first=periods.start, stop=periods.stop
    )
    sizes = np.array([count + 1 for count in arms.values()])
    starts = sizes.cumsum() - sizes
    slot = np.array(pc.index_in(rows["slot"], pa.array(slots)), dtype=np.int64)
    line = starts[slot] + np.array(rows["place"], dtype=np.int64) % sizes[slot]
    period = np.array(rows["period"], dtype=np.int64) - periods.start
    series: list[Series] = [{"series": {}} for _ in range(sizes.sum())]
    for name, digits in _DIGITS.items():
        grid = np.full((len(series), len(periods)), np.nan)
        grid[line, period] = rows[name].to_numpy()
        for each, values in zip(series, grid, strict=True):
            each["series"][name] = _compact(values, digits)
    return {
        name: series[start : start + size]
        for name, start, size in zip(slots, starts, sizes, strict=True)
    }


def _compact(values: Floats, digits: int) -> list[float | None]:
    """As few characters of JSON as will do. The page takes a missing value for null."""
    if np.isnan(values).all():
        return []
    return [None if value != value else short(value, digits) for value in values.tolist()]


def short(value: float, digits: int = 6) -> float:
    return int(value) if value.is_integer() else float(f"{value:.{digits}g}")


def read_moves(
    db: Database, settings: Settings, periods: range, slots: Sequence[Slot]
) -> dict[str, dict[str, Any]]:
    """For each slot, its largest moves with their causes, and the number of all its large ones."""
    calendar, arms = settings.calendar, sum(slot["arms"] for slot in slots)
    most = max(min(_MOVES_A_SLOT, _MOVES // len(slots), _ARMS_EXPLAINED // arms), 1)
    found: dict[str, dict[str, Any]] = {slot["slot"]: {"moves": []} for slot in slots}
    since = calendar.start(periods.start)
    rows = db.rows("report/moves", slots=list(found), since=since, least=LARGE_MOVE, most=most)
    causes = short_causes(db, settings, [(row.run_id, row.slot, row.arm) for row in rows])
    for row in rows:
        found[row.slot]["all_moves"] = row.all_moves
        found[row.slot]["moves"].append(
            {
                "edge": min(calendar.period_at(row.as_of) - periods.start, len(periods)),
                "time": moment(row.as_of, calendar.zone),
                "run": row.run_id,
                "arm": row.arm,
                "before": row.share_before,
                "after": row.share,
                "cause": plain(causes.get((row.run_id, row.slot, row.arm), "")),
            }
        )
    return found
