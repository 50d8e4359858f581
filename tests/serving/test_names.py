"""Composite slots: their spelling, and the stand-ins for those never seen."""

from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum
from uuid import UUID

import numpy as np
import pytest

from estimator.serving import Allocations, slot_name
from tests.project import TABLE, hour
from tests.serving.published import assert_follows, segments

TOKYO = timezone(timedelta(hours=9))
Device = Enum("Device", {"PHONE": "phone"}, type=str)
VALUES = {
    "BOOLEAN": [True, False, np.True_, None],
    "BIGINT": [7, -7, 2**60, np.int32(5), None],
    "FLOAT8": [
        7.0,
        -0.0,
        0.5,
        1e-7,
        0.1 + 0.2,
        1e15,
        -1234.5678,
        np.float64(2.5),
        float("nan"),
        None,
    ],
    "REAL": [np.float32(0.1), np.float32(3)],
    "DECIMAL(9, 2)": [Decimal("2.00"), Decimal("1.50"), Decimal("100.00")],
    "DATE": [date(2024, 3, 1), None],
    "TIMESTAMP": [datetime.fromisoformat(f"2024-03-01 10:00:{s}") for s in ("00", "00.25")],
    "TIMESTAMPTZ": [datetime(2024, 3, 1, tzinfo=UTC), datetime(2024, 3, 1, tzinfo=TOKYO)],
    "TIME": [time(10, 30)],
    "UUID": [UUID(int=255)],
    "TEXT": ["True", "7.0", "a|b\\", "携帯", "", None, Device.PHONE],
}


def test_slot_name_spells_values_as_the_roll_up_does(project):
    rows = [[values[at % len(values)] for values in VALUES.values()] for at in range(10)]
    parts = [f"part{number}" for number in range(len(VALUES))]
    columns = ", ".join(f"{part} {kind}" for part, kind in zip(parts, VALUES, strict=True))
    project.sql(f"CREATE TABLE events (ts TIMESTAMPTZ, arm TEXT, clicks INT, {columns})")
    for row in rows:
        cells = (
            "NULL" if value is None else f"'{getattr(value, 'value', value)}'" for value in row
        )
        project.sql(f"INSERT INTO events VALUES ('{hour(0)}', 'a', 1, {', '.join(cells)})")
    project.configure(source=TABLE | {"slot": parts, "views": None})
    project.run(until=hour(1))
    assert {slot for _, slot, _ in project.counts()} == {slot_name(*row) for row in rows}


def test_a_text_files_booleans_and_numbers_are_found_by_their_values(duckdb_project):
    duckdb_project.configure(source={"slot": ["member", "age"]})
    rows = [(hour(0), True, 7.0, "a", 100, 5), (hour(0), "FALSE", 7, "b", 100, 5)]
    duckdb_project.write("events/0.csv", rows, ("ts", "member", "age", "arm", "views", "clicks"))
    duckdb_project.run(until=hour(1))
    client = Allocations.load(duckdb_project.config, refresh_seconds=None)
    for age in 7, 7.0, 8:
        assert client.choose(slot_name(True, age))[:2] == ("a", 1)
        assert client.choose(slot_name(False, age))[:2] == ("b", 1)


def test_an_unseen_combination_is_served_from_its_longest_known_start(project):
    client = Allocations.load(segments(project).config, refresh_seconds=None)
    rows = project.rows("fallback_allocation", "slot", "position", "arm", "share")
    for asked, stand_in in {
        "home|phone|BR": "home|phone|*",
        "home|tv|JP": "home|*|*",
        "a\\|b|phone|BR": "a\\|b|phone|*",
        "shop|phone|JP": "*|*|*",
    }.items():
        published = {arm: share for slot, at, arm, share in rows if (slot, at) == (stand_in, 1)}
        choices = [client.choose(asked, key) for key in range(2000)]
        assert_follows((choice.arm for choice in choices), published)
        assert all(choice.probability == pytest.approx(published[choice.arm]) for choice in choices)
        assert len(set(client.choose_slate(asked).arms)) == 2
        assert client.choose(asked, eligible={"b", "c"}).arm in "bc"
    assert "home|*|*" not in client.slots
    assert client.choose("home") is client.choose("home|phone|JP|more") is None


def test_a_key_is_hashed_with_the_slot_that_was_asked_for(duckdb_project):
    client = Allocations.load(segments(duckdb_project).config, refresh_seconds=None)
    one, other = (
        [client.choose(slot, key).arm for key in range(200)] for slot in ("x|y|1", "x|y|2")
    )
    assert one != other


def test_a_slot_whose_arms_are_paused_does_not_fall_back(duckdb_project):
    duckdb_project.configure(source={"slot": ["page", "device"]}, arms={"path": "arms.csv"})
    rows = [(hour(0), "home", device, "a", 100, 5) for device in ("phone", "desk")]
    duckdb_project.write("events/0.csv", rows, ("ts", "page", "device", "arm", "views", "clicks"))
    listed = [("home|phone", "a", "false"), ("home|desk", "a", "true")]
    duckdb_project.write("arms.csv", listed, ("slot", "arm", "active"))
    duckdb_project.run(until=hour(1))
    client = Allocations.load(duckdb_project.config, refresh_seconds=None)
    assert client.choose("home|desk").arm == "a"
    assert client.choose("home|phone") is client.choose_slate("home|phone") is None
