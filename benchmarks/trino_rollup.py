"""A first roll-up and one more hour in Trino, each beside its own bare GROUP BY.

    python -m benchmarks.trino_rollup [--thousands 500]

Starts the local cluster of scripts/trino_cluster.py, so `trino-server` must be on PATH.
"""

import argparse
import os
import tempfile
from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path

from benchmarks.speed.events import START
from benchmarks.speed.measure import COMMAND, Timing, median, print_table, timed, yardstick
from estimator.storage import Sql, connect, parse_url
from scripts.trino_cluster import Cluster, trino_cluster

SLOTS, ARMS, HOURS, REPEATS = 100, 20, 49, 3

SETTINGS = """
[source]
database = "{url}"
table = "ads.events"
time = "ts"
slot = "placement"
arm = "ad"
clicks = "clicked"
"""
CREATE = """
CREATE TABLE ads.events (
    ts timestamp(6) with time zone, placement varchar, ad varchar, clicked boolean
)
WITH (partitioning = ARRAY['hour(ts)'])
"""
FILL = """
INSERT INTO ads.events
SELECT
    from_unixtime({start} + (high * 1000 + low) * 3.6e0 / {thousands} + 3600 * hour, 'UTC'),
    'slot-' || CAST(random({slots}) AS varchar),
    'ad-' || CAST(random({arms}) AS varchar),
    random() < 0.02
FROM UNNEST(sequence({first}, {last})) AS hours(hour)
CROSS JOIN UNNEST(sequence(0, {thousands} - 1)) AS highs(high)
CROSS JOIN UNNEST(sequence(0, 999)) AS lows(low)
"""


def measure(cluster: Cluster, folder: Path, thousands: int) -> Iterator[tuple[object, ...]]:
    def send(statement: str) -> None:
        with connect(parse_url(cluster.url, folder)) as trino:
            trino.result(Sql(statement))

    def fill(first: int, last: int) -> None:
        sizes = {"thousands": thousands, "slots": SLOTS, "arms": ARMS}
        send(FILL.format(start=int(START.timestamp()), first=first, last=last, **sizes))

    def watched(work: Callable[[], Timing]) -> tuple[Timing, int]:
        """And the rows that Trino read for it."""
        known = {query["queryId"] for query in cluster.get("query")}
        timing = work()
        new = [query["queryId"] for query in cluster.get("query") if query["queryId"] not in known]
        stats = [cluster.get(f"query/{name}")["queryStats"] for name in new]
        return timing, sum(each["physicalInputPositions"] for each in stats)

    def both(since: int) -> tuple[tuple[Timing, int], tuple[Timing, int]]:
        start = START + timedelta(hours=since)
        return (
            watched(lambda: timed(COMMAND, "run", folder=folder)),
            watched(lambda: yardstick("bare_trino", cluster.url, start)),
        )

    def row(work: str, pairs: list[tuple[tuple[Timing, int], ...]]) -> tuple[object, ...]:
        (ours, our_rows), (bare, its_rows) = map(median, zip(*pairs, strict=True))
        ratio = f"{ours.seconds / bare.seconds:.2f}× its time"
        return work, ours, f"{our_rows:,}", bare, f"{its_rows:,}", ratio

    (folder / "estimator.toml").write_text(SETTINGS.format(url=cluster.url))
    send("CREATE SCHEMA ads")
    send(CREATE)
    fill(0, HOURS - 1)
    yardstick("bare_trino", cluster.url, START)  # warms Java up
    yield row(f"First run, {HOURS} hours", [both(0)])
    pairs = []
    for hour in range(HOURS, HOURS + REPEATS):
        fill(hour, hour)
        pairs.append(both(hour))
    yield row("One more hour, look-back full", pairs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--thousands", type=int, default=500, help="of events an hour")
    thousands = parser.parse_args().thousands
    print(
        f"{1000 * thousands:,} events an hour, {SLOTS} slots × {ARMS} arms. Whole processes; on "
        f"each side a coordinator, two workers and the client share {os.cpu_count()} cores."
    )
    header = "Work", "ctr-estimator", "Rows read", "Bare `GROUP BY`, fetched", "Rows read", "Ratio"
    with trino_cluster() as cluster, tempfile.TemporaryDirectory() as folder:
        print_table(header, measure(cluster, Path(folder), thousands))


if __name__ == "__main__":
    main()
