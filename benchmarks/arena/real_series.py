"""Worlds of real daily CTRs and traffic, from public files."""

import os
from datetime import timedelta
from functools import cache
from pathlib import Path

import duckdb
import numpy as np
from numpy.random import Generator

from estimator.arrays import Bools, Floats, Ints
from estimator.simulation.worlds import World

# Below this, a day's observed CTR is mostly sampling noise, and no truth to play against.
MIN_VIEWS = 1_000
YEAR = 365

DAILY_COUNTS = {
    "banners_daily.csv.gz": """
        SELECT
            strptime('2020 ' || month || ' ' || day, '%Y %B %d')::DATE - DATE '2020-04-01'
                AS period,
            placement AS slot, banner AS arm, sum(displays) AS views, sum(clicks) AS clicks
        FROM read_csv($path, nullstr = ['', '#N/A'])
        WHERE placement IS NOT NULL
        GROUP BY ALL
    """,
    "advertisers_daily.csv.gz": """
        SELECT
            date - DATE '2019-01-01' AS period,
            0 AS slot, advertiser AS arm, impressions AS views, clicks
        FROM read_csv($path)
    """,
}


def banner_world(traffic: float) -> World:
    """A banner is live in a placement on the days when it had at least MIN_VIEWS there."""
    return _world(*_counts("banners_daily.csv.gz"), traffic)


def advertiser_world(rng: Generator, traffic: float) -> World:
    """A year of the advertisers that had MIN_VIEWS on nine days in ten, as one slot's arms.

    Each series is scaled to the same mean CTR, so that the lead changes hands.
    """
    slot, _, views, clicks = _counts("advertisers_daily.csv.gz")
    first = rng.integers(len(views) - YEAR)
    views, clicks = views[first : first + YEAR], clicks[first : first + YEAR]
    steady: Bools = (views > 0).mean(axis=0) >= 0.9
    views, clicks = views[:, steady], clicks[:, steady]
    mean = (clicks / np.maximum(views, 1)).sum(axis=0) / (views > 0).sum(axis=0)
    clicks = clicks * clicks.sum() / views.sum() / mean
    return _world(slot[steady], np.arange(steady.sum()), views, clicks, traffic)


@cache
def _counts(name: str) -> tuple[Ints, Ints, Floats, Floats]:
    """Each pair's slot and arm; and views and clicks as [days, pairs]."""
    folder = os.environ.get("ESTIMATOR_TEST_DATA")
    if folder is None:
        raise SystemExit(f"Set ESTIMATOR_TEST_DATA to the folder that holds {name}.")
    query = f"FROM ({DAILY_COUNTS[name]}) WHERE views >= {MIN_VIEWS}"
    with duckdb.connect() as connection:
        rows = connection.execute(query, {"path": str(Path(folder) / name)}).fetchnumpy()
    codes = [np.unique(rows[key], return_inverse=True)[1] for key in ("slot", "arm")]
    pairs, pair = np.unique(np.column_stack(codes), axis=0, return_inverse=True)
    views, clicks = counts = np.zeros((2, rows["period"].max() + 1, len(pairs)))
    counts[:, rows["period"], pair] = rows["views"], rows["clicks"]
    return pairs[:, 0], pairs[:, 1], views, clicks


def _world(slot: Ints, arm: Ints, views: Floats, clicks: Floats, traffic: float) -> World:
    requests = np.array([np.bincount(slot, day) for day in views])
    ctr = clicks / np.maximum(views, 1)
    return World(slot, arm, ctr, views > 0, requests * traffic, timedelta(days=1))
