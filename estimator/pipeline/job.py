"""One call of the pipeline: what it works on, and what it has to report."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from estimator.settings import Settings
from estimator.storage import Database
from estimator.wording import moment

Progress = Callable[[str], None]


def now() -> datetime:
    return datetime.now(UTC)


@dataclass(frozen=True)
class Move:
    slot: str
    arm: str | None  # None for unfilled traffic
    before: float
    after: float


@dataclass
class Summary:
    """What a run did. `status` is "published", "held", or "unchanged" when nothing was due."""

    status: str = "unchanged"
    run_id: int | None = None
    as_of: datetime | None = None
    rows_read: int = 0
    rows_rejected: int = 0
    periods_applied: int = 0
    moves: list[Move] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    database: str | None = None  # with its schema, and no password


@dataclass(frozen=True)
class Job:
    database: Database
    settings: Settings
    until: datetime | None
    progress: Progress
    summary: Summary
    started_at: datetime = field(default_factory=now)

    @property
    def horizon(self) -> int:
        """The periods before this one have ended, and end by `until`."""
        return self.settings.calendar.period_at(min(self.started_at, self.until or self.started_at))

    def as_of(self, before: int | None) -> datetime | None:
        return None if before is None else self.settings.calendar.start(before)

    def when(self, period: int) -> str:
        """The start of a period, for a message."""
        return moment(self.settings.calendar.start(period), self.settings.calendar.zone)
