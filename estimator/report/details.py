"""What the page holds for a charted slot: its arms, their history, and notes on both."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from estimator.report.colours import assign_colours
from estimator.report.history import read_moves, read_series
from estimator.report.slots import MOST_ARMS, Slot
from estimator.settings import Settings
from estimator.storage import Database
from estimator.wording import counted, percent

# The foremost slots have a budget of their own, so that a crowd does not shorten their charts.
_FOREMOST = 10
_POINTS_A_GROUP = 300_000
_CLICKS_FOR_A_RATE = 10  # expected ones; a rate from fewer is mostly noise
_VIEWS_FOR_A_REWARD = 30
_SHOWN = (
    *("arm", "live", "share", "on_page", "prob_best", "mean", "mean_low", "mean_high", "bid"),
    *("views", "clicks"),
)
_LIMITS = {
    "min_share": "held up by its min_share",
    "max_share": "held down by its max_share",
    "max_step": "slowed by max_step",
    "explore": "kept for exploring",
    "probe": "held down while a surprise is checked",
    "trial": "capped while it is new",
    "tracking": "frozen while clicks are missing",
    "budget": "paced by its budget",
    "daily_budget": "paced by its daily budget",
    "view_goal": "paced by its view goal",
}


def read_details(
    db: Database, settings: Settings, window: range, slots: Sequence[Slot]
) -> list[dict[str, Any]]:
    groups = filter(None, (slots[:_FOREMOST], slots[_FOREMOST:]))
    details = [each for group in groups for each in _read_group(db, settings, window, group)]
    assign_colours([each["arms"] for each in details])
    return details


def _read_group(
    db: Database, settings: Settings, window: range, slots: Sequence[Slot]
) -> Iterator[dict[str, Any]]:
    names = [slot["slot"] for slot in slots]
    listed = db.render("report/listed", slots=names, most=MOST_ARMS)
    rows = db.rows("report/arms", listed=listed, slots=names, first=window.start, stop=window.stop)
    arms = {name: list(own) for name, own in groupby(rows, lambda row: row.slot)}
    periods = window[-(_POINTS_A_GROUP // len(rows)) :]
    series = read_series(db, periods, listed, {name: len(arms[name]) for name in names})
    moves = read_moves(db, settings, periods, slots)
    for slot, name in zip(slots, names, strict=True):
        yield {
            "slot": name,
            "arms": [_arm(row) | series[name][row.place] for row in arms[name]],
            "rest": series[name][-1],
            "skipped": len(window) - len(periods),
            "enough_views": _enough_views(slot, settings),
            "notes": list(_notes(slot, arms[name][0].unfilled, settings)),
            **moves[name],
        }


def _arm(row: Any) -> dict[str, Any]:
    limit = _LIMITS.get(row.bound_by, row.bound_by)
    return {name: getattr(row, name) for name in _SHOWN} | {"limit": limit}


def _events(slot: Slot, settings: Settings) -> float | None:
    """The clicks or orders behind a slot's rates; None where any view may earn something."""
    if settings.sums_rewards:
        return float(slot["outcomes"]) or None
    return float(slot["clicks"])


def _enough_views(slot: Slot, settings: Settings) -> float:
    if (events := _events(slot, settings)) is None:
        return _VIEWS_FOR_A_REWARD
    return float(_CLICKS_FOR_A_RATE * max(slot["views"], 1) / max(events, 1))


def _notes(slot: Slot, unfilled: float, settings: Settings) -> Iterator[str]:
    if slot["views"] < _enough_views(slot, settings) * slot["arms"]:
        events = _events(slot, settings)
        noun = "view" if events is None else "outcome" if settings.outcomes else "click"
        yield (
            f"Too few {noun}s to tell the arms apart by their counts: "
            f"{counted(slot['views'] if events is None else events, noun)} among "
            f"{counted(slot['arms'], 'arm')}. Go by the intervals."
        )
    if unfilled > 1e-6:
        rest = f"the other {percent(unfilled)}" if unfilled < 1 else "this slot's traffic"
        yield f"No arm may take {rest}, which is left unfilled."
    if slot["arms"] > MOST_ARMS:
        yield (
            f"These are the {MOST_ARMS} of {slot['arms']:,} arms with the most traffic. The charts "
            "count the rest among the other arms, and `estimator show posterior` lists all."
        )
