"""The world of the public banner file: its real daily CTRs and traffic."""

import os
from datetime import timedelta
from pathlib import Path

import duckdb
import numpy as np

from estimator.simulation.worlds import World

# Below this, a day's observed CTR is mostly sampling noise, and no truth to play against.
MIN_VIEWS = 1_000

DAILY_COUNTS = """
SELECT
    strptime('2020 ' || month || ' ' || day, '%Y %B %d')::DATE - DATE '2020-04-01' AS period,
    placement, banner, sum(displays)::DOUBLE AS views, sum(clicks)::DOUBLE AS clicks
FROM read_csv($path, nullstr = ['', '#N/A'])
WHERE placement IS NOT NULL
GROUP BY ALL
HAVING views >= $min_views
"""


def banner_world(traffic: float = 1.0) -> World:
    """A banner is live in a placement on the days when it had at least MIN_VIEWS there."""
    folder = os.environ.get("ESTIMATOR_TEST_DATA")
    if folder is None:
        raise SystemExit("Set ESTIMATOR_TEST_DATA to the folder that holds banners_daily.csv.gz.")
    arguments = {"path": str(Path(folder) / "banners_daily.csv.gz"), "min_views": MIN_VIEWS}
    with duckdb.connect() as connection:
        rows = connection.execute(DAILY_COUNTS, arguments).fetchnumpy()
    slot = np.unique(rows["placement"], return_inverse=True)[1]
    arm = np.unique(rows["banner"], return_inverse=True)[1]
    pairs, pair = np.unique(np.column_stack([slot, arm]), axis=0, return_inverse=True)
    period = rows["period"]

    ctr = np.zeros((period.max() + 1, len(pairs)))
    ctr[period, pair] = rows["clicks"] / rows["views"]
    live = np.zeros(ctr.shape, dtype=bool)
    live[period, pair] = True
    requests = np.zeros((len(ctr), slot.max() + 1))
    np.add.at(requests, (period, slot), rows["views"])
    return World(pairs[:, 0], pairs[:, 1], ctr, live, requests * traffic, timedelta(days=1))
