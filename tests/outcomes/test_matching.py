"""Which view an outcome counts for."""

from datetime import UTC, datetime
from math import log
from uuid import UUID

import pytest

from estimator.errors import SettingsError
from estimator.pipeline import perform, roll_up
from tests.outcomes.shop import Shop
from tests.project import Project, hour

VIEWS = [(0.5, "r1", "x", "a"), (0.6, "r2", "x", "b"), (1.5, "r3", "x", "a")]


def test_orders_add_up_refunds_subtract_and_redeliveries_count_once(duckdb_shop):
    shop = duckdb_shop
    shop.configure(id="id")
    shop.put("views", 1, VIEWS)
    shop.put("orders", 1, [(2, "r1", "o1", 30), (50, "r1", "o2", 70), (3, "r2", "o3", 20)])
    shop.run()
    assert shop.earned() == {(0, "a"): 100, (0, "b"): 20}
    again = [(2, "r1", "o1", 30), (60, "r1", "o2", 70)]
    shop.put("orders", 2, [*again, (70, "r2", "o3", -5), (4, "r3", None, 1), (4, "r3", None, 1)])
    shop.run()
    assert shop.earned() == {(0, "a"): 100, (0, "b"): 15, (1, "a"): 2}
    assert shop.project.rows("counts", "outcomes") == [(1,), (2,), (2,)]


def test_a_newer_file_corrects_an_order_with_an_id(file_shop):
    file_shop.configure(id="id")
    file_shop.put("views", 1, VIEWS)
    for batch, request, amount in ((1, "r1", 90), (2, "r2", 9)):
        file_shop.put("orders", batch, [(2, request, "o1", amount)])
        file_shop.run()
    assert file_shop.earned() == {(0, "b"): 9}


def test_an_outcome_waits_for_its_view_and_the_window_ends(duckdb_shop):
    shop = duckdb_shop
    shop.configure(reward=None)
    shop.put("views", 1, VIEWS[:1])
    orders = [(168.5, "r1"), (168.6, "r1"), (30, "r3"), (5, None), (0.45, "r1"), (0.1, "r1")]
    shop.put("orders", 1, [(*order, "", 0) for order in orders])
    notes = " ".join(shop.run().notes)
    assert "Found no view for 3 rows of [outcomes] in the window of 7d" in notes
    assert "Left out 1 row of [outcomes]: no impression id." in notes
    assert shop.earned() == {(0, "a"): 2}
    shop.put("views", 2, VIEWS[1:])
    shop.run()
    assert shop.earned() == {(0, "a"): 2, (1, "a"): 1}


def test_outcomes_past_the_horizon_wait_and_then_restate(duckdb_shop):
    shop = duckdb_shop
    shop.put("views", 1, VIEWS)
    shop.put("orders", 1, [(1.9, "r1", "", 1), (2, "r1", "", 10), (9, "r3", "", 100)])
    shop.run(until=2)
    assert shop.earned() == {(0, "a"): 1}
    assert "Restated the period that starts at 2024-03-01 00:00 UTC." in shop.run(until=5).notes
    assert shop.earned() == {(0, "a"): 11}

    def marks(until):
        perform(shop.project.settings, [roll_up], until=hour(until))
        (marks,) = shop.project.rows("state", "restated_from", "rearrived_from")
        first = shop.project.settings.calendar.period_at(hour(0))
        return [mark and mark - first for mark in marks]

    assert marks(10) == [1, None]
    shop.put("orders", 2, [(3, "r2", "", 5)])
    assert marks(10) == [0, 3]


def test_the_views_of_one_request_share_an_order_unless_it_names_one(duckdb_shop):
    shop = duckdb_shop
    retried, earlier = (40.2, "r1", "x", "a"), (3, "r1", "x", "c")
    shop.put("views", 1, [earlier, (39.9, "r1", "x", "a"), (39.9, "r1", "y", "b"), retried])
    shop.put("orders", 1, [(50, "r1", "b", 10)])
    assert any(note.startswith("Shared 1 row") for note in shop.run().notes)
    assert shop.earned() == {(39, "a"): 5, (39, "b"): 5}
    shop.configure(arm="id")
    assert shop.project.cli("rebuild").exit_code == 0
    assert shop.earned() == {(39, "b"): 10}


def test_slot_arm_and_viewed_at_name_a_view_in_ready_made_counts(project):
    outcomes = {"path": "orders.csv", "time": "at", "viewed_at": "seen", "reward": "amount"}
    outcomes |= {"slot": "slot", "arm": "arm", "timezone": "Europe/Berlin", "window": "3d"}
    model = {"family": "normal_unknown_variance"}
    settings = {"period": "1d", "timezone": "Europe/Berlin", "model": model}
    project.configure({"position": "place"}, outcomes=outcomes, **settings)
    columns = ("ts", "slot", "arm", "views", "clicks", "place")
    days = [("2024-03-31", "x", "a", 300, 9, 1), ("2024-03-31", "x", "a", 100, 1, 2)]
    project.write("events/1.csv", days, columns)
    orders = [
        ("31.03.2024", "31.03.2024 23:30", "x", "a", "1.000,50"),
        ("02.04.2024", "31.03.2024 00:30", "x", "a", "199,50"),
        ("09.04.2024", "31.03.2024 10:00", "x", "a", "7,00"),
        ("02.04.2024", "01.04.2024 00:30", "x", "a", "3,00"),
    ]
    project.write("orders.csv", orders, ("at", "seen", "slot", "arm", "amount"))
    notes = " ".join(project.run().notes)
    assert "1 row of [outcomes]: past the window" in notes
    assert "Found no view for 1 row" in notes
    project.write("events/2.csv", [("2024-04-01", "x", "a", 50, 2, 1)], columns)
    project.run()
    march, april = datetime(2024, 3, 30, 23, tzinfo=UTC), datetime(2024, 3, 31, 22, tzinfo=UTC)
    assert project.rows("counts", "period_start", "position", "clicks", "early_clicks") == [
        (march, 1, 900, 9),
        (march, 2, 300, 1),
        (april, 1, 3, 2),
    ]
    assert project.rows("outcome_ages", "age", "outcomes") == [(0, 1), (1, 1), (2, 1)]


def test_clicks_in_the_views_rows_stay_apart_through_a_correction(duckdb_shop):
    shop = duckdb_shop
    shop.configure({"clicks": {"sql": "arm = 'a'"}})
    shop.put("views", 1, VIEWS)
    shop.put("orders", 1, [(2, "r1", "", 30), (2, "r2", "", 20)])
    shop.run()
    shop.put("views", 2, [(0.7, "r4", "x", "a")])
    shop.run()
    assert shop.project.rows("counts", "views", "clicks", "early_clicks", "spread") == [
        (1, 0, 1, 0),
        (1, 20, 0, 0),
        (2, 30, 2, 450),
    ]


def test_clicks_alone_in_their_own_file_are_what_is_counted(file_shop):
    clicks = {"path": "clicks/*.csv", "time": "ts", "impression": "request", "id": "request"}
    views = {"path": "views/*.csv", "views": None, "clicks": None, "impression": "request"}
    file_shop.project.configure(views, clicks=clicks)
    file_shop.put("views", 1, VIEWS)
    file_shop.put("clicks", 1, [(1.2, "r1"), (1.3, "r1"), (1.6, "r3")])
    file_shop.run()
    assert file_shop.earned() == {(0, "a"): 1, (1, "a"): 1}


@pytest.mark.parametrize(
    ("kind", "named"), [("BIGINT", 12), ("UUID", UUID(int=12)), ("NUMERIC(9, 0)", 12)]
)
def test_typed_ids_in_another_database_match_those_of_a_file(tmp_path, postgres_url, kind, named):
    Project(tmp_path, postgres_url).load(
        [(hour(0), str(named), "x", "a")],
        "views",
        f"ts TIMESTAMPTZ, request {kind}, slot TEXT, arm TEXT",
    )
    shop = Shop(Project(tmp_path), "files")
    shop.configure({"path": None, "table": "views", "database": postgres_url})
    strangers = ["it's", "9" * 19, "012"]
    shop.put("orders", 1, [(1, request, "", 5) for request in (named, *strangers)])
    assert "Found no view for 3 rows" in " ".join(shop.run().notes)
    assert shop.earned() == {(0, "a"): 5}


def test_a_placeholder_id_is_refused(file_shop):
    file_shop.put("views", 1, [(n / 20_000, "0", "x", "a") for n in range(10_001)])
    file_shop.put("orders", 1, [(2, "0", "", 5)])
    with pytest.raises(SettingsError, match="nullif"):
        file_shop.run()


@pytest.mark.parametrize("family", ["gamma_poisson", "normal_unknown_variance"])
def test_rewards_in_the_source_add_up_on_one_impression(project, family):
    mapping = {"views": "views", "clicks": "clicks", "reward": "amount", "impression": "id"}
    project.configure(mapping, model={"family": family, "method": "textbook"})
    columns = ("ts", "slot", "arm", "views", "clicks", "amount", "id")

    def add(name, *rows):
        project.write(f"events/{name}.csv", [(hour(r[0]), "x", "a", *r[1:]) for r in rows], columns)
        project.run()

    add(1, (0, 1, 1, 0, "r1"), (1, 0, 0, 30, "r1"), (0, 1, 0, 0, "r2"), (3, 0, 0, 2, "r2"))
    # The second view of r2 is more than a window after its first.
    add(2, (1, 0, 0, 30, "r1"), (9, 0, 0, 70, "r1"), (20, 0, 0, -10, "r1"), (4, 0, 0, 3, "r2"))
    add(3, (400, 1, 0, 0, "r2"), (401, 0, 0, 2, "r2"), (401, 0, 0, 2, "r2"), (402, 0, 0, 6, "r2"))
    for _ in range(2):
        assert project.rows("counts", "views", "clicks", "early_clicks") == [(1, 8, 0), (2, 95, 1)]
        assert project.cli("rebuild").exit_code == 0
    if family == "gamma_poisson":
        (_, first) = project.rows("cells", "outcomes", "refunded", "log_values", "log_squares")
        logs = [log(amount) for amount in (30, 70, 2, 3)]
        assert first == pytest.approx((4, 10, sum(logs), sum(x * x for x in logs)))


def test_a_report_gives_its_number_of_outcomes_and_may_be_filled_in_later(project):
    mapping = {"clicks": None, "reward": "revenue", "outcomes": "orders"}
    project.configure(mapping, model={"method": "textbook"})
    columns = ("ts", "slot", "arm", "views", "orders", "revenue")
    for orders in (2, 4):
        project.write("events/1.csv", [(hour(0), "x", "a", 900, orders, 100)], columns)
        project.run()
        (sums,) = project.rows("cells", "clicks", "outcomes", "log_values")
        assert sums == pytest.approx((100, orders, orders * log(100 / orders)))


def test_an_export_is_read_as_it_was_saved(file_shop):
    file_shop.put("views", 1, VIEWS)
    header = "Paid at;Request;Amount"
    lines = ["Shop export", "", header, "02.03.2024 10:00; r1 ;1.030,50 €", header]
    lines += ["02.03.2024 11:00;r2;n/a", "Total;;1.030,50 €", ""]
    (file_shop.project.folder / "Orders.csv").write_text("\r\n".join(lines), encoding="utf-16")
    file_shop.configure(path="Orders.csv", time="Paid at", date_order="dmy")
    notes = file_shop.run().notes
    assert file_shop.earned() == {(0, "a"): 1030.5}
    assert "Rejected 1 row: [outcomes] a Total line (for example in Orders.csv)." in notes
    assert (
        "Rejected 1 row: [outcomes] non-numeric reward (for example n/a, in Orders.csv)." in notes
    )
