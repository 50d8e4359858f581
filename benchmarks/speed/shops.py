"""Bandits whose purchases are kept apart from their views, and come up to a week later."""

from pathlib import Path

import duckdb

from benchmarks.speed.bandits import FileBandit, TableBandit
from benchmarks.speed.events import START, Traffic

_SECTION = '[outcomes]\n{}\ntime = "ts"\nimpression = "request"\nid = "id"\nreward = "amount"\n'
# Two in five come within the hour.
_ORDERS = """
SELECT
    ts + to_seconds(3600 * CASE WHEN hash(request) % 5 < 2 THEN u ELSE 168 * u * u END) AS ts,
    request,
    'order ' || request AS id,
    5 + hash(request, 2) % 200 AS amount
FROM (SELECT *, hash(request, 1) % 9973 / 9973 AS u FROM read_parquet($views) WHERE click = 1)
"""


def _keep_apart(bandit: FileBandit, place: str) -> None:
    views = bandit.config.read_text().replace('clicks = "click"', 'impression = "request"')
    bandit.config.write_text(views + _SECTION.format(place))


def _write_orders(bandit: FileBandit, first_period: int, periods: int, file: Path) -> Path:
    """Those that come in some periods, of these periods' views or of earlier ones."""
    views = bandit.traffic.write(bandit.folder / "newest.parquet", first_period, periods)
    due = "ts < $start + to_hours($end)"
    ends = {"start": START, "end": first_period + periods}
    file.parent.mkdir(exist_ok=True)
    with duckdb.connect(bandit.folder / "orders_to_come.duckdb") as pending:
        pending.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        pending.execute(
            "CREATE TABLE IF NOT EXISTS orders (ts TIMESTAMPTZ, request TEXT, id TEXT, amount INT)"
        )
        pending.execute(f"INSERT INTO orders {_ORDERS}", {"views": str(views)})
        pending.execute(f"COPY (FROM orders WHERE {due} ORDER BY ts) TO '{file}'", ends)
        pending.execute(f"DELETE FROM orders WHERE {due}", ends)
    return file


class FileShop(FileBandit):
    def __init__(self, scratch: Path, traffic: Traffic) -> None:
        super().__init__(scratch, traffic)
        _keep_apart(self, 'path = "orders/*.parquet"')

    def add_periods(self, periods: int = 1) -> Path:
        file = self.folder / "orders" / f"{self.periods:05}.parquet"
        _write_orders(self, self.periods, periods, file)
        return super().add_periods(periods)


class TableShop(TableBandit):
    """With an index on the views' ids too."""

    def __init__(self, scratch: Path, traffic: Traffic, server: str) -> None:
        super().__init__(scratch, traffic, server)
        self.sql("CREATE INDEX ON events (request)")
        self.sql("CREATE TABLE orders (ts timestamptz, request text, id text, amount integer)")
        self.sql("CREATE INDEX ON orders (ts)")
        _keep_apart(self, 'table = "orders"')

    def add_periods(self, periods: int = 1) -> Path:
        self.load("orders", _write_orders(self, self.periods, periods, self.folder / "orders.csv"))
        return super().add_periods(periods)
