"""Seeded events, and a comparison of two bandits that got them by different ways."""

import random

import pytest

import estimator
from tests.project import hour

_KEYS = ("period_start", "slot", "position", "repeat", "arm")
_PER_RUN = {"run_id", "published_at"}


def hourly_counts(hours, slots=7, arms=4):
    rows = []
    for number in hours:
        chance = random.Random(number)
        rows += [
            (hour(number), f"slot {slot}", f"ad {arm}", 500, chance.randint(5, 20 + 3 * arm))
            for slot in range(slots)
            for arm in range(arms)
        ]
    return rows


def rows_of(project, table):
    rows = estimator.read(table, project.config).to_pylist()
    rows = [{name: row[name] for name in row if name not in _PER_RUN} for row in rows]
    return sorted(rows, key=lambda row: [str(row.get(key)) for key in _KEYS])


def assert_same_tables(project, twin, tables=("counts", "posterior", "allocation")):
    for table in tables:
        found, expected = rows_of(project, table), rows_of(twin, table)
        assert len(found) == len(expected) > 0, table
        for row, other in zip(found, expected, strict=True):
            for name, value in other.items():
                wanted = pytest.approx(value, 1e-7, 1e-9) if isinstance(value, float) else value
                assert row[name] == wanted, f"{table}.{name} is not {value} in {row}"
