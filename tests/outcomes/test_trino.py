from tests.project import hour
from tests.scale.conftest import trino  # noqa: F401  a fixture

HOURS = (
    "(SELECT n, TIMESTAMP '2024-03-01 00:00:00.000000 UTC' + n * INTERVAL '1' HOUR AS ts "
    "FROM UNNEST(sequence(0, 5)) AS numbers (n))"
)


def test_views_and_orders_in_trino(duckdb_project, trino):  # noqa: F811
    views = f"SELECT ts, n AS request, 'x' AS slot, 'a' AS arm FROM {HOURS}"
    orders = f"SELECT ts, CAST(n / 3 AS VARCHAR) AS request, n AS id, n * 1.5 AS paid FROM {HOURS}"
    place = {"path": None, "database": trino.url, "time": "ts", "impression": "request"}
    duckdb_project.configure(
        place | {"query": views, "views": None, "clicks": None},
        outcomes=place | {"query": orders, "id": "id", "reward": "paid"},
    )
    duckdb_project.run()
    earned = {0: 4.5, 1: 18}
    assert duckdb_project.counts() == {(hour(n), "x", "a"): (1, earned.get(n, 0)) for n in range(6)}
