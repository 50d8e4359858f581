"""The analyst's commands, on a bandit with a holdout."""

from collections.abc import Iterator
from pathlib import Path

import duckdb

from benchmarks.speed.bandits import FileBandit, TableBandit
from benchmarks.speed.events import Traffic
from benchmarks.speed.measure import Timing, print_table

SETTINGS = """\
[allocation]
holdout = 0.05
[source]
path = "*.parquet"
time = "ts"
slot = "slot"
arm = "arm"
views = "views"
clicks = "clicks"
holdout = "held"
"""
HOURS, ARMS = 4, 20
# Every pair has views in both groups in every hour.
COUNTS = """
SELECT
    TIMESTAMPTZ '2024-01-01 00:00:00+00' + to_hours($hour) AS ts, 'slot_' || slot AS slot,
    'arm_' || arm AS arm, held = 1 AS held, CASE held WHEN 1 THEN 10 ELSE 190 END AS views,
    (views * (10 + hash(slot, arm) % 20) + hash(slot, arm, held, $hour) % 1000) // 1000 AS clicks
FROM range($slots) AS s(slot), range($arms) AS a(arm), range(2) AS h(held)
"""


def _tour(bandit: FileBandit, slots: int) -> Iterator[tuple[str, Timing]]:
    database = f'database = "{bandit.url}"\n' if isinstance(bandit, TableBandit) else ""
    bandit.config.write_text(database + SETTINGS)
    for hour in range(HOURS):
        values = {"hour": hour, "slots": slots, "arms": ARMS}
        file = str(bandit.folder / f"{hour}.parquet")
        duckdb.execute(f"COPY ({COUNTS}) TO $file", values | {"file": file})
        if hour < HOURS - 1:
            bandit.command("run")
    for arguments in (
        "run --dry-run",
        "run",
        "evaluate",
        "explain --slot slot_1",
        "show leaders --slot slot_1",
        "report --output report.html",
    ):
        yield f"`{arguments}`", bandit.command(*arguments.split())


def proof(scratch: Path, server: str) -> None:
    unused = Traffic(1, 1)
    tours = {
        "DuckDB, 100 pairs": _tour(FileBandit(scratch, unused), 5),
        "DuckDB, 100,000": _tour(FileBandit(scratch, unused), 5_000),
        "DuckDB, 1M": _tour(FileBandit(scratch, unused), 50_000),
        "PostgreSQL, 100,000": _tour(TableBandit(scratch, unused, server), 5_000),
    }
    print_table(
        ("Command", *tours),
        ([row[0][0], *(time for _, time in row)] for row in zip(*tours.values(), strict=True)),
    )
