"""Why listed arms were not live in a publication. The list itself keeps no history."""

from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from estimator.pipeline.allocations import instants
from estimator.pipeline.history import write_run
from estimator.pipeline.pairs import floats
from estimator.storage import Database


def write_idle_arms(database: Database, run_id: int, listed: pa.Table, now: datetime) -> None:
    idle = listed.filter(pc.invert(listed["live"]))
    if not idle.num_rows:
        return
    starts, ends = floats(idle["starts_at"]).copy(), floats(idle["ends_at"]).copy()
    starts[starts <= now.timestamp()] = ends[ends > now.timestamp()] = float("nan")
    names = {name: idle[name].cast(pa.string()) for name in ("slot", "start", "arm")}
    rows = pa.table(names | {"starts_at": instants(starts), "ends_at": instants(ends)})
    write_run(database, "idle_rows", run_id, rows)
