"""The traits of slots and arms, from the parts of their names and the list's features."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from estimator.arrays import Ints
from estimator.keys import PART
from estimator.model.interface import State
from estimator.model.traits import Traits
from estimator.pipeline.pairs import Pairs
from estimator.settings import Settings
from estimator.settings.source import KeyMapping, key_parts

Values = Mapping[str, pa.Array]  # under each trait's name, its value for each slot or arm


def part_names(mapping: KeyMapping | None, key: str) -> list[str]:
    """No names unless the key is composite. An expression is named by its place."""
    parts = key_parts(mapping)
    names = [p if isinstance(p, str) else f"{key} part {at}" for at, p in enumerate(parts, 1)]
    return names if len(names) > 1 else []


def parts_of(names: pa.Array, count: int) -> list[pa.Array]:
    """Still escaped, and null for a name that has another number of parts."""
    if not count:
        return []
    pattern = r"\|".join(f"(?P<p{at}>{PART})" for at in range(count))
    return list(pc.extract_regex(names, f"^{pattern}$").flatten())


def trait_values(
    settings: Settings, slots: pa.Array, arms: pa.Array, features: Values
) -> tuple[Values, Values]:
    def by_name(names: pa.Array, parts: list[str]) -> dict[str, pa.Array]:
        found = zip(parts, parts_of(names, len(parts)), strict=True)
        return {name: pc.replace_substring_regex(x, r"\\(?s:(.))", r"\1") for name, x in found}

    return (
        by_name(slots, part_names(settings.source.slot, "slot")),
        {**features, **by_name(arms, part_names(settings.source.arm, "arm"))},
    )


def traits_of(settings: Settings, slots: pa.Array, arms: pa.Array, features: Values) -> Traits:
    values = trait_values(settings, slots, arms, features)
    return Traits(*({name: _codes(each) for name, each in side.items()} for side in values))


def described(settings: Settings, pairs: Pairs) -> Pairs:
    """With the traits in their layout."""
    traits = traits_of(settings, pairs.slot_names, pairs.arm_names, pairs.features)
    if not any(traits):
        return pairs
    return replace(pairs, state=State(pairs.state.layout.with_traits(traits), pairs.columns))


def _codes(values: pa.Array) -> Ints:
    """A value that is missing is like no other."""
    encoded = values.dictionary_encode()
    codes = np.array(encoded.indices.fill_null(-1), dtype=np.int64)
    codes[codes < 0] = len(encoded.dictionary) + np.arange(values.null_count)
    return codes
