"""The factors that pairs share. Each is a grouping of the pairs, so a new one is a list entry."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from estimator.arrays import Bools, Floats, Ints
from estimator.model.traits import NO_TRAITS, Traits, dense

Array = TypeVar("Array", Floats, Ints, Bools)

# How a factor's name starts, before that of its trait.
SUITS, ARM_TRAIT, SLOT_TRAIT = "arm×", "arm:", "slot:"


@dataclass(frozen=True, eq=False)
class Factor:
    name: str
    key: Ints  # each pair's group
    ranks: bool  # whether it can differ between the arms of one slot, and so reorder them

    @cached_property
    def size(self) -> int:
        return int(self.key.max(initial=-1)) + 1

    @cached_property
    def members(self) -> Ints:
        return np.maximum(np.bincount(self.key), 1)

    @cached_property
    def _starts(self) -> Ints | None:
        """Where the groups begin, if each is one run of pairs. Such sums are much quicker."""
        steps = np.diff(self.key, prepend=-1)
        return np.flatnonzero(steps) if ((steps == 0) | (steps == 1)).all() else None

    def sum(self, values: Floats) -> Floats:
        if self._starts is None:
            return np.bincount(self.key, values, self.size)  # type: ignore[return-value]
        return np.add.reduceat(values, self._starts)

    def highest(self, values: Floats) -> Floats:
        if self._starts is not None:
            return np.maximum.reduceat(values, self._starts)
        result = np.full(self.size, -np.inf)
        np.maximum.at(result, self.key, values)
        return result

    def mean(self, values: Floats, weights: Floats) -> Floats:
        """For each group; 0 where it has no weight."""
        return self.sum(weights * values) / np.maximum(self.sum(weights), 1e-300)

    def spread(self, values: Array) -> Array:
        """From groups to their pairs."""
        return values.repeat(self.members) if self._starts is not None else values.take(self.key)

    def total(self, values: Floats) -> Floats:
        """For each pair, the sum over its group."""
        return self.spread(self.sum(values))


class Worth(NamedTuple):
    """What each group of a factor adds to log CTR."""

    factor: Factor
    effect: Floats
    variance: Floats
    importance: float  # the standard deviation between groups


class _EachPair(Factor):
    def sum(self, values: Floats) -> Floats:
        return values

    def spread(self, values: Array) -> Array:
        return values


class Layout:
    """The pairs in play, ordered by slot and then arm, and their factors from fine to coarse.

    `factors` move from period to period. `pooled` adds those that stand still: what each trait is
    worth by itself. `copy` numbers bandits that share nothing, so that learning can try many
    parameters at once.
    """

    def __init__(
        self, slot: Ints, arm: Ints, copy: Ints | None = None, *, traits: Traits = NO_TRAITS
    ) -> None:
        self.traits = traits
        self.pair: Factor = _EachPair("pair", np.arange(len(slot)), ranks=True)
        self.arm = Factor("arm", arm, ranks=True)
        self.slot = Factor("slot", slot, ranks=False)
        self.level = Factor("level", np.zeros_like(slot) if copy is None else copy, ranks=False)
        self._parents: dict[tuple[str, str], Ints | None] = {}

    def __len__(self) -> int:
        return len(self.slot.key)

    @cached_property
    def factors(self) -> tuple[Factor, ...]:
        slot, arm = self.slot.key, self.arm.key
        suits = [
            Factor(SUITS + name, dense(arm * (codes.max(initial=0) + 1) + codes[slot]), ranks=True)
            for name, codes in self.traits.slot.items()
        ]
        return *_finest_first(suits), self.arm, self.slot, self.level

    @cached_property
    def pooled(self) -> tuple[Factor, ...]:
        of_arms, of_slots = (
            _finest_first(
                [Factor(prefix + name, codes[of.key], of.ranks) for name, codes in traits.items()]
            )
            for prefix, of, traits in (
                (ARM_TRAIT, self.arm, self.traits.arm),
                (SLOT_TRAIT, self.slot, self.traits.slot),
            )
        )
        return *self.factors[:-2], *of_arms, self.slot, *of_slots, self.level

    def with_traits(self, traits: Traits) -> "Layout":
        return Layout(self.slot.key, self.arm.key, traits=traits)

    def copies(self, count: int) -> "Layout":
        def tiled(codes: Ints) -> Ints:
            return np.ravel(codes + (codes.max() + 1) * np.arange(count)[:, None])

        traits = Traits(*({name: tiled(x) for name, x in side.items()} for side in self.traits))
        slot, arm, copy = (tiled(factor.key) for factor in (self.slot, self.arm, self.level))
        return Layout(slot, arm, copy, traits=traits)

    def parents(self, finer: Factor, coarser: Factor) -> Ints | None:
        """The coarser group that holds each finer one, or None if the two factors cross."""
        if (names := (finer.name, coarser.name)) not in self._parents:
            parents = np.zeros(finer.size, dtype=np.int64)
            parents[finer.key] = coarser.key
            nested = np.array_equal(parents[finer.key], coarser.key)
            self._parents[names] = parents if nested else None
        return self._parents[names]


def _finest_first(factors: list[Factor]) -> list[Factor]:
    return sorted(factors, key=lambda factor: -factor.size)
