"""The bare GROUP BY of one period, and a binary COPY of ready-made rows into unindexed tables.

Arguments: the URL, the period's start, and a folder of <table>.copy files.
"""

import sys
from pathlib import Path

import psycopg

url, start, folder = sys.argv[1:]
with psycopg.connect(url) as connection:
    # The same session settings as the product's.
    connection.execute("SET TimeZone = 'UTC'; SET work_mem = '256MB'; SET jit = off")
    connection.execute(
        f"""CREATE TABLE bare.counts AS
        SELECT date_bin('1 hour', ts, '2000-01-01') AS period, slot, arm, count(*) AS views,
            sum(click) AS clicks
        FROM events WHERE ts >= '{start}' GROUP BY 1, 2, 3"""
    )
    for file in Path(folder).glob("*.copy"):
        statement = f"COPY bare.{file.stem} FROM STDIN (FORMAT binary)"
        with connection.cursor().copy(statement) as copy, file.open("rb") as rows:
            while block := rows.read(1 << 20):
                copy.write(block)
