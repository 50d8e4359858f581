"""Every slot and arm in play, as arrays in the order of their names."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from estimator.arrays import Bools, Floats, Ints
from estimator.errors import EstimatorError
from estimator.limits import MAX_ARMS_PER_SLOT, MAX_PLACINGS_PER_SLOT
from estimator.pipeline.arms import LIMIT_COLUMNS


def _names(*columns: pa.ChunkedArray) -> pa.Array:
    chunks = [pc.unique(column).cast(pa.string()) for column in columns]
    return pc.unique(pa.concat_arrays(chunks)).drop_null().sort()


def _codes(column: pa.ChunkedArray, names: pa.Array) -> Ints:
    """-1 for a name that is null or unknown."""
    return np.asarray(pc.index_in(column, value_set=names).fill_null(-1), dtype=np.int64)


def floats(column: pa.ChunkedArray) -> Floats:
    """NaN for null."""
    return np.asarray(column.cast(pa.float64()))


@dataclass(frozen=True)
class Pairs:
    slot_names: pa.Array
    arm_names: pa.Array
    slot: Ints
    arm: Ints
    live: Bools
    sums: dict[str, Floats]
    limits: dict[str, Floats]  # those of LIMIT_COLUMNS that any arm sets; NaN where unset

    @cached_property
    def _keys(self) -> Ints:
        return self.slot * len(self.arm_names) + self.arm

    def locate(self, table: pa.Table) -> Ints:
        """Each row's place among the pairs, by its slot and arm, or -1."""
        if not len(self._keys):
            return np.full(table.num_rows, -1)
        slot, arm = _codes(table["slot"], self.slot_names), _codes(table["arm"], self.arm_names)
        keys = slot * len(self.arm_names) + arm
        places = np.minimum(np.searchsorted(self._keys, keys), len(self._keys) - 1)
        return np.where((slot >= 0) & (arm >= 0) & (self._keys[places] == keys), places, -1)

    def holds(self, table: pa.Table) -> Bools:
        """Which pairs have a row in the table."""
        places, found = self.locate(table), np.zeros(len(self.slot), dtype=bool)
        found[places[places >= 0]] = True
        return found

    def names(self, rows: Ints) -> dict[str, pa.Array]:
        return {
            "slot": pa.DictionaryArray.from_arrays(
                self.slot[rows].astype(np.int32), self.slot_names
            ),
            "arm": pa.DictionaryArray.from_arrays(self.arm[rows].astype(np.int32), self.arm_names),
        }

    def with_live(self, live: Bools) -> "Pairs":
        return replace(self, live=live)

    def refuse_crowded_slots(self, positions: int) -> None:
        sizes = np.bincount(self.slot[self.live], minlength=1)
        limit = min(MAX_ARMS_PER_SLOT, MAX_PLACINGS_PER_SLOT // positions)
        if sizes.max() > limit:
            under = "" if limit == MAX_ARMS_PER_SLOT else f" at {positions} positions"
            raise EstimatorError(
                f"Slot {self.slot_names[int(sizes.argmax())]} has {sizes.max():,} live arms, and "
                f"the limit{under} is {limit:,}. Check source.arm, or list the live arms under "
                "[arms]."
            )


def gather_pairs(evidence: pa.Table, listed: pa.Table | None = None) -> Pairs:
    """`evidence` holds slot, arm and sums. With no list, every pair is live."""
    tables = [evidence] if listed is None else [evidence, listed]
    slot_names = _names(*(table["slot"] for table in tables))
    arm_names = _names(*(table["arm"] for table in tables))
    if listed is not None and not len(slot_names):
        slot_names = pa.array(["default"])
    width = max(len(arm_names), 1)
    seen = _codes(evidence["slot"], slot_names) * width + _codes(evidence["arm"], arm_names)
    if listed is None:
        order = np.argsort(seen)
        keys, live, limits = seen[order], np.ones(len(seen), dtype=bool), {}
    else:
        wanted, rows = _expand(listed, slot_names, arm_names)
        keys = np.union1d(seen, wanted)
        order, row = _source_rows(keys, seen), _source_rows(keys, wanted)
        row = np.append(rows, -1)[row]
        live = np.append(np.asarray(listed["live"]), False)[row]
        limits = {
            name: np.append(floats(listed[name]), np.nan)[row]
            for name in LIMIT_COLUMNS
            if listed[name].null_count < listed.num_rows
        }
    sums = {
        name: np.append(floats(evidence[name]), 0)[order]
        for name in evidence.column_names
        if name not in ("slot", "arm")
    }
    return Pairs(slot_names, arm_names, keys // width, keys % width, live, sums, limits)


def _source_rows(keys: Ints, given: Ints) -> Ints:
    """For each key, its last place in `given`, or -1."""
    rows = np.full(len(keys), -1)
    np.maximum.at(rows, np.searchsorted(keys, given), np.arange(len(given)))
    return rows


def _expand(listed: pa.Table, slot_names: pa.Array, arm_names: pa.Array) -> tuple[Ints, Ints]:
    """Keys and their rows. Rows for every slot come first, so that a slot's own row wins."""
    slot, arm = _codes(listed["slot"], slot_names), _codes(listed["arm"], arm_names)
    everywhere, own = np.flatnonzero(slot < 0), np.flatnonzero(slot >= 0)
    slots = np.append(np.repeat(np.arange(len(slot_names)), len(everywhere)), slot[own])
    rows = np.append(np.tile(everywhere, len(slot_names)), own)
    return slots * len(arm_names) + arm[rows], rows
