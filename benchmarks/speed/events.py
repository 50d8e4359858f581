"""Synthetic click logs: one row per view, in time order, with text ids."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import duckdb

START = datetime(2024, 1, 1, tzinfo=UTC)

_EVENTS = """
SELECT
    $start + to_microseconds(CAST(i * $micros_apart AS BIGINT)) AS ts,
    'slot_' || slot AS slot,
    'arm_' || arm AS arm,
    CAST(hash(i, $seed + 2) % 100000 < 500 + hash(arm) % 600 + hash(slot, arm) % 400 AS INTEGER)
        AS click{ids}
FROM (
    SELECT i, hash(i, $seed) % $slots AS slot, hash(i + 0.5, $seed + 1) // 1024 % $arms AS arm
    FROM range($events) AS numbers(i)
)
"""


@dataclass(frozen=True)
class Traffic:
    slots: int
    events_a_period: int
    arms: int = 20
    has_ids: bool = False

    def write(self, file: Path, first_period: int, periods: int) -> Path:
        """Parquet, CSV or JSON Lines, by the file's ending."""
        file.parent.mkdir(parents=True, exist_ok=True)
        values = {
            "start": START + timedelta(hours=first_period),
            "micros_apart": 3.6e9 / self.events_a_period,
            "events": self.events_a_period * periods,
            "slots": self.slots,
            "arms": self.arms,
            "seed": 3 * first_period,
        }
        ids = ", md5($seed || ' ' || i) AS request" if self.has_ids else ""
        with duckdb.connect() as connection:
            connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            connection.execute(f"COPY ({_EVENTS.format(ids=ids)}) TO '{file}'", values)
        return file
