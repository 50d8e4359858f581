"""An earlier run's rows, written again without some of its arms. This needs no model."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from estimator.allocation import allocate, reallocate
from estimator.allocation.draws import ranks, with_moments
from estimator.arrays import Bools, Floats
from estimator.pipeline.allocations import (
    by_position,
    instants,
    read_served,
    seconds,
    write_allocation,
)
from estimator.pipeline.draw import name_conflicts
from estimator.pipeline.history import read_posterior, write_posterior
from estimator.pipeline.pairs import gather_pairs
from estimator.pipeline.runs import SLOT_TABLES
from estimator.storage import Database, Sql

_DRAWS = ("draw_mean", "draw_sd", "draw_skew", "explore", "holdout")
_NO_SLOTS = pa.array([], pa.string())


class Reissue:
    """Say which `rows` stay and when they end, and then `write`."""

    def __init__(self, database: Database, run_id: int) -> None:
        self._database, self._source = database, run_id
        columns = ("position", "share", "min_share", "max_share", "rank", "ends_at", *_DRAWS)
        rows = read_served(database, run_id, *columns)
        self.slots = pc.unique(rows["slot"]).cast(pa.string())
        self.rows = rows.filter(rows["arm"].is_valid())
        self.stays = np.ones(self.rows.num_rows, dtype=bool)
        self.ends_at = seconds(self.rows["ends_at"])

    def changed_slots(self) -> pa.Array:
        same_end = np.isclose(self.ends_at, seconds(self.rows["ends_at"]), 0, 1e-3, equal_nan=True)
        return pc.unique(self.rows["slot"].filter(~(self.stays & same_end))).cast(pa.string())

    def write(
        self, run_id: int, *, without: pa.Array = _NO_SLOTS, draw_again: bool = False
    ) -> list[str]:
        """Gives the conflicts. What an arm leaves goes to the others in proportion to their shares,
        or with `draw_again` as their published draws would share it."""
        changed = self.changed_slots()
        self._copy_slots(run_id, pa.concat_arrays([changed, without]))
        self.copy("factor_rows", run_id)
        changed = changed.filter(pc.invert(pc.is_in(changed, without)))
        if not len(changed):
            return []
        which = _among(self.rows["slot"], changed)
        self._write_posterior(run_id, changed, self.rows.filter(which & self.stays))
        return self._write_allocation(run_id, which, draw_again)

    def copy(self, table: str, run_id: int, *, changed: bool = True) -> None:
        """With or without the rows of the slots that have `changed`."""
        database = self._database
        columns = [column for column in database.columns(table) if column != "run_id"]
        values = {"table": database.table(table), "columns": columns, "changed": changed}
        database.execute("publish/copy_run", source=self._source, run_id=run_id, **values)

    def _copy_slots(self, run_id: int, but: pa.Array) -> None:
        """These go back exactly as they were, so every key gets its old slate."""
        database = self._database
        database.execute("publish/changed_slots")
        database.insert(Sql("changed_slots"), pa.table({"slot": but}))
        for name in SLOT_TABLES:
            self.copy(name, run_id, changed=False)
        database.drop(Sql("changed_slots"))

    def _write_allocation(self, run_id: int, which: Bools, draw_again: bool) -> list[str]:
        rows = self.rows.drop_columns("ends_at").append_column("ends_at", [self.ends_at])
        rows, staying = rows.filter(which), rows.filter(which & self.stays)
        pairs = gather_pairs(rows.select(["slot", "arm"]))
        fallbacks = _among(pairs.slot_names, rows["slot"].filter(rows["fallback"]).unique())
        pairs = replace(pairs, live=pairs.holds(staying), fallback_slots=fallbacks)
        slot, positions = pairs.slot[pairs.live], pc.max(self.rows["position"]).as_py()

        def column(name: str) -> Floats:
            return by_position(rows, name, pairs, positions, np.nan)[pairs.live]

        shares, least = column("share"), column("min_share")
        draws = {name: column(name)[:, 0] for name in _DRAWS}
        if draw_again and len(slot) and not np.isnan(draws["explore"]).any():
            explore = np.zeros(len(pairs.slot_names))
            explore[slot] = draws["explore"]
            distribution = with_moments(*(draws[name] for name in _DRAWS[:3]))
            drawn = allocate(distribution, slot, explore=explore, positions=positions)
            shares[drawn.pair, drawn.position - 1] = drawn.share
        allocation = reallocate(shares, slot, min_share=least, max_share=column("max_share"))
        per_arm = {
            name: pa.array(values, from_pandas=True)
            for name, values in (draws | {"min_share": least[:, 0]}).items()
        }
        earlier = column("rank")[:, 0]
        per_arm["rank"] = pa.array(ranks(-earlier, slot), mask=np.isnan(earlier))
        per_arm["ends_at"] = instants(column("ends_at")[:, 0])
        every = np.ones(len(pairs.slot), dtype=bool)
        write_allocation(self._database, run_id, pairs, every, allocation, per_arm)
        return name_conflicts(pairs, allocation)

    def _write_posterior(self, run_id: int, slots: pa.Array, staying: pa.Table) -> None:
        rows = read_posterior(self._database, self._source).drop_columns("live")
        pairs = gather_pairs(rows.filter(_among(rows["slot"], slots)))
        if not len(pairs.slot):
            return
        pairs = pairs.with_live(pairs.holds(staying))
        best = pairs.columns["prob_best"] * pairs.live
        best = np.where(np.bincount(pairs.slot, best)[pairs.slot] > 0, best, pairs.live)
        np.divide(best, np.bincount(pairs.slot, best)[pairs.slot], out=best, where=pairs.live)
        columns = {**pairs.columns, "prob_best": best}
        write_posterior(self._database, run_id, pairs, np.arange(len(best)), columns)


def _among(names: pa.Array, wanted: pa.Array) -> Bools:
    return np.asarray(pc.is_in(names.cast(pa.string()), wanted.cast(pa.string())))
