"""Slots for the combinations not yet seen: `home|phone|*`, `home|*|*` and `*|*|*`.

They have no evidence of their own, and are drawn like any other slot. A list says which arms they
have. With no list, they have those that most of their slots have.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from estimator.arrays import Floats, Ints, runs_from
from estimator.keys import ANY, split_key
from estimator.model.sample import squares
from estimator.pipeline.context import described, part_names, parts_of
from estimator.pipeline.pairs import Pairs, codes, gather_pairs
from estimator.settings import Settings

_ESTABLISHED = 1000  # views, from which all slots have the same say in their fallbacks' arms
_OVERDUE = 5  # views that a slot should have given an arm by now, if it could show it at all


def in_context(settings: Settings, pairs: Pairs, listed: pa.Table | None) -> Pairs:
    """The pairs to draw: with the fallback slots' added, and the traits of all."""
    if count := len(part_names(settings.source.slot, "slot")):
        starts = _starts(pairs.slot_names, count)
        if listed is None:
            pairs = _with_common_arms(pairs, starts, lend=settings.model.pools)
        else:
            named = pc.unique(listed["start"]).drop_null().to_pylist()
            named = [_padded(start, count) for start in named]
            more = [*starts, pa.array(named, pa.string())]
            pairs = gather_pairs(pairs.table(), listed=listed, slots=pa.chunked_array(more))
        seen = np.bincount(pairs.slot, pairs.state["gamma"], len(pairs.slot_names)) > 0
        stands_in = np.asarray(pc.ends_with(pairs.slot_names, f"|{ANY}")) & ~seen
        pairs = replace(pairs, fallback_slots=stands_in)
        if not settings.model.pools:
            pairs = _with_summed_evidence(pairs, count)
    return described(settings, pairs)


def _padded(start: str, count: int) -> str:
    return start + "|".join([ANY] * (count + 1 - len(split_key(start))))


def _starts(slots: pa.Array, count: int) -> list[pa.Array]:
    """Each slot's fallbacks, from the longest start to none."""
    parts = parts_of(slots, count)
    stars = pc.if_else(parts[0].is_valid(), ANY, None)
    return [
        pc.binary_join_element_wise(*parts[:kept], *[stars] * (count - kept), "|")
        for kept in reversed(range(count))
    ]


def _with_common_arms(pairs: Pairs, starts: list[pa.Array], *, lend: bool) -> Pairs:
    """With `lend`, a slot too thin to have shown all its fallback's arms gets the rest."""
    width, views = len(pairs.arm_names), pairs.state["views_seen"] * pairs.live
    slot_views = np.bincount(pairs.slot, views, len(pairs.slot_names))
    say, added = np.minimum(slot_views, _ESTABLISHED), []
    for names in starts:
        encoded = names.dictionary_encode(null_encoding="encode")
        start = np.asarray(encoded.indices, dtype=np.int64)
        keys, member = np.unique(start[pairs.slot] * width + pairs.arm, return_inverse=True)
        votes = np.bincount(member, say[pairs.slot] * pairs.live)
        common = 2 * votes > np.bincount(start, say)[keys // width]
        of_start, arm = np.divmod(keys[common], width)
        added.append(_names(encoded.dictionary, of_start, pairs.arm_names, arm))
        if lend:
            strays = np.bincount(pairs.slot, pairs.live & ~common[member], len(start))
            share = np.bincount(member, views)[common] / np.bincount(start, slot_views)[of_start]
            shown, offered = np.bincount(pairs.slot, pairs.live, len(start)), np.bincount(of_start)
            short = shown < np.append(offered, np.zeros(len(start)))[start]
            slot, at = _each_with_each(np.flatnonzero(short & (strays == 0)), start, of_start)
            excused = slot_views[slot] * share[at] < _OVERDUE
            added.append(_names(pairs.slot_names, slot[excused], pairs.arm_names, arm[at[excused]]))
    every = gather_pairs(pairs.table(), pa.concat_tables(added).drop_null())
    live = np.ones(len(every.slot), dtype=bool)
    live[every.locate(pa.table(pairs.names(~pairs.live)))] = False
    return every.with_live(live)


def _each_with_each(slots: Ints, start: Ints, of_start: Ints) -> tuple[Ints, Ints]:
    """Each of the slots, beside each place in the sorted `of_start` that holds its start."""
    first, end = (np.searchsorted(of_start, start[slots], side) for side in ("left", "right"))
    return slots.repeat(end - first), runs_from(first, end - first)


def _names(slot_names: pa.Array, slot: Ints, arm_names: pa.Array, arm: Ints) -> pa.Table:
    return pa.table({"slot": slot_names.take(slot), "arm": arm_names.take(arm)})


def _with_summed_evidence(pairs: Pairs, count: int) -> Pairs:
    """A model that does not pool serves a fallback from the sums of its slots."""
    state, size = pairs.state, len(pairs.slot)
    places = np.concatenate(
        [
            pairs.place(codes(pa.chunked_array([names]), pairs.slot_names)[pairs.slot], pairs.arm)
            for names in _starts(pairs.slot_names, count)
        ]
    )
    member = np.tile(np.arange(size), count)[kept := (places >= 0) & pairs.fallback[places]]

    def summed(values: Floats) -> Floats:
        return np.asarray(np.bincount(places[kept], values, size), dtype=np.float64)

    names = ("alpha", "gamma", "effective_gamma", "outcomes")
    sums = {name: summed(state[name][member]) for name in names}
    centre = (sums["alpha"] / np.maximum(sums["gamma"], 1e-300))[places[kept]]
    apart = squares(state["alpha"][member], state["gamma"][member], centre)
    sums["spread"] = summed(state["spread"][member] + apart)
    return pairs.with_columns({**pairs.columns, **{f"lent_{k}": v for k, v in sums.items()}})
