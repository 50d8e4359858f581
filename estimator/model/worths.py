"""What each arm, part and attribute is worth beside its peers, for people to read.

Counts cannot tell an arm that is good from one that suits every device, so each effect is given as
a difference from the average of its kind, as in an analysis of variance.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from estimator.arrays import Bools, Floats, Ints
from estimator.model.effects import Effects, Term
from estimator.model.factors import ARM_TRAIT, SLOT_TRAIT, SUITS, Factor, Layout, Worth

_MOST_EXACT = 1500  # effects; past that, the doubts of each are taken as independent


def worths(
    layout: Layout, lasting: Mapping[int, Term], effects: Effects, solved: Floats, seen: Bools
) -> list[Worth]:
    """`lasting` holds the terms that are no moves, by their place among those of `effects`."""
    exact = any(layout.traits) and effects.size - layout.slot.size <= _MOST_EXACT
    errors = effects.joint_errors(apart_from=layout.slot) if exact else effects.errors()
    told = [factor for factor in layout.pooled if factor not in (layout.slot, layout.level)]
    raw = {  # the first column is the mean, and the rest its error
        term.factor.name: np.column_stack([solved[effects.parts[at]], errors[at]]) * term.loading[0]
        for at, term in lasting.items()
        if term.factor in told
    }
    found = _contrasts(layout, told, raw if exact else {k: v[:, :1] for k, v in raw.items()}, seen)
    deviations = {term.factor.name: float(term.loading[0]) for term in lasting.values()}
    return [
        Worth(
            factor,
            found[factor.name][:, 0],
            ((found if exact else raw)[factor.name][:, 1:] ** 2).sum(axis=1),
            deviations[factor.name],
        )
        for factor in told
        if deviations[factor.name] > 0
    ]


def _contrasts(
    layout: Layout, told: Sequence[Factor], raw: Mapping[str, Floats], seen: Bools
) -> dict[str, Floats]:
    found, by_name = dict(raw), {factor.name: factor for factor in told}
    weights = {f.name: (f.sum(seen.astype(float)) > 0).astype(float) for f in told}

    def move_average(finer: Factor, coarser: Factor) -> None:
        parent = layout.parents(finer, coarser)
        assert parent is not None
        average = _average(found[finer.name], weights[finer.name], parent, coarser.size)
        found[finer.name] = found[finer.name] - average[parent]
        found[coarser.name] = found[coarser.name] + average

    for factor in told:
        if factor.name.startswith(SUITS):
            move_average(factor, layout.arm)
            move_average(factor, by_name[SLOT_TRAIT + factor.name.removeprefix(SUITS)])
        elif factor.name.startswith(ARM_TRAIT):  # an arm's worth includes that of its traits
            found["arm"] = found["arm"] + raw[factor.name][layout.parents(layout.arm, factor)]
    return {
        f.name: found[f.name] - _average(found[f.name], weights[f.name], np.zeros(f.size, int), 1)
        for f in told
    }


def _average(rows: Floats, weights: Floats, group: Ints, groups: int) -> Floats:
    sums = np.zeros((groups, rows.shape[1]))
    np.add.at(sums, group, rows * weights[:, None])
    return sums / np.maximum(np.bincount(group, weights, groups), 1)[:, None]
