"""The sums behind lift: formed from history, and kept by the day once history is pruned."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Row

from estimator.settings import Settings
from estimator.storage import Database, Sql

_OF_BOTH = ("views", "live_views", "reward", "gain", "squares", "squares_ww", "weight", "losses")
_SUMS_BY_BASIS = {
    "shares": (
        *(*_OF_BOTH, "simulated_views", "misplaced", "plan_over_even", "squares_w"),
        *("unreached_views", "believed_reward", "believed_gain"),
    ),
    "holdout": (
        *(*_OF_BOTH, "holdout_views", "holdout_reward"),
        *("gap", "gap_views", "gap_noise", "gap_squares"),
    ),
}
_SERVED_SUMS = tuple(dict.fromkeys(name for sums in _SUMS_BY_BASIS.values() for name in sums))
SUMS = ("periods", "off_plan_views", *_SERVED_SUMS)
COLUMNS = ("day", "slot", "basis", "measure", "seen_until", "first_start", "last_end", *SUMS)

_PIECE_ROWS = 1_000_000

Periods = Sequence[Row[Any]]


def unkept_periods(db: Database) -> Periods:
    return db.rows("analysis/unkept_periods")


def keep_daily_sums(db: Database, settings: Settings, runs: Sequence[int]) -> None:
    """Call before deleting the history of `runs`, in the same transaction."""
    last_run, periods = max(runs, default=0), unkept_periods(db)
    served = [at for at, period in enumerate(periods) if 0 < (period.first_run or 0) <= last_run]
    if served:
        with daily_sums(db, settings, periods[: served[-1] + 1]) as sums:
            db.execute("analysis/keep_daily_sums", daily_sums=sums, columns=COLUMNS)


@contextmanager
def daily_sums(db: Database, settings: Settings, periods: Periods) -> Iterator[Sql]:
    def query(periods: Periods) -> Sql:
        return db.render(
            "analysis/daily_sums",
            first=periods[0].period if periods else 0,
            stop=periods[-1].period + 1 if periods else 0,
            kind=_kind_of_reward(settings),
            has_list=settings.arms is not None,
            has_early_clicks=settings.has_early_clicks,
            has_holdout=any(period.has_holdout for period in periods),
            periods_a_day=settings.periods_in("1d"),
            served_sums=_SERVED_SUMS,
            sums_by_basis=_SUMS_BY_BASIS,
        )

    size = max(_PIECE_ROWS // max((int(period.history_rows) for period in periods), default=1), 1)
    # PostgreSQL spills to disk early, but DuckDB would first take most of the machine's memory.
    if db.dialect == "postgresql" or len(periods) <= size:
        yield query(periods)
        return
    for first in range(0, len(periods), size):
        piece = query(periods[first : first + size])
        db.execute("analysis/store_piece", daily_sums=piece, is_first=not first)
    yield db.render("analysis/merge_pieces", sums=SUMS)
    db.drop(Sql("pieces"))


def _kind_of_reward(settings: Settings) -> str:
    if settings.model.takes_rewards:
        return "normal"
    return "orders" if settings.sums_rewards else settings.model.family
