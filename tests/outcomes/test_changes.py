"""Rows that leave or change, and settings that do."""

import pytest

from estimator.errors import SettingsError
from estimator.sources import events
from tests.project import hour

VIEWS = [(at + 0.5, f"r{at}", "x", "a") for at in range(20)]
ORDERS = [(at + 1, f"r{at}", f"o{at}", 10) for at in range(20)]
ALL = {(at, "a"): 10 for at in range(20)}


@pytest.fixture
def shop(duckdb_shop):
    duckdb_shop.put("views", 1, VIEWS)
    duckdb_shop.put("orders", 1, ORDERS)
    duckdb_shop.run()
    return duckdb_shop


@pytest.mark.parametrize("left", [slice(3, None), slice(8)], ids=str)
def test_purged_or_half_loaded_orders_count_until_they_are_given_up(shop, left):
    shop.put("orders", 1, ORDERS[left])
    assert any(note.startswith("Kept the counts of") for note in shop.run().notes)
    assert shop.project.cli("rebuild").exit_code == 0
    assert shop.earned() == ALL
    shop.put("orders", 1, ORDERS[:5] + ORDERS[6:])
    shop.run()
    assert shop.earned() == {key: 10 for key in ALL if key[0] != 5}
    shop.put("orders", 1, ORDERS[left])
    assert shop.project.cli("restate", "--from", "2024-03-01", "--force").exit_code == 0
    assert shop.earned() == {(at, "a"): 10 for at in range(20)[left]}


def test_orders_that_are_all_corrected_count_once(shop):
    shop.put("orders", 1, [(at + 0.25, request, id_, 7) for at, request, id_, _ in ORDERS])
    shop.run()
    assert shop.earned() == dict.fromkeys(ALL, 7)


def test_a_file_of_orders_may_be_renamed_or_copied_and_then_deleted(file_shop):
    file_shop.put("views", 1, VIEWS)
    for steps in (
        {1: ORDERS},
        {1: None, 2: ORDERS},
        {3: ORDERS},
        {2: None},
        {3: None},
        {4: ORDERS},
    ):
        for batch, rows in steps.items():
            file_shop.put("orders", batch, rows)
        file_shop.run()
        assert file_shop.earned() == dict.fromkeys(ALL, 20 if steps == {3: ORDERS} else 10)


def test_outcomes_keep_their_views_through_a_purge_of_these(shop):
    shop.put("views", 1, [*VIEWS[10:], (20.5, "r20", "x", "a")])
    shop.put("orders", 2, [(21, "r2", "", 1)])
    shop.run()
    assert shop.project.cli("rebuild").exit_code == 0
    assert shop.earned() == ALL | {(2, "a"): 11}


def test_an_outcome_follows_its_corrected_view(shop):
    others = [(3.6, f"s{n}", "x", "a") for n in range(40)]
    for arm in "ab":
        shop.put("views", 1, [*VIEWS[:3], (3.5, "r3", "x", arm), *VIEWS[4:], *others])
        shop.run()
    assert shop.earned() == {(at, "b" if at == 3 else "a"): 10 for at in range(20)}


def test_a_new_window_or_mapping_needs_a_rebuild_and_loses_nothing_unasked(shop):
    shop.put("orders", 1, [*ORDERS[2:], (100, "r5", "", 1)])
    shop.put("views", 1, VIEWS[1:])
    shop.run()
    shop.configure(window="1d")
    with pytest.raises(SettingsError, match=r"outcomes\.window changed"):
        shop.run()
    assert shop.project.cli("rebuild").exit_code == 0
    assert shop.earned() == ALL
    shop.configure(window="1d", reward={"sql": "2 * amount"})
    assert "would lose their counts" in shop.project.cli("rebuild").stderr
    assert shop.project.cli("rebuild", "--force").exit_code == 0
    assert shop.earned() == {(at, "a"): 20 for at in range(2, 20)}


def test_pruned_counts_stay_pruned(shop):
    assert shop.project.cli("prune", "--counts-before", "2024-03-01T10:00Z").exit_code == 0
    shop.put("orders", 1, [*ORDERS, (21, "r2", "", 1), (21, "r12", "", 1)])
    shop.run()
    assert shop.earned() == {(at, "a"): 10 + (at == 12) for at in range(10, 20)}


def test_a_run_opens_no_old_file_but_for_an_outcome_that_comes_very_late(file_shop, monkeypatch):
    file_shop.configure({"look_back": "1h"}, window="1d")
    for at in range(0, 100, 5):
        file_shop.put("views", at, [(at, f"r{at}", "x", "a")])
    file_shop.put("orders", 1, [(1, "r0", "", 1)])
    file_shop.run(until=96)
    opened, file_rows = set(), events.file_rows

    def spy(wanted, files, root):
        opened.update(file.name for file in files)
        return file_rows(wanted, files, root)

    monkeypatch.setattr(events, "file_rows", spy)
    file_shop.put("views", 100, [(100, "r100", "x", "a")])
    file_shop.put("orders", 2, [(100, "r80", "", 2), (100.5, "r100", "", 3)])
    file_shop.run(until=101)
    assert opened == {"views/100.csv", "orders/2.csv"}
    file_shop.put("orders", 3, [(11, "r10", "", 4)])
    file_shop.project.run(until=hour(101))
    assert file_shop.earned() == {(0, "a"): 1, (80, "a"): 2, (100, "a"): 3, (10, "a"): 4}
