"""The rows of `factors`."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from estimator.arrays import Ints
from estimator.keys import ANY
from estimator.model.factors import ARM_TRAIT, SLOT_TRAIT, SUITS, Factor, Worth
from estimator.model.quantiles import NORMAL_END
from estimator.pipeline.context import Values, trait_values
from estimator.pipeline.history import write_run
from estimator.pipeline.job import Job
from estimator.pipeline.pairs import Pairs


def write_worths(job: Job, run_id: int, pairs: Pairs, worths: Sequence[Worth]) -> None:
    values = trait_values(job.settings, pairs.slot_names, pairs.arm_names, pairs.features)
    if tables := [rows for worth in worths for rows in _rows(pairs, worth, *values)]:
        write_run(job.database, "factor_rows", run_id, pa.concat_tables(tables))


def _rows(pairs: Pairs, worth: Worth, of_slots: Values, of_arms: Values) -> Iterator[pa.Table]:
    factor, arms = worth.factor, pairs.arm_names.take
    member = _one_of_each(factor)
    if factor.name.startswith(ARM_TRAIT):
        values = of_arms[name := factor.name.removeprefix(ARM_TRAIT)].take
        yield _table(worth, name, member, values(pairs.arm[member]), None)
        each = _one_of_each(pairs.state.layout.arm)
        yield _table(
            worth, name, each, values(pairs.arm[each]), arms(pairs.arm[each]), inherited=True
        )
    elif factor.name.startswith((SLOT_TRAIT, SUITS)):
        name = factor.name.removeprefix(SUITS if factor.ranks else SLOT_TRAIT)
        value = _known(of_slots[name].take(pairs.slot[member]))
        if pc.count_distinct(value).as_py() > 1:  # else there is nothing to compare
            arm = arms(pairs.arm[member]) if factor.ranks else None
            yield _table(worth, name, member, value, arm)
    else:
        yield _table(worth, factor.name, member, None, arms(pairs.arm[member]))


def _one_of_each(factor: Factor) -> Ints:
    member = np.full(factor.size, -1)
    member[factor.key] = np.arange(len(factor.key))
    return member[member >= 0]


def _table(
    worth: Worth,
    name: str,
    member: Ints,
    value: pa.Array | None,
    arm: pa.Array | None,
    *,
    inherited: bool = False,
) -> pa.Table:
    group, none = worth.factor.key[member], pa.nulls(len(member), pa.string())
    effect, reach = worth.effect[group], NORMAL_END * np.sqrt(worth.variance[group])
    rows = pa.table(
        {
            "factor": pa.repeat(name, len(member)),
            "value": none if value is None else value.cast(pa.string()),
            "arm": none if arm is None else arm,
            "lift": np.exp(effect),
            "lift_low": np.exp(effect - reach),
            "lift_high": np.exp(effect + reach),
            "importance": np.full(len(member), worth.importance),
            "inherited": np.full(len(member), inherited),
        }
    )
    return rows if value is None else rows.filter(value.is_valid())


def _known(values: pa.Array) -> pa.Array:
    """A fallback's `*` is no value."""
    return pc.if_else(pc.equal(values, ANY), None, values)
