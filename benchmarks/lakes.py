"""What a run asks of an object store: requests and bytes, counted in front of SeaweedFS.

python -m benchmarks.lakes
"""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.conformance.events import bandit, events
from tests.conformance.places import Delta, Iceberg, csv_text
from tests.servers.s3 import Bucket, Relay, environment, s3_server

FILES, COMMITS, ROWS_AN_HOUR = 3000, 120, 1000


def measure(name: str, folder: Path, relay: Relay, path: str, add, hours: int) -> None:
    project, cells = bandit(folder, {"path": path}), []
    for new in ([], [hours], []):
        list(map(add, new))
        relay.reset()
        project.run()
        cells.append(f"{len(relay.requests):,} and {relay.received / 1e3:,.0f} kB")
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    with s3_server() as port, Relay(port) as relay, TemporaryDirectory() as scratch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            del os.environ[name]
        os.environ.update(environment(relay.port))
        folders = [Path(scratch, name) for name in ("files", "delta", "iceberg")]
        list(map(Path.mkdir, folders))
        print("| Source | First run | One more hour | Nothing new |\n|---|---|---|---|")

        bucket = Bucket(port)

        def put(hour: int) -> None:
            bucket.put(f"day={hour // 24:03}/{hour % 24:02}.csv", csv_text(events([hour], 100)))

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(put, range(FILES)))
        measure(f"{FILES:,} CSV files", folders[0], relay, bucket.url, put, FILES)

        tables = Delta(Bucket(port).url), Iceberg(Bucket(port).url, scratch)
        for table, folder in zip(tables, folders[1:], strict=True):

            def append(hour: int, table=table) -> None:
                table.insert(events([hour], ROWS_AN_HOUR))

            list(map(append, range(COMMITS)))
            name = f"{type(table).__name__}, {COMMITS} commits"
            measure(name, folder, relay, table.url, append, COMMITS)


if __name__ == "__main__":
    main()
