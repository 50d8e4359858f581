"""The bare engine: one GROUP BY into a new file. Arguments: the events, the file."""

import sys
from pathlib import Path

import duckdb

events, file = sys.argv[1:]
Path(file).unlink(missing_ok=True)
with duckdb.connect(file) as connection:
    # Integer arithmetic, since date_trunc on a zoned time is slower.
    connection.execute(
        f"""CREATE TABLE counts AS
        SELECT epoch_us(ts) // 3600000000 AS period, slot, arm, count(*) AS views,
            sum(click) AS clicks
        FROM '{events}' GROUP BY ALL"""
    )
