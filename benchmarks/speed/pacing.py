"""What pacing adds to a run at a million pairs."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.speed.bandits import FileBandit, TableBandit
from benchmarks.speed.events import START
from benchmarks.speed.measure import Timing, median, print_table
from benchmarks.speed.targets import WIDE

ARMS = 20


def list_arms(bandit: FileBandit, *, paced: bool) -> None:
    """Of 20 arms in every slot, five each have a budget, a daily budget and a goal that bind."""
    rows = ["arm,bid,ends_at,budget,daily_budget,view_goal"]
    end = datetime.now(UTC).date() + timedelta(days=30)
    hours = (end - START.date()) / timedelta(hours=1)  # the events lie in the past
    for arm in range(ARMS):
        amounts = ["", "", ""]
        if paced and (kind := arm % 4) < 3:
            amounts[kind] = str((5e3 * hours, 5e3 * 24, 2e5 * hours)[kind])
        rows.append(f"arm_{arm},{3 if arm % 4 < 2 else 1},{end},{','.join(amounts)}")
    (bandit.folder / "arms.csv").write_text("\n".join(rows))
    bandit.add_settings('[arms]\npath = "arms.csv"\n')


def _runs(plain: FileBandit, paced: FileBandit) -> list[Timing]:
    list_arms(plain, paced=False)
    list_arms(paced, paced=True)
    rounds = [(plain.one_more_period(), paced.one_more_period()) for _ in range(4)]
    return [median(timings[1:]) for timings in zip(*rounds, strict=True)]


def pacing(scratch: Path, server: str) -> None:
    def row(engine: str, *bandits: FileBandit) -> list[object]:
        plain, paced = _runs(*bandits)
        return [engine, plain, paced, f"{paced.seconds / plain.seconds - 1:+.0%}"]

    def rows() -> Iterator[list[object]]:
        yield row("DuckDB", *(FileBandit(scratch, WIDE) for _ in range(2)))
        yield row("PostgreSQL", *(TableBandit(scratch, WIDE, server) for _ in range(2)))

    header = ("One more period, 1M pairs", "No budgets", "15 paced campaigns", "Pacing adds")
    print_table(header, rows())
