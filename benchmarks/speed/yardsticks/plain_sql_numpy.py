"""One period by plain SQL, then 10,000 NumPy draws slot by slot.

Arguments: the events, the DuckDB file, and "draw" unless only the state is wanted.
"""

import sys

import duckdb
import numpy as np
import pyarrow as pa

DRAWS = 10_000

events, file, *draw = sys.argv[1:]
connection = duckdb.connect(file)
connection.execute(
    f"""CREATE TABLE IF NOT EXISTS state (slot TEXT, arm TEXT, alpha DOUBLE, gamma DOUBLE);
    CREATE OR REPLACE TABLE state AS
    SELECT slot, arm, sum(alpha) AS alpha, sum(gamma) AS gamma
    FROM (
        SELECT slot, arm, 0.95 * alpha AS alpha, 0.95 * gamma AS gamma FROM state
        UNION ALL SELECT slot, arm, click, 1 FROM '{events}'
    ) GROUP BY ALL"""
)
if draw:
    state = connection.sql("FROM state ORDER BY slot, arm").to_arrow_table()
    shape, scale = 1 + state["alpha"].to_numpy(), 1 / (100 + state["gamma"].to_numpy())
    slot = state["slot"].combine_chunks().dictionary_encode().indices.to_numpy()
    generator, shares = np.random.default_rng(0), []
    for rows in np.split(np.arange(len(slot)), np.flatnonzero(np.diff(slot)) + 1):
        winners = generator.gamma(shape[rows], scale[rows], (DRAWS, len(rows))).argmax(axis=1)
        shares.append(np.bincount(winners, minlength=len(rows)) / DRAWS)
    drawn = state.select(["slot", "arm"]).append_column("share", pa.array(np.concatenate(shares)))
    connection.register("drawn", drawn)
    connection.execute("CREATE OR REPLACE TABLE allocation AS FROM drawn")
connection.close()
