"""The periods that the report covers, and their times as a chart needs them."""

from datetime import UTC, datetime, timedelta
from typing import Any

from estimator.periods import Calendar
from estimator.settings import Settings
from estimator.storage import Database
from estimator.wording import moment

_FEWEST_PERIODS, _USUAL_PERIODS, _MOST_PERIODS = 12, 400, 3000
_CELLS_SCANNED = 20_000_000


def read_window(db: Database, settings: Settings) -> range:
    """The newest 30 days of counts, more where periods are long, and less in a huge bandit."""
    span = db.row("report/span")
    if span.last is None:
        return range(0)
    wanted = min(max(settings.periods_in("30d"), _USUAL_PERIODS), _MOST_PERIODS)
    afforded = max(_CELLS_SCANNED // max(span.pairs, 1), _FEWEST_PERIODS)
    return range(span.first, span.last + 1)[-min(wanted, afforded) :]


def timeline(window: range, calendar: Calendar) -> dict[str, Any]:
    """The edges of the periods: where each is drawn, and what it is called."""
    edges = [calendar.start(period) for period in range(window.start, window.stop + 1)]
    return {
        "edges": [_wall_clock(edge.astimezone(calendar.zone)).timestamp() * 1000 for edge in edges],
        "labels": [moment(edge, calendar.zone) for edge in edges],
        "period": calendar.length / timedelta(milliseconds=1),
    }


def _wall_clock(local: datetime) -> datetime:
    """An hour that the clocks repeat is drawn as two halves, so that time never runs backwards."""
    wall = local.replace(tzinfo=UTC)
    repeated = timedelta(
        seconds=local.replace(fold=1).timestamp() - local.replace(fold=0).timestamp()
    )
    if not repeated:
        return wall
    end = wall.replace(minute=0, second=0) + timedelta(hours=1)
    return end - (end - wall + (1 - local.fold) * repeated) / 2
