"""How fast Trino rolls events up, beside its own bare GROUP BY.

    python -m benchmarks.trino_rollup [--millions 10]

Starts the local cluster of scripts/trino_cluster.py, so `trino-server` must be on PATH.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from estimator.pipeline import perform, roll_up
from estimator.settings import load_settings
from estimator.storage import Sql, connect, parse_url
from scripts.trino_cluster import Cluster, trino_cluster

SLOTS, ARMS, HOURS, REPEATS = 100, 20, 24, 3

SETTINGS = """
[source]
database = "{url}"
table = "ads.events"
time = "ts"
slot = "placement"
arm = "ad"
clicks = "clicked"
"""
FILL = """
CREATE TABLE ads.events WITH (partitioning = ARRAY['hour(ts)']) AS
SELECT
    CAST(from_unixtime(1709251200 + n * {seconds} / {events}, 'UTC')
        AS timestamp(6) with time zone) AS ts,
    'slot-' || CAST(random({slots}) AS varchar) AS placement,
    'ad-' || CAST(random({arms}) AS varchar) AS ad,
    random() < 0.02 AS clicked
FROM (
    SELECT high * 10000 + low AS n
    FROM UNNEST(sequence(0, {events} / 10000 - 1)) AS highs(high)
    CROSS JOIN UNNEST(sequence(0, 9999)) AS lows(low)
)
"""
BARE = """
SELECT date_trunc('hour', ts), placement, ad, count(*), count_if(clicked)
FROM ads.events GROUP BY 1, 2, 3
"""


def best_seconds(work: Callable[[], object]) -> float:
    """The first repeat also warms Java up."""
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def measure(cluster: Cluster, events: int) -> dict[str, float]:
    def first_roll_up() -> None:
        with tempfile.TemporaryDirectory() as folder:
            config = Path(folder, "estimator.toml")
            config.write_text(SETTINGS.format(url=cluster.url))
            perform(load_settings(config), [roll_up])

    with connect(parse_url(cluster.url, Path())) as trino:
        trino.result(Sql("CREATE SCHEMA ads"))
        trino.result(Sql(FILL.format(events=events, seconds=HOURS * 3600, slots=SLOTS, arms=ARMS)))
        return {
            "Bare `GROUP BY`, fetched": best_seconds(lambda: trino.rows(Sql(BARE))),
            "Roll-up, into DuckDB": best_seconds(first_roll_up),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=int, default=10, help="of events")
    events = parser.parse_args().millions * 10**6
    with trino_cluster() as cluster:
        timings = measure(cluster, events)
    print(f"{events:,} events, {SLOTS} slots × {ARMS} arms, {HOURS} periods; best of {REPEATS}.\n")
    print("| Work | Seconds | Million events a second |\n|---|---|---|")
    for work, seconds in timings.items():
        print(f"| {work} | {seconds:.1f} | {events / seconds / 1e6:.2f} |")


if __name__ == "__main__":
    main()
