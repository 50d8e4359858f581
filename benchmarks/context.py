"""An hourly run with parts and features, beside one without: `python -m benchmarks.context`.

Both have the same pairs, counts and list of arms, on DuckDB.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.speed.measure import COMMAND, median, print_table, timed
from tests.project import Project, hour

DEVICES, COUNTRIES, ARMS = 5, 25, 20
EARLIER_HOURS, TIMED_HOURS = 6, 5


def hours(pages):
    """Counts in which arms differ, and suit some devices and countries."""
    rng = np.random.default_rng(0)
    page, device, country, arm = np.indices((pages, DEVICES, COUNTRIES, ARMS)).reshape(4, -1)
    effects = rng.normal(0, 0.3, pages)[page] + rng.normal(0, 0.2, ARMS)[arm]
    effects += rng.normal(0, 0.2, (DEVICES, ARMS))[device, arm]
    effects += rng.normal(0, 0.1, (COUNTRIES, ARMS))[country, arm]
    ctr = 0.02 * np.exp(effects + rng.normal(0, 0.1, len(arm)))
    keys = {"page": page, "device": device, "country": country, "arm": arm}
    keys["slot"] = (page * DEVICES + device) * COUNTRIES + country
    names = {name: pa.array(codes).cast(pa.string()) for name, codes in keys.items()}
    for at in range(EARLIER_HOURS + TIMED_HOURS):
        views = 1 + rng.poisson(30, len(arm))
        counts = {"views": views, "clicks": rng.poisson(views * ctr)}
        yield pa.table({"ts": pa.repeat(hour(at), len(arm)), **names, **counts})


def bandit(folder, slot, **arms):
    folder.mkdir()
    project = Project(folder)
    project.configure({"path": "../*.parquet", "slot": slot}, arms={"path": "ads.csv", **arms})
    ads = [(arm, f"maker {arm % 5}", f"kind {arm // 5}") for arm in range(ARMS)]
    project.write("ads.csv", ads, ("arm", "advertiser", "category"))
    return folder


def compare(scratch, pages):
    parts, features = ["page", "device", "country"], ["advertiser", "category"]
    both = bandit(scratch / "parts", parts, features=features), bandit(scratch / "plain", "slot")
    times = []
    for at, counts in enumerate(hours(pages), 1):
        pq.write_table(counts, scratch / f"{at}.parquet")
        if at >= EARLIER_HOURS:
            times.append([timed(COMMAND, "run", folder=folder) for folder in both])
    ours, plain = map(median, zip(*times[1:], strict=True))
    return f"{counts.num_rows:,}", ours, plain, f"{ours.seconds / plain.seconds:.2f}×"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=40)
    with TemporaryDirectory() as scratch:
        row = compare(Path(scratch), parser.parse_args().pages)
    print_table(("Pairs", "Three parts and two features", "Without", "Ratio"), [row])


if __name__ == "__main__":
    main()
