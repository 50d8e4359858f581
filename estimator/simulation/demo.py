"""The demo's campaign: a simulated world, served from the tables of a real bandit."""

import csv
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

import estimator
from estimator.arrays import Bools, Floats
from estimator.simulation.loop import Batch
from estimator.simulation.worlds import Size, World, stationary

SLOTS = ("checkout", "search", "home")
ARMS = ("bundle", "free-shipping", "gift-card", "new-arrivals", "newsletter", "spring-sale")
HOURS = 48
WEARS_OUT_AT = HOURS // 2

SETTINGS = """\
# A simulated campaign, made by `estimator demo`.
database = "duckdb:///estimator.duckdb"
period = "1h"

[source]
path = "events/*.csv"
time = "hour"
slot = "placement"
arm = "ad"
views = "views"
clicks = "clicks"

[arms]
path = "arms.csv"

[allocation]
# Left out, this is learned and smaller. A steady 2% lets `evaluate` measure lift in two days.
explore = 0.02
"""


def demo_world(rng: np.random.Generator) -> tuple[World, str]:
    """A world whose best arm loses half its CTR midway, and that arm's name."""
    world = stationary(rng, Size(len(SLOTS), len(ARMS), HOURS, traffic=10))
    best = int(np.bincount(world.arm, world.ctr[0]).argmax())
    worn = (np.arange(HOURS)[:, None] >= WEARS_OUT_AT) & (world.arm == best)
    return replace(world, ctr=np.where(worn, world.ctr / 2, world.ctr)), ARMS[best]


class PipelinePolicy:
    """Does what an ad server and a scheduler would: reads `allocation`, logs, and runs.

    The campaign ends with the last whole hour, so its tables look live.
    """

    def __init__(self, world: World, config: Path, announce: Callable[[str], None]) -> None:
        self._config, self._announce, self._length = config, announce, world.period
        self.pairs = [(SLOTS[s], ARMS[a]) for s, a in zip(world.slot, world.arm, strict=True)]
        end = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
        self._start, self._hours_served = end - HOURS * world.period, 0
        self.views = self.clicks = 0

        config.write_text(SETTINGS, encoding="utf-8")
        (config.parent / "events").mkdir()
        self._write("arms.csv", [("slot", "arm"), *self.pairs])
        estimator.run(config, until=self._start)

    def shares(self, live: Bools) -> Floats:
        rows = estimator.read("allocation", self._config).to_pylist()
        share = {(row["slot"], row["arm"]): row["share"] for row in rows}
        return np.array([[share[pair]] for pair in self.pairs])

    def observe(self, batch: Batch) -> None:
        hour = self._start + self._hours_served * self._length
        rows = [
            (hour.isoformat(), *self.pairs[pair], int(views), int(clicks))
            for pair, views, clicks in zip(batch.pair, batch.views, batch.clicks, strict=True)
        ]
        header = ("hour", "placement", "ad", "views", "clicks")
        self._write(f"events/{hour:%Y-%m-%dT%H}.csv", [header, *rows])
        estimator.run(self._config, until=hour + self._length)

        self._hours_served += 1
        self.views += int(batch.views.sum())
        self.clicks += int(batch.clicks.sum())
        if self._hours_served % 4 == 0:
            totals = f"{self.views:,} views, {self.clicks:,} clicks"
            self._announce(f"Hour {self._hours_served} of {HOURS}: {totals}")

    def _write(self, name: str, rows: Iterable[Iterable[object]]) -> None:
        with (self._config.parent / name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(rows)
