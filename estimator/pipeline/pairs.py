"""Every slot and arm in play, as arrays in the order of their names."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from estimator.arrays import Bools, Floats, Ints, runs_from
from estimator.errors import EstimatorError
from estimator.limits import MAX_ARMS_PER_SLOT, MAX_PLACINGS_PER_SLOT
from estimator.model.factors import Layout
from estimator.model.interface import State
from estimator.pipeline.arms import LIMIT_COLUMNS
from estimator.sources.arms import FEATURE


def names_in(*columns: pa.ChunkedArray) -> pa.Array:
    chunks = [pc.unique(column).cast(pa.string()) for column in columns]
    return pc.unique(pa.concat_arrays(chunks)).drop_null().sort()


def codes(column: pa.ChunkedArray, names: pa.Array) -> Ints:
    """-1 for a name that is null or unknown."""
    if pa.types.is_dictionary(column.type):
        whole = column.combine_chunks()
        return codes(whole.dictionary, names).take(np.asarray(whole.indices))
    return np.asarray(pc.index_in(column.cast(pa.string()), names).fill_null(-1), dtype=np.int64)


def floats(column: pa.ChunkedArray) -> Floats:
    """NaN for null."""
    return np.asarray(column.cast(pa.float64()))


@dataclass(frozen=True)
class Pairs:
    slot_names: pa.Array
    arm_names: pa.Array
    live: Bools
    state: State  # its layout holds each pair's codes in those names
    limits: dict[str, Floats]  # those of LIMIT_COLUMNS that any arm sets; NaN where unset
    features: Mapping[str, pa.Array] = field(default_factory=dict)  # each of `arm_names`' values
    fallback_slots: Bools | None = None  # those of `slot_names` that stand in for unseen ones
    listed: pa.Table | None = None  # the list of arms
    row: Ints | None = None  # each pair's in that list, or -1

    @classmethod
    def of(cls, rows: pa.Table) -> "Pairs":
        """The inverse of `table`."""
        slot, arm = (rows[name].combine_chunks() for name in ("slot", "arm"))
        layout = Layout(np.asarray(slot.indices, np.int64), np.asarray(arm.indices, np.int64))
        state = State(layout, {name: floats(rows[name]) for name in rows.column_names[2:]})
        return cls(slot.dictionary, arm.dictionary, np.ones(len(layout), dtype=bool), state, {})

    def table(self) -> pa.Table:
        return pa.table(self.names() | {k: v for k, v in self.columns.items() if v.any()})

    @property
    def slot(self) -> Ints:
        return self.state.layout.slot.key

    @property
    def arm(self) -> Ints:
        return self.state.layout.arm.key

    @property
    def columns(self) -> Mapping[str, Floats]:
        return self.state.columns

    @cached_property
    def fallback(self) -> Bools:
        """Which pairs belong to a fallback slot."""
        if self.fallback_slots is None:
            return np.zeros(len(self.slot), dtype=bool)
        return self.fallback_slots[self.slot]

    def listed_numbers(self, name: str) -> Floats:
        """A column of the list, for each pair; NaN where it has none."""
        if self.listed is None or name not in self.listed.column_names:
            return np.full(len(self.slot), np.nan)
        return np.append(floats(self.listed[name]), np.nan)[self.row]

    @cached_property
    def _keys(self) -> Ints:
        return self.slot * len(self.arm_names) + self.arm

    def locate(self, table: pa.Table) -> Ints:
        """Each row's place among the pairs, by its slot and arm, or -1."""
        return self.place(
            codes(table["slot"], self.slot_names), codes(table["arm"], self.arm_names)
        )

    def place(self, slot: Ints, arm: Ints) -> Ints:
        if not len(self._keys):
            return np.full(len(slot), -1)
        keys = slot * len(self.arm_names) + arm
        places = np.minimum(np.searchsorted(self._keys, keys), len(self._keys) - 1)
        return np.where((slot >= 0) & (arm >= 0) & (self._keys[places] == keys), places, -1)

    def holds(self, table: pa.Table) -> Bools:
        """Which pairs have a row in the table."""
        places, found = self.locate(table), np.zeros(len(self.slot), dtype=bool)
        found[places[places >= 0]] = True
        return found

    def names(self, rows: Ints | Bools | slice = slice(None)) -> dict[str, pa.Array]:
        return {
            "slot": pa.DictionaryArray.from_arrays(
                self.slot[rows].astype(np.int32), self.slot_names
            ),
            "arm": pa.DictionaryArray.from_arrays(self.arm[rows].astype(np.int32), self.arm_names),
        }

    def with_live(self, live: Bools) -> "Pairs":
        return replace(self, live=live)

    def with_columns(self, columns: Mapping[str, Floats]) -> "Pairs":
        return replace(self, state=State(self.state.layout, columns))

    def take(self, rows: Bools) -> "Pairs":
        columns, limits = ({k: v[rows] for k, v in x.items()} for x in (self.columns, self.limits))
        layout = Layout(self.slot[rows], self.arm[rows], traits=self.state.layout.traits)
        state = State(layout, columns)
        row = None if self.row is None else self.row[rows]
        return replace(self, live=self.live[rows], state=state, limits=limits, row=row)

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


def gather_pairs(
    *evidence: pa.Table, listed: pa.Table | None = None, slots: pa.ChunkedArray | None = None
) -> Pairs:
    """Each table of `evidence` holds slot, arm and numbers; a number that none gives is 0.

    With no list, every pair is live. `slots` are further ones for the list to fill.
    """
    tables = evidence if listed is None else [*evidence, listed]
    slot_names = names_in(*(table["slot"] for table in tables), *([] if slots is None else [slots]))
    arm_names = names_in(*(table["arm"] for table in tables))
    if listed is not None and not len(slot_names) and not any(listed["start"].to_pylist()):
        slot_names = pa.array(["default"])
    width = max(len(arm_names), 1)
    seen = [codes(t["slot"], slot_names) * width + codes(t["arm"], arm_names) for t in evidence]
    wanted, rows = _expand(listed, slot_names, arm_names) if listed else (seen[0][:0], seen[0][:0])
    keys = np.sort(np.concatenate([*seen, wanted]))
    keys = keys[np.diff(keys, prepend=-1) > 0]
    live, limits, row = np.ones(len(keys), dtype=bool), {}, None
    if listed is not None:
        row = np.append(rows, -1)[_source_rows(keys, wanted)]
        live = np.append(np.asarray(listed["live"]), False)[row]
        limits = {
            name: np.append(floats(listed[name]), np.nan)[row]
            for name in LIMIT_COLUMNS
            if listed[name].null_count < listed.num_rows
        }
    columns: dict[str, Floats] = defaultdict(lambda: np.zeros(len(keys)))
    for table, given in zip(evidence, seen, strict=True):
        if numbers := [name for name in table.column_names if name not in ("slot", "arm")]:
            places = np.searchsorted(keys, given)
            for name in numbers:
                columns[name][places] = floats(table[name])
    state = State(Layout(keys // width, keys % width), dict(columns))
    features = features_of(listed, arm_names)
    return Pairs(slot_names, arm_names, live, state, limits, features, None, listed, row)


def features_of(listed: pa.Table | None, arm_names: pa.Array) -> dict[str, pa.Array]:
    """Each arm's features, from whichever of its rows give them."""
    features = {}
    for name in listed.column_names if listed else ():
        if listed and name.startswith(FEATURE):
            given = listed.select(["arm", name]).drop_null()
            row = pc.index_in(arm_names, given["arm"].combine_chunks().cast(pa.string()))
            features[name.removeprefix(FEATURE)] = given[name].take(row).combine_chunks()
    return features


def _source_rows(keys: Ints, given: Ints) -> Ints:
    """For each key, its last place in `given`, or -1."""
    rows = np.full(len(keys), -1)
    np.maximum.at(rows, np.searchsorted(keys, given), np.arange(len(given)))
    return rows


def _expand(listed: pa.Table, slot_names: pa.Array, arm_names: pa.Array) -> tuple[Ints, Ints]:
    """Keys and their rows. Rows for more slots come first, so that the most particular wins."""
    slot, arm = codes(listed["slot"], slot_names), codes(listed["arm"], arm_names)
    shared, own = np.flatnonzero(slot < 0), np.flatnonzero(slot >= 0)
    starts = listed["start"].take(shared).combine_chunks().cast(pa.string())
    order = np.asarray(pc.sort_indices(pc.binary_length(starts)))
    # Names are sorted, so those with one start are together. "}" follows the "|" that ends it.
    names = np.asarray(slot_names if pc.any(pc.not_equal(starts, "")).as_py() else [], dtype=object)
    texts = starts.take(order).to_pylist()
    first = np.searchsorted(names, np.array(texts, dtype=object))
    end = np.searchsorted(names, np.array([text[:-1] + "}" for text in texts], dtype=object))
    sizes = np.where([bool(text) for text in texts], end - first, len(slot_names)).astype(np.int64)
    slots = np.append(runs_from(first, sizes), slot[own])
    rows = np.append(shared[order].repeat(sizes), own)
    return slots * len(arm_names) + arm[rows], rows


NO_PAIRS = gather_pairs(pa.schema({"slot": pa.string(), "arm": pa.string()}).empty_table())
